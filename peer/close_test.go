package peer_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
)

func TestCloseFirstDeliversWhatIsQueued(t *testing.T) {
	for name, closeIt := range map[string]func(pair) error{
		"conn":     func(p pair) error { return p.up.Close() },
		"peer":     func(p pair) error { return p.client.Close() },
		"shutdown": func(p pair) error { return p.client.Shutdown(context.Background()) },
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(5) {
				simulateSeed(t, seed, rough, func(t *testing.T, w *world) {
					p := w.pair(peer.Config{}, peer.Config{})
					var want []string
					for i := range 200 {
						want = append(want, fmt.Sprintf("%0*d", i*7, i))
						require.NoError(t, p.up.Send([]byte(want[i]), peer.Delivery{Priority: peer.Low, Hold: i > 150}))
					}
					require.NoError(t, closeIt(p))
					_ = ends(t, p.up, 0, peer.ErrClosed)
					requireKind(t, p.up.Send(nil, peer.Delivery{}), peer.ErrClosed)

					_ = ends(t, p.down, 10*time.Second, peer.ErrClosedByRemote)
					require.Equal(t, want, texts(p.server.taken(p.down)))
					requireKind(t, p.down.Send(nil, peer.Delivery{}), peer.ErrClosed, peer.ErrClosedByRemote)
				})
			}
		})
	}
}

func TestConnectionClosedAsItOpensStillDelivers(t *testing.T) {
	for seed := range uint64(30) {
		simulateSeed(t, seed, rough, func(t *testing.T, w *world) {
			server, client := w.node(serverAddr, peer.Config{}), w.node(clientAddr, peer.Config{})
			var want []string
			if seed%2 == 0 {
				want = []string{"try the next server"}
			}
			server.set(func() {
				server.onOpen = func(c *peer.Conn) {
					for _, text := range want {
						assert.NoError(t, c.Send([]byte(text), peer.Delivery{}))
					}
					assert.NoError(t, c.CloseWithReason("moved"))
				}
			})
			up, _ := client.connect(server)
			assert.ErrorContains(t, ends(t, up, 5*time.Second, peer.ErrClosedByRemote), "moved")
			assert.Equal(t, want, texts(client.taken(up)))
		})
	}
}

func TestReasonReachesTheOtherEndAndTheFirstOneStands(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.pair(peer.Config{}, peer.Config{})
		require.NoError(t, p.down.CloseWithReason("kicked\n"))
		require.NoError(t, p.down.CloseWithReason("again"))
		err := ends(t, p.up, 2*rtt, peer.ErrClosedByRemote)
		assert.Equal(t, &peer.CloseError{Err: peer.ErrClosedByRemote, Reason: "kicked\n", Remote: true}, err)
		assert.EqualError(t, err, `closed by the other end: "kicked\n"`)
		pass(0)
		p.client.set(func() { assert.Equal(t, []error{err}, p.client.inboxes[p.up].causes) })
	})
}

func TestAbortDropsTheQueueAndTellsItsKind(t *testing.T) {
	for _, c := range []struct {
		cause error
		want  string
	}{
		{nil, "closed by the other end"},
		{errors.New("cheating"), `closed by the other end: "cheating"`},
		{peer.ErrTooSlow, "closed by the other end: too slow"},
		{&peer.CloseError{Reason: "no kind"}, `closed by the other end: "no kind"`},
	} {
		simulate(t, func(t *testing.T, w *world) {
			p := w.pair(peer.Config{}, peer.Config{})
			receipt := make(chan bool, 1)
			require.NoError(t, p.down.Send(make([]byte, 1<<20), peer.Delivery{Receipt: func(arrived bool) { receipt <- arrived }}))
			p.down.Abort(c.cause)
			assert.False(t, <-receipt)
			pass(rtt)
			assert.EqualError(t, context.Cause(p.up.Context()), c.want)
			assert.Empty(t, p.client.taken(p.up))
		})
	}
}

func TestBothEndsClosingAtOnceFinishPromptly(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.pair(peer.Config{}, peer.Config{})
		for range 3 { // more than a channel's credit
			require.NoError(t, p.up.Send(make([]byte, 1<<20), peer.Delivery{}))
			require.NoError(t, p.down.Send(make([]byte, 1<<20), peer.Delivery{}))
		}
		require.NoError(t, p.up.Close())
		assert.Less(t, timed(func() { require.NoError(t, errors.Join(p.server.Close(), p.client.Close())) }), time.Second)
	})
}

func TestCloseWaitsOnlyABoundedTime(t *testing.T) {
	for name, c := range map[string]struct {
		link  netsim.Link
		bound time.Duration
	}{
		"dead path": {netsim.Link{Loss: 1}, 2 * time.Second},
		"slow path": {netsim.Link{Delay: rtt / 2, Bandwidth: 500_000}, 5 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				p := w.pair(peer.Config{}, peer.Config{CloseTimeout: 5 * time.Second})
				w.SetLink(c.link)
				require.NoError(t, p.up.Send(make([]byte, 1<<20), peer.Delivery{}))
				took := timed(func() { require.NoError(t, p.client.Close()) })
				assert.GreaterOrEqual(t, took, c.bound)
				assert.Less(t, took, c.bound+time.Second)
			})
		})
	}
}

