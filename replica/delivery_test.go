package replica_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

func TestLargeValuesPassABacklogOfCalls(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		s, m, chunks := r.stores(1)[0], r.join(), 0
		m.rpc.MustRegister("Chunk", func([]byte) { chunks++ })
		r.net.SetLink(netsim.Link{Delay: 15 * time.Millisecond, Bandwidth: 1e6, Queue: 50 * time.Millisecond})
		for range 50 { // seven seconds' worth
			require.NoError(t, r.server.Broadcast("Chunk", make([]byte, 16<<10)))
		}
		for range 150 {
			s.Count++
			s.Text = strings.Repeat("x", 2000+s.Count)
			r.step()
			require.Less(t, s.Count-copyOf(m, s).Count, 40)
		}
		assert.Less(t, chunks, 50, "the backlog is still there")
		r.converge()
	})
}

func TestACallReachesAClientThatIsTurnedAwayOnConnecting(t *testing.T) {
	var said []string
	game := func(w *replica.World) {
		only[pawn](replica.ClientCall("Down", func(p *pawn, text string) {
			p.Say(text)
			said = append(said, p.take()...)
		}))(w)
	}
	play(t, cleanLink, game, func(t *testing.T, r *rig) {
		r.server.rpc.OnConnect(func(conn *peer.Conn) {
			p := &pawn{HP: 3}
			r.spawn(p, replica.OwnedBy(r.server.Client(conn)))
			assert.NoError(t, r.server.Call(p, "Down", "full"))
			assert.NoError(t, conn.Close())
		})
		require.ErrorIs(t, r.refusal(r.connect()), peer.ErrClosedByRemote)
		assert.Equal(t, []string{"full at 3"}, said)

		stranger := r.connectWith(only[store]())
		require.ErrorIs(t, r.refusal(stranger), peer.ErrClosedByRemote)
		assert.Zero(t, stranger.Stats().ReliableBytes, "a client with other types applies nothing")
	})
}

func TestADifferenceFarIntoTheLoadTableIsNamed(t *testing.T) {
	hulls := slices.Repeat([]int{1}, 600)
	play(t, cleanLink, harbour(hulls...), func(t *testing.T, r *rig) {
		other := slices.Clone(hulls)
		other[555]++
		assert.ErrorContains(t, r.refusal(r.connectWith(harbour(other...))), "load-time node 555, a Ship, was loaded with other values")
		assert.ErrorContains(t, r.refusal(r.connectWith(harbour(hulls[:512]...))), "load-time node 512 is a Ship on the server and missing")
	})
}

func TestAnInterceptorSeesUpdatesAndCanAddHeaders(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		s, m := r.stores(1)[0], r.join()
		r.server.rpc.InterceptOutgoing(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
			call.SetHeader("seen", call.Name)
			return next(ctx)
		})
		var seen []string
		m.rpc.InterceptIncoming(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
			seen = append(seen, call.Header("seen"))
			return next(ctx)
		})
		s.Count++
		r.converge()
		assert.Equal(t, []string{"replica.update"}, slices.Compact(seen))
	})
}

// With so many clients, a machine that has two processors serves them on both.
func TestACrowdIsServedInParallel(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		stores := r.stores(3)
		for range 260 {
			r.connect()
		}
		r.settle()
		if runtime.GOMAXPROCS(0) == 1 { // the server has one packer for each core
			runtime.GOMAXPROCS(2)
			defer runtime.GOMAXPROCS(1)
		}
		for i := range 4 {
			stores[0].Count++
			stores[1].List = append(stores[1].List, i)
			stores[2].Any, stores[2].Text = stores[i%2], strings.Repeat("x", 400*i)
			r.step()
		}
		r.converge()
		assert.Equal(t, 260, r.server.Stats().Clients)
	})
}

// A client's goodbye fails the server's sends before it ends the connection's context.
func TestAClientThatLeavesDuringABatchIsNoCauseForAWarning(t *testing.T) {
	play(t, cleanLink, only[squad](), func(t *testing.T, r *rig) {
		client := r.join()
		r.server.rpc.InterceptOutgoing(func(context.Context, *rpc3.CallInfo, func(context.Context) error) error {
			return fmt.Errorf("%w: %w", peer.ErrClosed, peer.ErrClosedByRemote)
		})
		r.spawn(&squad{})
		r.until(func() bool { return client.conn.Context().Err() != nil })
		assert.NotContains(t, r.server.logged(), "level=WARN")
	})
}

// A server's goodbye fails the client's sends before it ends the connection's context.
func TestAServerThatLeavesAsAClientAsksToJoinIsNoCauseForAnError(t *testing.T) {
	play(t, cleanLink, only[squad](), func(t *testing.T, r *rig) {
		client := r.connect()
		client.rpc.InterceptOutgoing(func(context.Context, *rpc3.CallInfo, func(context.Context) error) error {
			return fmt.Errorf("%w: %w", peer.ErrClosed, peer.ErrClosedByRemote)
		})
		r.until(func() bool { return client.conn.Context().Err() != nil })
		assert.NotContains(t, client.logged(), "level=ERROR")
	})
}
