package fleet_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/fleet"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func TestRoomsFillAndThenSpreadToTheLeastLoadedServer(t *testing.T) {
	s := newScene(t, 3)
	c := s.clientOf(s.servers[0], "")
	for range 6 * seats {
		c.join(newMatch)
		s.settle()
	}
	for _, v := range s.servers {
		assert.Equal(t, [2]int{2, 2 * seats}, v.load())
	}
	c.refused(anyMatch, peer.ErrFull)
	c.refused(room.Query{Kind: "match", Labels: map[string]string{"map": "ice"}}, room.ErrNotFound)
	c.refused(room.Query{Kind: "chess", Create: true}, room.ErrNotFound)
	rooms, err := room.List(t.Context(), c.conn, anyMatch)
	require.NoError(t, err)
	assert.Len(t, rooms, 6)
}

func TestAJoinFindsItsLabelsOnAnyServer(t *testing.T) {
	s := newScene(t, 2)
	s.create(s.servers[0], map[string]string{"map": "dunes", "mode": "duel"})
	ice := s.create(s.servers[1], map[string]string{"map": "ice", "mode": "duel"})
	c, q := s.clientOf(s.servers[0], ""), room.Query{Kind: "match", Labels: map[string]string{"map": "ice", "mode": "duel"}}
	rooms, err := room.List(t.Context(), c.conn, q)
	require.NoError(t, err)
	assert.Equal(t, []room.Info{ice.Info()}, rooms)
	assert.Equal(t, ice.ID(), c.join(q).room)
}

func TestJoinsThatRaceThroughTwoServersShareARoom(t *testing.T) {
	s := newScene(t, 3)
	var rooms [seats]string
	var joining sync.WaitGroup
	for i, c := range []*client{s.clientOf(s.servers[0], ""), s.clientOf(s.servers[1], "")} {
		joining.Go(func() {
			p, err := c.try(rpc3.New(rpc3.Config{}), newMatch)
			assert.NoError(t, err)
			rooms[i] = p.room
		})
	}
	joining.Wait()
	assert.Equal(t, rooms[0], rooms[1])
}

func TestAnIdentityArrivesWithItsTypeByEachCarrier(t *testing.T) {
	s := newScene(t, 2)
	near, far := s.servers[0], s.servers[1]
	s.create(far, nil)
	for addr, name := range map[string]string{near.peer.DialAddr(): "ann", near.socketURL: "bob"} {
		c := s.dial(addr, name)
		p := c.join(anyMatch)
		assert.True(t, p.isOn(far))
		assert.Equal(t, c.conn.Carrier(), p.Carrier())
		assert.Equal(t, "fleet_test.account{Name:"+name+" Level:7}", invoke(t, p.rpc.To(p.Conn), "Who"))
	}
}

func TestAClientIsNotSentWhereItCouldNotGetIn(t *testing.T) {
	s := newScene(t, 0)
	near := s.add(peer.Config{Version: "1"}, nil)
	newer := s.add(peer.Config{Version: "2"}, nil)
	udpOnly := s.add(peer.Config{Version: "1"}, func(cfg *fleet.Config) { cfg.WebSocketURL = "" })
	ofNewer, ofUDPOnly := s.create(newer, nil), s.create(udpOnly, nil)

	browser := s.dial(near.socketURL, "")
	listed, err := room.List(t.Context(), browser.conn, anyMatch)
	require.NoError(t, err)
	assert.Equal(t, []room.Info{ofUDPOnly.Info()}, listed)
	browser.refused(anyMatch, room.ErrNotFound)
	browser.refused(room.Query{ID: ofNewer.ID()}, peer.ErrWrongVersion)
	assert.Contains(t, browser.refused(room.Query{ID: ofUDPOnly.ID()}, peer.ErrNotAccepting), "no address for websocket")

	for _, credentials := range []string{"?ann", strings.Repeat("a", 600)} {
		stuck := s.clientOf(near, credentials)
		assert.Contains(t, stuck.refused(room.Query{ID: ofUDPOnly.ID()}, peer.ErrNotAccepting), "identity cannot be sent")
		p := stuck.join(newMatch)
		assert.True(t, p.isOn(near))
	}
	assert.Contains(t, s.log.String(), "fleet_test.stowaway, is not among fleet.Config.Identities")
}

func TestAPrivateRoomIsReachedByItsIDAndCountsAsLoad(t *testing.T) {
	s := newScene(t, 2)
	r := s.create(s.servers[1], nil)
	r.SetPrivate(true)
	c := s.clientOf(s.servers[0], "")
	s.await(func(t *assert.CollectT) {
		rooms, err := room.List(s.t.Context(), c.conn, room.Query{})
		assert.NoError(t, err)
		assert.Empty(t, rooms)
	})
	assert.Equal(t, r.ID(), c.join(room.Query{ID: r.ID()}).room)
	s.settle()
	assert.True(t, c.join(newMatch).isOn(s.servers[0]))
	for _, id := range []string{r.ID()[:23], "AAAAAAAAAAAAAAAAAAAAAAAA", ">", "*.*.*.*.*.*", "A B\r\nPUB x 0\r\n\r\n"} {
		c.refused(room.Query{ID: id}, room.ErrNotFound)
	}
}

