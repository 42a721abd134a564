package outage

import (
	"context"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/fleet/internal/testbed"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const (
	seats = 4
	// patience is for what must happen in the end, on a busy machine.
	patience = time.Minute
)

var newMatch = room.Query{Kind: "match", Create: true}

func TestMain(m *testing.M) {
	testbed.Main()
	os.Exit(m.Run())
}

// A game is a server's process, with a client's connection to it.
type game struct {
	*testbed.Process
	id    string
	relay *relay
	conn  *peer.Conn
}

type player struct {
	*peer.Conn
	rpc  *rpc3.RPC
	room string
}

// A stage is a cluster, three servers, and the players that are in their rooms.
type stage struct {
	t       *testing.T
	cluster *testbed.Cluster
	lobby   *rpc3.RPC
	games   []*game

	mu      sync.Mutex
	players []player
}

func play(t *testing.T, failure func(*testing.T, *stage)) {
	t.Parallel()
	s := newStage(t)
	s.race(18)
	s.awaitTrueLists()
	failure(t, s)
	s.awaitTrueLists()
	s.race(18)
	s.awaitTrueLists()
	s.checkSeats()
}

func newStage(t *testing.T) *stage {
	cluster, err := testbed.StartCluster(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(cluster.Close)
	s := &stage{t: t, cluster: cluster, lobby: rpc3.New(rpc3.Config{})}
	client, err := peer.Client(s.lobby, peer.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	for range 3 {
		g := &game{relay: newRelay(t, cluster.URL())}
		g.Process, err = testbed.StartGame(testbed.GameConfig{URL: g.relay.url, Seats: seats})
		require.NoError(t, err)
		t.Cleanup(g.Kill)
		g.conn, err = client.Dial(t.Context(), g.Addr)
		require.NoError(t, err)
		g.id, err = rpc3.Invoke[string](t.Context(), s.lobby.To(g.conn), "ID")
		require.NoError(t, err)
		s.games = append(s.games, g)
	}
	t.Cleanup(cluster.Close) // before the relays end too, as they wait for the nodes' connections
	return s
}

func (s *stage) join(via *game, q room.Query) (player, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	p := player{rpc: rpc3.New(rpc3.Config{})}
	var err error
	if p.Conn, err = room.Join(ctx, via.conn, p.rpc, q); err != nil {
		return p, err
	}
	info, _ := room.Of(p.Conn)
	p.room = info.ID
	s.mu.Lock()
	defer s.mu.Unlock()
	s.players = append(s.players, p)
	return p, nil
}

// race has so many players join at once, through all the servers. Each must get a seat.
func (s *stage) race(players int) {
	var joining sync.WaitGroup
	for i := range players {
		joining.Go(func() {
			_, err := s.join(s.games[i%len(s.games)], newMatch)
			assert.NoError(s.t, err)
		})
	}
	joining.Wait()
}

// roomsOf returns the rooms whose IDs begin with a server's, as via lists them.
func (s *stage) roomsOf(t require.TestingT, owner, via *game) (rooms []room.Info) {
	all, err := room.List(s.t.Context(), via.conn, room.Query{})
	require.NoError(t, err)
	for _, r := range all {
		if strings.HasPrefix(r.ID, owner.id) {
			rooms = append(rooms, r)
		}
	}
	return rooms
}

// awaitTrueLists waits until each server lists exactly the rooms that the servers have, with their true seats.
func (s *stage) awaitTrueLists() {
	began := time.Now()
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		var truth []room.Info
		for _, g := range s.games {
			rooms, err := rpc3.Invoke[[]room.Info](s.t.Context(), s.lobby.To(g.conn), "Rooms")
			require.NoError(t, err)
			truth = append(truth, rooms...)
		}
		for _, g := range s.games {
			listed, err := room.List(s.t.Context(), g.conn, room.Query{})
			require.NoError(t, err)
			assert.ElementsMatch(t, truth, listed)
		}
	}, patience, 100*time.Millisecond)
	s.t.Logf("the lists were true after %.1f s", time.Since(began).Seconds())
}

// checkSeats has each player of a running server ask its room. No room may have had more than its seats, by its count or by ours.
func (s *stage) checkSeats() {
	inside := map[string]int{}
	var asking sync.WaitGroup
	for _, p := range s.players {
		inside[p.room]++
		assert.LessOrEqual(s.t, inside[p.room], seats)
		asking.Go(func() {
			peak, err := rpc3.Invoke[int](s.t.Context(), p.rpc.To(p.Conn), "Peak")
			assert.NoError(s.t, err)
			assert.LessOrEqual(s.t, peak, seats)
		})
	}
	asking.Wait()
}

// forget drops the players of the rooms whose IDs begin so.
func (s *stage) forget(prefix string) {
	s.players = slices.DeleteFunc(s.players, func(p player) bool {
		if strings.HasPrefix(p.room, prefix) {
			p.Abort(nil)
		}
		return strings.HasPrefix(p.room, prefix)
	})
}

// awaitUnlisted checks that the others stop listing a server's rooms within 5 s of a moment.
func (s *stage) awaitUnlisted(gone *game, since time.Time, others ...*game) {
	require.EventuallyWithT(s.t, func(t *assert.CollectT) {
		for _, g := range others {
			assert.Empty(t, s.roomsOf(t, gone, g))
		}
	}, time.Until(since.Add(5*time.Second)), 50*time.Millisecond)
	s.t.Logf("its rooms were unlisted after %.1f s", time.Since(since).Seconds())
}

// busiest returns a server that has rooms, and the others.
func (s *stage) busiest() (g *game, others []*game) {
	g = slices.MaxFunc(s.games, func(a, b *game) int { return len(s.roomsOf(s.t, a, a)) - len(s.roomsOf(s.t, b, b)) })
	return g, slices.DeleteFunc(slices.Clone(s.games), func(other *game) bool { return other == g })
}

// closeARoom closes one of a server's rooms, which no list may keep.
func (s *stage) closeARoom(g *game) {
	id := s.roomsOf(s.t, g, g)[0].ID
	_, err := rpc3.Invoke[struct{}](s.t.Context(), s.lobby.To(g.conn), "Close", id)
	require.NoError(s.t, err)
	s.forget(id)
}
