package room_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
)

func TestAPartyGetsAllItsSeatsOrNone(t *testing.T) {
	play(t, setup{clients: 4}, func(t *testing.T, s *scene) {
		s.define(room.Kind{MaxClients: 3}, nil)
		other, r := s.create(nil), s.create(nil)
		a, b, c := s.Clients[0].ServerConn, s.Clients[1].ServerConn, s.Clients[2].ServerConn
		s.join(3, byID(r))
		assert.ErrorIs(t, r.Reserve(a, b, c), peer.ErrFull)
		assert.Equal(t, 1, r.Info().Clients)

		require.NoError(t, r.Reserve(a, b, a))
		require.NoError(t, r.Reserve(b), "renewing takes no seat")
		s.refused(2, byID(r), peer.ErrFull)
		r.SetLocked(true)
		assert.Equal(t, r.ID(), s.join(0, anyMatch).roomID())
		assert.Equal(t, other.ID(), s.join(0, anyMatch).roomID(), "a reservation is good once")

		r.SetLocked(false)
		s.Run(15 * time.Second)
		s.join(2, byID(r))
		s.refused(1, byID(r), peer.ErrFull)
		r.Close()
		assert.ErrorIs(t, r.Reserve(a), room.ErrClosed)
	})
}

func TestSeatsAreKeptOnlyForTheHostsOwnClients(t *testing.T) {
	play(t, setup{clients: 2}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, nil)
		r := s.create(nil)
		own, leaver, clientsEnd := s.Clients[0].ServerConn, s.Clients[1].ServerConn, s.Clients[0].Conn
		assert.ErrorContains(t, r.Reserve(own, clientsEnd), "not one that this host serves")
		assert.Zero(t, r.Info().Clients)
		_, err := s.host.CreateFor(t.Context(), "match", nil, clientsEnd)
		assert.ErrorContains(t, err, "not one that this host serves")
		assert.Len(t, s.host.Rooms(anyMatch), 1)

		require.NoError(t, leaver.Close())
		s.Run(time.Second)
		assert.NoError(t, r.Reserve(own, leaver), "one who has just left does not stop the party")
	})
}

func TestLabelsDoNotListAClosedRoom(t *testing.T) {
	play(t, setup{clients: 1}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, nil)
		r := s.create(nil)
		r.Close()
		require.NoError(t, r.SetLabels(labels{"phase": "over"}))
		assert.Empty(t, s.host.Rooms(room.Query{Kind: "match", Labels: labels{"phase": "over"}}))
	})
}

func TestTheServerSendsAClientOn(t *testing.T) {
	play(t, setup{clients: 2, link: lossy}, func(t *testing.T, s *scene) {
		s.define(room.Kind{MaxClients: 1}, nil)
		from, to, full := s.create(nil), s.create(nil), s.create(nil)
		to.SetPrivate(true)
		s.join(1, byID(full))
		p := s.join(0, byID(from))
		inside := from.RPC().Conns()[0]
		assert.ErrorIs(t, from.Move(full, inside), peer.ErrFull)
		assert.ErrorContains(t, full.Move(to, inside), "not one of this room's")
		assert.Equal(t, from.ID(), invoke[string](t, p.to(), "ID"))

		require.NoError(t, from.Move(to, inside))
		s.refused(1, byID(to), peer.ErrFull)
		cause := s.ended(p.Context())
		assert.ErrorIs(t, cause, room.ErrMoved)
		next, ok := room.Next(cause)
		require.True(t, ok)
		conn, err := room.Join(t.Context(), p.Conn, p.rpc, next)
		require.NoError(t, err)
		assert.Equal(t, to.ID(), invoke[string](t, p.rpc.To(conn), "ID"))

		to.Close()
		_, ok = room.Next(s.ended(conn.Context()))
		assert.False(t, ok)
	})
}

func TestAClientCanLeaveAndTakeItsOwnSeatAtOnce(t *testing.T) {
	play(t, setup{clients: 1, host: room.Config{MaxJoined: 1}}, func(t *testing.T, s *scene) {
		s.define(room.Kind{MaxClients: 1}, nil)
		s.create(nil)
		for range 10 {
			p := s.join(0, anyMatch)
			require.NoError(t, p.to().Call("ID"))
			require.NoError(t, p.Close())
		}
	})
}

// A holding is a room of one seat, which is held for each client that joins.
type holding struct {
	*room.Room
	releases chan func()
}

