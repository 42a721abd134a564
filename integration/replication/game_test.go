// Package replication tests package replica from outside, as a game uses it, on
// a simulated network in virtual time.
package replication

import (
	"context"
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/internal/logtest"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

var (
	// nearby is a faultless link with a round trip of 40 ms.
	nearby = netsim.Link{Delay: 20 * time.Millisecond}
	// rough loses, reorders and repeats packets.
	rough = netsim.Link{Delay: 20 * time.Millisecond, Loss: 0.2, Reorder: 0.1, Duplicate: 0.1}
)

// A setup describes a game.
type setup struct {
	farcalltest.Config
	clients int
	world   replica.Config
	// prepare registers the types, and loads the level, on each machine.
	prepare func(*replica.World) error
}

// A game is a farcalltest.Game whose methods fail the test on an error.
type game struct {
	*farcalltest.Game
	t testing.TB
}

// connect returns a game in which no step has run.
func (s setup) connect(t testing.TB) *game {
	t.Helper()
	return &game{farcalltest.NewGame(t, s.clients, s.Config, s.maker(replica.NewServer), s.maker(replica.NewClient)), t}
}

// start returns a game whose clients have joined.
func (s setup) start(t testing.TB) *game {
	t.Helper()
	g := s.connect(t)
	g.Settle()
	return g
}

func (s setup) maker(newWorld func(*rpc3.RPC, replica.Config) (*replica.World, error)) func(*rpc3.RPC) (*replica.World, error) {
	return func(r *rpc3.RPC) (*replica.World, error) {
		w, err := newWorld(r, s.world)
		if err != nil {
			return nil, err
		}
		return w, s.prepare(w)
	}
}

// play runs a test of the game in virtual time.
func (s setup) play(t *testing.T, test func(*testing.T, *game)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, s.start(t)) })
}

func (g *game) spawn(obj netid.Networked, opts ...replica.SpawnOption) *replica.Node {
	g.t.Helper()
	node, err := g.Server.Spawn(obj, opts...)
	require.NoError(g.t, err)
	return node
}

// player returns the server's view of client i.
func (g *game) player(i int) *replica.Client {
	return g.Server.Client(g.Cluster.Clients[i].ServerConn)
}

// closeCause returns why client i's connection has ended, or nil.
func (g *game) closeCause(i int) error { return context.Cause(g.Cluster.Clients[i].Conn.Context()) }

// only returns the world's one object of type T.
func only[T any](t testing.TB, w *replica.World) *T {
	t.Helper()
	all := slices.Collect(replica.All[T](w))
	require.Len(t, all, 1)
	return all[0]
}

// requireConnected ends the test if any client has been disconnected.
func (g *game) requireConnected() {
	g.t.Helper()
	for i := range g.Clients {
		require.NoError(g.t, g.closeCause(i), "client %d is disconnected", i)
	}
}

// runServerAlone steps the server for d, while the clients neither poll nor tick.
func (g *game) runServerAlone(d time.Duration) {
	g.t.Helper()
	for range d / g.Step {
		time.Sleep(g.Step)
		g.Cluster.Server.RPC.Poll()
		if g.Simulate != nil {
			g.Simulate()
		}
		require.NoError(g.t, g.Server.Tick())
	}
}

// throttle limits what reaches client i to so many bits a second.
func (g *game) throttle(i, bandwidth int) {
	link := nearby
	link.Bandwidth = bandwidth
	g.Cluster.Network.SetPath(netsim.Any, g.Cluster.Clients[i].Host(), link)
}

// playCase is play, as a parallel subtest.
func (s setup) playCase(t *testing.T, name string, test func(*testing.T, *game)) {
	t.Helper()
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		s.play(t, test)
	})
}

// keepLog sends every machine's log to the buffer that it returns.
func (s *setup) keepLog() *logtest.Buffer {
	l := &logtest.Buffer{}
	logger := slog.New(slog.NewTextHandler(l, &slog.HandlerOptions{Level: slog.LevelWarn}))
	s.Server.RPC.Logger, s.Client.RPC.Logger = logger, logger
	return l
}