func TestShutdownRefusesNewcomersAndLetsWorkFinish(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.pair(peer.Config{}, peer.Config{})
		finish, result := make(chan struct{}), make(chan error)
		p.server.set(func() { p.server.drain = func(context.Context) { <-finish } })
		go func() { result <- p.server.Shutdown(t.Context()) }()
		pass(time.Minute)
		_ = w.node(otherAddr, peer.Config{}).refused(p.server.DialAddr(), peer.ErrNotAccepting)
		p.works()

		send(t, p.down, "last")
		close(finish)
		require.NoError(t, <-result)
		_ = ends(t, p.up, 0, peer.ErrClosedByRemote)
		assert.Equal(t, []string{"last"}, texts(p.client.taken(p.up)))
	})
}

func TestShutdownsContextCutsDeliveryShort(t *testing.T) {
	for _, closedBefore := range []bool{false, true} {
		simulateSeed(t, 1, netsim.Link{Delay: rtt / 2, Bandwidth: 500_000}, func(t *testing.T, w *world) {
			p := w.pair(peer.Config{}, peer.Config{})
			require.NoError(t, p.down.Send(make([]byte, 1<<20), peer.Delivery{}))
			if closedBefore {
				require.NoError(t, p.down.Close())
				pass(0)
			}
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			assert.Less(t, timed(func() { assert.ErrorIs(t, p.server.Shutdown(ctx), context.DeadlineExceeded) }), 2*time.Second)
			_ = ends(t, p.up, time.Second, peer.ErrClosedByRemote)
		})
	}
}

func TestAdmitMayCloseThePeer(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		var server atomic.Pointer[node]
		server.Store(w.node(serverAddr, peer.Config{Admit: func(context.Context, peer.Applicant) (any, error) {
			return nil, server.Load().Close()
		}}))
		_ = w.node(clientAddr, peer.Config{}).refused(server.Load().DialAddr(), peer.ErrNotAccepting)
	})
}

func TestSocketClosedBySomebodyElseEndsTheConnections(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		p := w.pair(peer.Config{}, peer.Config{})
		require.NoError(t, p.server.socket.Close())
		assert.ErrorContains(t, ends(t, p.down, 0, peer.ErrClosed), "closed network connection")
	})
}

// Whatever the order, nothing hangs or leaks, each receiver is closed once, and
// each queued message gets one receipt.
func TestCloseRacesWithEverything(t *testing.T) {
	for seed := range uint64(60) {
		link := netsim.Link{Loss: float64(seed%2) / 10}
		simulateSeed(t, seed, link, func(t *testing.T, w *world) {
			p := w.pair(peer.Config{}, peer.Config{})
			var open atomic.Int32
			actions := []func(*node, *peer.Conn){
				func(_ *node, c *peer.Conn) { _ = c.Close() },
				func(_ *node, c *peer.Conn) { c.Abort(peer.ErrTooSlow) },
				func(n *node, _ *peer.Conn) { assert.NoError(t, n.Close()) },
				func(n *node, _ *peer.Conn) { assert.NoError(t, n.Shutdown(t.Context())) },
				func(n *node, c *peer.Conn) { assert.NoError(t, n.Ban(host(c.RemoteAddr()), time.Second)) },
				func(n *node, _ *peer.Conn) { _, _ = n.Dial(t.Context(), p.server.DialAddr()) },
				func(n *node, c *peer.Conn) { _, _ = n.Ping(t.Context(), c.String()) },
				func(n *node, c *peer.Conn) { _, _, _ = n.Conns(), c.Stats(), c.Room() },
				func(_ *node, c *peer.Conn) {
					for i := range 50 {
						open.Add(1)
						d := peer.Delivery{Reliability: peer.Reliability(i % 5), Receipt: func(bool) { open.Add(-1) }}
						if c.Send([]byte(strconv.Itoa(i)), d) != nil {
							open.Add(-1)
						}
					}
				},
			}
			rng := rand.New(rand.NewPCG(seed, 0))
			var racers sync.WaitGroup
			for range 12 {
				action := actions[min(rng.IntN(len(actions)+4), len(actions)-1)]
				n, c, delay := p.client, p.up, time.Duration(rng.IntN(2))*time.Millisecond
				if rng.IntN(2) == 0 {
					n, c = p.server, p.down
				}
				racers.Go(func() {
					time.Sleep(delay)
					action(n, c)
				})
			}
			racers.Wait()
			require.NoError(t, errors.Join(p.client.Close(), p.server.Close(), p.server.Close()))
			pass(0)
			assert.Zero(t, open.Load(), "receipts that never came, with seed %d", seed)
		})
	}
}
