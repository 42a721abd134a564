package pools

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/sleep"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

const (
	delay      = 5 * time.Millisecond
	clientHost = "10.0.1.1"
)

var quiet = slog.New(slog.DiscardHandler)

// A service is replicas that share a key, and one client, on a simulated network.
type service struct {
	t       *testing.T
	network *netsim.Network
	peerCfg peer.Config
	rpcCfg  rpc3.Config
	// work is what a replica does for Work, after it has recorded the run.
	work func(ctx context.Context, replica int) error

	replicas []*replica
	calls    *rpc3.RPC
	client   *peer.Peer

	mu   sync.Mutex
	runs map[int][]int // for each call's number, the replicas that ran it
}

type replica struct {
	*peer.Peer
	rpc    *rpc3.RPC
	socket *netsim.Conn
}

func simulate(t *testing.T, test func(*testing.T, *service)) { simulateSeed(t, 1, test) }

func simulateSeed(t *testing.T, seed uint64, test func(*testing.T, *service)) {
	synctest.Test(t, func(t *testing.T) {
		cert, err := peer.LoadOrCreateCertificate(filepath.Join(t.TempDir(), "key.pem"))
		require.NoError(t, err)
		s := &service{
			t: t, network: netsim.New(seed, netsim.Link{Delay: delay}), runs: map[int][]int{},
			peerCfg: peer.Config{Certificate: cert, Logger: quiet}, rpcCfg: rpc3.Config{Logger: quiet},
			work: func(context.Context, int) error { return nil },
		}
		s.calls = rpc3.New(s.rpcCfg)
		s.client, _ = s.listen(clientHost+":0", s.calls)
		test(t, s)
	})
}

func (s *service) listen(addr string, rpc *rpc3.RPC) (*peer.Peer, *netsim.Conn) {
	socket, err := s.network.Listen(addr)
	require.NoError(s.t, err)
	p, err := peer.New(socket, rpc, s.peerCfg)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { assert.NoError(s.t, p.Close()) })
	return p, socket
}

func host(replica int) string { return fmt.Sprint("10.0.0.", replica+1) }

func (s *service) addr(replica int) string { return host(replica) + ":7777#" + s.client.Fingerprint() }

// start starts a replica, or starts it again.
func (s *service) start(i int) {
	r := &replica{rpc: rpc3.New(s.rpcCfg)}
	r.rpc.MustRegister("Work", func(ctx context.Context, call int) (int, error) {
		s.mu.Lock()
		s.runs[call] = append(s.runs[call], i)
		s.mu.Unlock()
		return i, s.work(ctx, i)
	})
	r.Peer, r.socket = s.listen(host(i)+":7777", r.rpc)
	if i == len(s.replicas) {
		s.replicas = append(s.replicas, nil)
	}
	s.replicas[i] = r
}

// crash ends a replica without a word.
func (s *service) crash(i int) {
	require.NoError(s.t, s.replicas[i].socket.Close())
}

// pool starts replicas, and returns a pool that is connected to them all.
func (s *service) pool(replicas int, cfg rpc3.PoolConfig) *rpc3.Pool {
	var addrs []string
	for i := range replicas {
		s.start(i)
		addrs = append(addrs, s.addr(i))
	}
	if cfg.Resolve == nil {
		cfg.Resolve = rpc3.ResolveList(addrs...)
	}
	pool, err := rpc3.NewPool(s.calls, s.client, cfg)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { assert.NoError(s.t, pool.Close()) })
	if replicas > 0 {
		time.Sleep(time.Second)
	}
	return pool
}

func (s *service) runsOf(call int) []int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]int(nil), s.runs[call]...)
}

// An outcome is how a call of Work went.
type outcome struct {
	call, replica int
	err           error
	began         time.Time
	took          time.Duration
}

func (s *service) call(to rpc3.Target, call int) outcome {
	o := outcome{call: call, began: time.Now()}
	o.replica, o.err = rpc3.Invoke[int](s.t.Context(), to, "Work", call)
	o.took = time.Since(o.began)
	return o
}

// load makes calls, one at each interval, while during runs. It returns their outcomes.
func (s *service) load(interval time.Duration, target func(call int) rpc3.Target, during func()) (outcomes []outcome) {
	var calls sync.WaitGroup
	var mu sync.Mutex
	ctx, stop := context.WithCancel(s.t.Context())
	defer stop()
	calls.Go(func() {
		for call := 0; ctx.Err() == nil; call++ {
			calls.Go(func() {
				o := s.call(target(call), call)
				mu.Lock()
				defer mu.Unlock()
				outcomes = append(outcomes, o)
			})
			time.Sleep(interval)
		}
	})
	during()
	stop()
	calls.Wait()
	return outcomes
}

func always(t rpc3.Target) func(int) rpc3.Target { return func(int) rpc3.Target { return t } }

func lasting(d time.Duration) func() { return func() { time.Sleep(d) } }

// shares counts the calls that each replica answered.
func shares(t *testing.T, outcomes []outcome) map[int]int {
	counts := map[int]int{}
	for _, o := range outcomes {
		require.NoError(t, o.err)
		counts[o.replica]++
	}
	return counts
}

func pause(ctx context.Context, d time.Duration) error {
	if !sleep.For(d, ctx.Done()) {
		return ctx.Err()
	}
	return nil
}
