package pools

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/details"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/rpc3"
)

var seeds = flag.Uint64("seeds", 1, "how many seeds the simulation runs")

// A verdict counts what a simulation's calls came to. The first two break a contract.
type verdict struct{ ranTwice, ranDespiteNotRun, succeeded, notRun, uncertain int }

// Odd calls are idempotent. The seed decides the faults and the network, but not the order of goroutines, nor the pool's choices.
func (s *service) survive(seed uint64, plain func(rpc3.Target) rpc3.Target, isNotRun func(error) bool) (v verdict) {
	s.rpcCfg.MaxRequests = 2 // so that requests wait
	s.peerCfg.Timeout = 3 * time.Second
	s.calls = rpc3.New(rpc3.Config{Logger: quiet, RequestTimeout: 4 * time.Second})
	s.client, _ = s.listen(clientHost+":0", s.calls)
	refusal := &errors.Remote{Code: errors.Busy, Function: "Work", Message: "shutting down"} // as from a nested call
	details.Attach(refusal, details.Annex{NotRun: true})
	s.work = func(ctx context.Context, _ int) error {
		if rand.N(20) == 0 {
			return refusal
		}
		return pause(ctx, rand.N(80*time.Millisecond))
	}
	target := s.pool(3, rpc3.PoolConfig{}).Target()
	targets := []rpc3.Target{plain(target), target.Idempotent(), plain(target.Channel(1)), target.Idempotent().Hedge(60 * time.Millisecond)}
	random := rand.New(rand.NewPCG(seed, 0))
	outcomes := s.load(20*time.Millisecond, func(call int) rpc3.Target { return targets[call%len(targets)] }, func() {
		for range 16 {
			s.disturb(random)
		}
	})
	s.network.SetLink(netsim.Link{Delay: delay})
	for i := range s.replicas {
		s.network.Heal(clientHost, host(i))
	}
	time.Sleep(10 * time.Second) // for whatever may still run

	for _, o := range outcomes {
		runs := len(s.runsOf(o.call))
		if runs > 1 && o.call%2 == 0 {
			v.ranTwice++
		}
		switch {
		case o.err == nil:
			assert.Contains(s.t, s.runsOf(o.call), o.replica)
			v.succeeded++
		case !isNotRun(o.err):
			v.uncertain++
		case runs > 0:
			v.ranDespiteNotRun++
		default:
			v.notRun++
		}
	}
	return v
}

// disturb brings about one fault, and lets some time pass.
func (s *service) disturb(random *rand.Rand) {
	upTo := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	i := random.IntN(len(s.replicas))
	switch random.IntN(8) {
	case 0, 1:
		ctx, cancel := context.WithTimeout(s.t.Context(), upTo(300*time.Millisecond))
		defer cancel()
		_ = s.replicas[i].Shutdown(ctx) // which often runs out of time
		s.start(i)
	case 2:
		assert.NoError(s.t, s.replicas[i].Close())
		s.start(i)
	case 3:
		s.crash(i)
		time.Sleep(upTo(time.Second))
		s.start(i)
	case 4:
		s.network.Partition(clientHost, host(i))
	case 5:
		for i := range s.replicas {
			s.network.Partition(clientHost, host(i))
		}
		time.Sleep(upTo(5 * time.Second))
		fallthrough
	case 6:
		for i := range s.replicas {
			s.network.Heal(clientHost, host(i))
		}
	case 7:
		s.network.SetLink(netsim.Link{Delay: delay, Jitter: upTo(delay), Loss: random.Float64() * 0.3, Reorder: 0.1, Duplicate: 0.05})
	}
	time.Sleep(upTo(time.Second))
}

func TestNoCallRunsTwiceOrDespiteErrNotRun(t *testing.T) {
	var all verdict
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			simulateSeed(t, seed, func(t *testing.T, s *service) {
				v := s.survive(seed, func(t rpc3.Target) rpc3.Target { return t }, func(err error) bool { return errors.Is(err, rpc3.ErrNotRun) })
				assert.Zero(t, v.ranTwice)
				assert.Zero(t, v.ranDespiteNotRun)
				assert.Positive(t, v.succeeded)
				all.succeeded, all.notRun, all.uncertain = all.succeeded+v.succeeded, all.notRun+v.notRun, all.uncertain+v.uncertain
			})
		})
	}
	t.Logf("%+v", all)
}

// A client that retries whatever happened, and takes Busy to mean that nothing ran, breaks both contracts.
func TestTheSimulationCatchesACarelessClient(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		v := s.survive(0, rpc3.Target.Idempotent, func(err error) bool { return errors.Is(err, rpc3.ErrNotRun) })
		assert.Positive(t, v.ranTwice)
	})
	simulate(t, func(t *testing.T, s *service) {
		v := s.survive(0, func(t rpc3.Target) rpc3.Target { return t }, func(err error) bool { return errors.Is(err, errors.Busy) })
		assert.Positive(t, v.ranDespiteNotRun)
	})
}