func (s *scene) holding() holding {
	h := holding{releases: make(chan func(), 10)}
	s.define(room.Kind{MaxClients: 1}, func(r *room.Room) {
		r.RPC().OnConnect(func(conn *peer.Conn) { h.releases <- transport.Of(conn).HoldSeat() })
	})
	h.Room = s.create(nil)
	return h
}

// addClient returns the new client's index.
func (s *scene) addClient(identity string) int {
	s.AddClient(farcalltest.MachineConfig{Dial: []peer.DialOption{peer.Credentials(identity)}})
	return len(s.Clients) - 1
}

func TestAHeldSeatWaitsForTheSameIdentity(t *testing.T) {
	play(t, setup{}, func(t *testing.T, s *scene) {
		r := s.holding()
		first := s.join(s.addClient("ann"), anyMatch)
		release, inside := <-r.releases, r.RPC().Conns()[0]
		s.Network.Partition(s.Clients[0].Host(), netsim.Any)
		assert.ErrorIs(t, s.ended(inside.Context()), peer.ErrTimeout)
		assert.ErrorIs(t, s.ended(first.Context()), peer.ErrTimeout)
		s.refused(s.addClient("bob"), anyMatch, peer.ErrFull)
		s.refused(s.addClient(""), anyMatch, peer.ErrFull)

		r.SetLocked(true)
		assert.Equal(t, r.ID(), s.join(s.addClient("ann"), newMatch).roomID())
		release()
		release()
		assert.Equal(t, 1, r.Info().Clients)

		release, inside = <-r.releases, r.RPC().Conns()[0]
		s.Network.Partition(s.Clients[3].Host(), netsim.Any)
		_ = s.ended(inside.Context())
		assert.Equal(t, 1, r.Info().Clients)
		release()
		assert.Zero(t, r.Info().Clients)
	})
}

func TestTheSameRPCTakesItsSeatFromAConnectionThatSeemsAlive(t *testing.T) {
	play(t, setup{clients: 2}, func(t *testing.T, s *scene) {
		r := s.holding()
		first := s.join(0, anyMatch)
		releaseOld := <-r.releases
		old := r.RPC().Conns()[0]
		s.refused(1, anyMatch, peer.ErrFull)
		conn, err := room.Join(t.Context(), s.Clients[1].Conn, first.rpc, anyMatch)
		require.NoError(t, err)
		assert.ErrorIs(t, s.ended(old.Context()), peer.ErrReplaced)
		assert.ErrorContains(t, s.ended(first.Context()), "another connection")
		assert.Equal(t, 1, r.Info().Clients)

		<-r.releases
		releaseOld()
		require.NoError(t, conn.Close())
		s.Await(func() bool { return r.Info().Clients == 0 }) // a clean close holds nothing
	})
}

func TestNoStrangerTakesASeatOfARoomThatWasMadeForAParty(t *testing.T) {
	play(t, setup{clients: 3}, func(t *testing.T, s *scene) {
		opening := make(chan struct{})
		s.define(room.Kind{MaxClients: 2}, func(*room.Room) { <-opening })
		party := []*peer.Conn{s.Clients[0].ServerConn, s.Clients[1].ServerConn, s.Clients[1].ServerConn}
		_, err := s.host.CreateFor(t.Context(), "match", nil, append(party, s.Clients[2].ServerConn)...)
		assert.ErrorIs(t, err, peer.ErrFull)
		_, err = s.host.CreateFor(t.Context(), "match", nil, nil)
		assert.ErrorContains(t, err, "a connection is nil")

		go func() {
			defer close(opening)
			_, err := s.try(2, anyMatch)
			assert.ErrorIs(t, err, peer.ErrFull)
		}()
		r, err := s.host.CreateFor(t.Context(), "match", nil, party...)
		require.NoError(t, err)
		s.refused(2, anyMatch, peer.ErrFull)
		s.join(0, anyMatch)
		s.join(1, anyMatch)
		assert.Equal(t, []*room.Room{r}, s.host.Rooms(anyMatch))
	})
}

func TestAClientThatWaitsAtTheDoorOfARoomThatClosesGetsAnother(t *testing.T) {
	play(t, setup{clients: 2}, func(t *testing.T, s *scene) {
		s.define(room.Kind{MaxClients: 1, Rate: 1}, nil)
		first := s.create(nil)
		// The seat is free at once, but the game hears of that only in its next tick.
		require.NoError(t, s.join(0, anyMatch).Close())
		s.Run(5 * delay)
		time.AfterFunc(5*delay, first.Close)
		assert.NotEqual(t, first.ID(), s.join(1, newMatch).roomID())
	})
}
