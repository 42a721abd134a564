// Package delivery_test measures delivery on bad and busy links, in virtual
// time, and holds it to the targets in docs/delivery.md. Run it with -v to see
// the figures, with -long for the slow tests too, and with -full for the published sample sizes.
package delivery_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

var (
	long = flag.Bool("long", false, "also run the tests that fill a link for long")
	full = flag.Bool("full", false, "like -long, with the published numbers of seeds and samples")
)

func needLong(t *testing.T) {
	if !*long && !*full {
		t.Skip("needs -long")
	}
}

func size[T any](quick, published T) T {
	if *full {
		return published
	}
	return quick
}

const (
	serverHost = "10.0.0.1"
	oneWay     = 25 * time.Millisecond
)

// A scene is a server that times what its clients send.
type scene struct {
	t       *testing.T
	net     *netsim.Network
	cfg     peer.Config
	server  *peer.Peer
	clients int

	mu    sync.Mutex
	times []time.Duration
	bulk  [2]atomic.Int64 // bytes received, by transfer
}

func newScene(t *testing.T, seed uint64, cfg peer.Config) *scene {
	s := &scene{t: t, net: netsim.New(seed, netsim.Link{Delay: oneWay}), cfg: cfg}
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Probe", func(sent int64, _ []byte) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.times = append(s.times, time.Since(time.Unix(0, sent)))
	})
	rpc.MustRegister("Bulk", s.count)
	s.server = s.listen(serverHost+":7777", rpc)
	return s
}

func (s *scene) count(transfer int, data []byte) { s.bulk[transfer].Add(int64(len(data))) }

func (s *scene) listen(addr string, rpc *rpc3.RPC) *peer.Peer {
	pc, err := s.net.Listen(addr)
	require.NoError(s.t, err)
	p, err := peer.New(pc, rpc, s.cfg)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { require.NoError(s.t, p.Close()) })
	return p
}

func (s *scene) dial() (rpc3.Target, *peer.Conn) {
	s.clients++
	rpc := rpc3.New(rpc3.Config{})
	client := s.listen(fmt.Sprintf("10.0.1.%d:0", s.clients), rpc)
	conn, err := client.Dial(s.t.Context(), s.server.DialAddr())
	require.NoError(s.t, err)
	return rpc.To(conn), conn
}

// probe makes calls of about 32 bytes at a steady rate.
func (s *scene) probe(to rpc3.Target, hertz, count int) {
	tick := time.NewTicker(time.Second / time.Duration(hertz))
	defer tick.Stop()
	for range count {
		<-tick.C
		require.NoError(s.t, to.Call("Probe", time.Now().UnixNano(), make([]byte, 18)))
	}
}

// take returns the delivery times so far, and forgets them.
func (s *scene) take() []time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	times := s.times
	s.times = nil
	return times
}

// saturate keeps a low-priority transfer's queue full until the test ends.
func (s *scene) saturate(to rpc3.Target, transfer, block int) {
	ctx, cancel := context.WithCancel(s.t.Context())
	done := make(chan struct{})
	s.t.Cleanup(func() {
		cancel()
		<-done
	})
	go func() {
		defer close(done)
		to, data := to.Priority(peer.Low).Channel(1), make([]byte, block)
		for to.CallContext(ctx, "Bulk", transfer, data) == nil {
			continue
		}
	}()
}

// rates runs during, and returns each transfer's bits a second meanwhile.
func (s *scene) rates(during func()) (rates [2]float64) {
	start, before := time.Now(), [2]int64{s.bulk[0].Load(), s.bulk[1].Load()}
	during()
	for i := range rates {
		rates[i] = 8 * float64(s.bulk[i].Load()-before[i]) / time.Since(start).Seconds()
	}
	return rates
}

func percentile(times []time.Duration, p float64) time.Duration {
	slices.Sort(times)
	return times[int(float64(len(times)-1)*p/100)].Round(100 * time.Microsecond)
}