func TestAPlayerFindsItsHeldSeatThroughAnyServer(t *testing.T) {
	s := newScene(t, 3)
	r := s.create(s.servers[2], nil)
	newGame := func() *rpc3.RPC {
		game := rpc3.New(rpc3.Config{Polled: true})
		_, err := replica.NewClient(game, replica.Config{})
		require.NoError(t, err)
		return game
	}
	first, err := s.clientOf(s.servers[0], "ann").try(newGame(), anyMatch)
	require.NoError(t, err)
	r.SetLocked(true)
	back := s.clientOf(s.servers[1], "ann")
	s.await(func(t *assert.CollectT) { // until the world has taken the player, and the list says so
		first.rpc.Poll()
		second, err := back.try(newGame(), anyMatch)
		assert.NoError(t, err)
		assert.Equal(t, r.ID(), second.room)
		time.Sleep(50 * time.Millisecond) // keeps to the rate of joins
	})
	<-first.Context().Done()
	assert.ErrorIs(t, context.Cause(first.Context()), peer.ErrReplaced)
	assert.Equal(t, 1, r.Info().Clients)
}

func TestADrainingServerTakesNoNewRoomsAndLetsItsOwnEnd(t *testing.T) {
	s := newScene(t, 2)
	other, leaving := s.servers[0], s.servers[1]
	r := s.create(leaving, nil)
	c := s.clientOf(leaving, "")
	inside := c.join(anyMatch)
	assert.ErrorIs(t, leaving.drainBriefly(), context.DeadlineExceeded)
	assert.True(t, r.Draining())
	_, err := leaving.host.Create(t.Context(), "match", nil)
	assert.ErrorIs(t, err, peer.ErrNotAccepting)

	s.await(func(t *assert.CollectT) {
		addrs, _ := leaving.Resolve("game")(s.t.Context())
		assert.Equal(t, []string{other.peer.DialAddr()}, addrs)
	})
	var moved []player
	for range 3 * seats {
		moved = append(moved, c.join(newMatch))
		assert.True(t, moved[len(moved)-1].isOn(other))
	}
	friend := s.clientOf(other, "").join(room.Query{ID: r.ID()})
	require.NoError(t, errors.Join(inside.Close(), friend.Close()))
	require.NoError(t, errors.Join(leaving.Drain(t.Context()), leaving.peer.Shutdown(t.Context()), leaving.Close()))
	s.servers = s.servers[:1]
	s.settle()
	invoke(t, moved[0].rpc.To(moved[0].Conn), "Who") // its match outlasts the server that it came through
}

func TestShutdownDrainsToo(t *testing.T) {
	s := newScene(t, 2)
	r := s.create(s.servers[1], nil)
	c := s.clientOf(s.servers[0], "")
	inside := c.join(anyMatch)
	done := make(chan error)
	go func() { done <- s.servers[1].peer.Shutdown(t.Context()) }()
	s.await(func(t *assert.CollectT) { assert.True(t, r.Draining()) })
	assert.True(t, c.join(newMatch).isOn(s.servers[0]))
	assert.Contains(t, c.refused(room.Query{ID: r.ID()}, peer.ErrNotAccepting), "shutting down")
	require.NoError(t, inside.Close())
	assert.NoError(t, <-done)
}

func TestAHostThatJoinsAgainListsOnlyTheRoomsThatItStillHas(t *testing.T) {
	s := newScene(t, 2)
	v := s.servers[1]
	r := s.create(v, nil)
	require.NoError(t, v.Close())
	r.Close()
	s.clientOf(v, "").join(newMatch) // it goes on by itself
	var err error
	v.Member, err = fleet.Join(t.Context(), v.rpc, v.peer, fleet.Config{URL: s.servers[0].URL(), Host: v.host})
	require.NoError(t, err)
	s.settle()
}

func TestJoinsShareARoomThatIsStillOpening(t *testing.T) {
	s := newScene(t, 2)
	opening, loaded := make(chan *room.Room, seats), make(chan struct{})
	for _, v := range s.servers {
		require.NoError(t, v.host.Define("slow", room.Kind{MaxClients: seats, Open: func(r *room.Room) (func() error, error) {
			opening <- r
			<-loaded
			return nil, nil
		}}))
	}
	busy, idle := s.servers[0], s.servers[1]
	q := room.Query{Kind: "slow", Create: true}
	var joining sync.WaitGroup
	defer joining.Wait()
	defer close(loaded)
	join := func(c *client) {
		joining.Go(func() {
			_, err := c.try(rpc3.New(rpc3.Config{}), q)
			assert.NoError(t, err)
		})
	}
	join(s.clientOf(busy, ""))
	first := <-opening
	if !strings.HasPrefix(first.ID(), busy.ID()) {
		busy, idle = idle, busy
	}

	// Meanwhile the other server becomes the least loaded.
	other, err := busy.host.Create(t.Context(), "match", nil)
	require.NoError(t, err)
	c := s.clientOf(idle, "")
	s.await(func(t *assert.CollectT) {
		servers := idle.Servers()
		i := slices.IndexFunc(servers, func(known fleet.Server) bool { return known.ID == busy.ID() })
		assert.Equal(t, 2, servers[i].Rooms)
	})
	listed, err := room.List(t.Context(), c.conn, room.Query{})
	require.NoError(t, err)
	assert.Equal(t, []room.Info{other.Info()}, listed, "a room is not shown until it has opened")
	join(c)
	s.await(func(t *assert.CollectT) { assert.Equal(t, seats, first.Info().Clients) })
	assert.Empty(t, opening)
}
