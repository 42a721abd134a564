package room_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func TestARoomIsFoundByIDOrByKindAndLabels(t *testing.T) {
	play(t, setup{clients: 1}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, nil)
		s.refused(0, anyMatch, room.ErrNotFound)
		dunes, ice := s.create(labels{"map": "dunes", "mode": "ctf"}), s.create(labels{"map": "ice"})

		assert.Equal(t, dunes.ID(), s.join(0, anyMatch).roomID(), "the oldest")
		assert.Equal(t, ice.ID(), s.join(0, byID(ice)).roomID())
		assert.Equal(t, ice.ID(), s.join(0, room.Query{Kind: "match", Labels: labels{"map": "ice"}}).roomID())
		assert.Equal(t, ice.ID(), s.join(0, newMatch).roomID(), "the fullest")

		s.refused(0, room.Query{Kind: "match", Labels: labels{"map": "ice", "mode": ""}}, room.ErrNotFound)
		s.refused(0, room.Query{ID: ice.ID(), Labels: labels{"map": "dunes"}}, room.ErrNotFound)
		s.refused(0, room.Query{ID: "gone", Kind: "match", Create: true}, room.ErrNotFound)
		s.refused(0, room.Query{ID: strings.Repeat("x", 2000)}, room.ErrNotFound)
		assert.Contains(t, s.refused(0, room.Query{Kind: "race", Create: true}, room.ErrNotFound), "race")
		_, err := s.try(0, room.Query{})
		assert.ErrorContains(t, err, "needs an ID or a Kind")

		conn, err := room.Create(t.Context(), s.Clients[0].Conn, rpc3.New(rpc3.Config{}), "match", labels{"map": "ice"})
		require.NoError(t, err)
		info, ok := room.Of(conn)
		require.True(t, ok)
		assert.Equal(t, []room.Info{ice.Info(), info}, s.list(room.Query{Labels: labels{"map": "ice"}}))
		assert.Equal(t, []*room.Room{dunes, ice, s.host.Room(info.ID)}, s.host.Rooms(room.Query{}))
		_, ok = room.Of(s.Clients[0].Conn)
		assert.False(t, ok)
	})
}

func TestLabelsLocksAndPrivacy(t *testing.T) {
	play(t, setup{clients: 1}, func(t *testing.T, s *scene) {
		s.define(room.Kind{MaxClients: 8}, nil)
		given := labels{"phase": "warm-up"}
		r := s.create(given)
		given["phase"], r.Info().Labels["phase"] = "changed", "changed"
		s.join(0, room.Query{Kind: "match", Labels: labels{"phase": "warm-up"}})

		require.NoError(t, r.SetLabels(labels{"phase": "playing"}))
		s.refused(0, room.Query{Kind: "match", Labels: labels{"phase": "warm-up"}}, room.ErrNotFound)
		r.SetLocked(true)
		s.refused(0, anyMatch, room.ErrNotFound)
		assert.Contains(t, s.refused(0, byID(r), peer.ErrNotAccepting), "locked")
		want := room.Info{ID: r.ID(), Kind: "match", Labels: labels{"phase": "playing"}, Clients: 1, MaxClients: 8, Locked: true}
		assert.Equal(t, []room.Info{want}, s.list(anyMatch))

		r.SetLocked(false)
		r.SetPrivate(true)
		assert.Empty(t, s.list(room.Query{}))
		assert.Empty(t, s.list(byID(r)))
		s.refused(0, anyMatch, room.ErrNotFound)
		s.join(0, byID(r))
		r.SetPrivate(false)
		s.join(0, anyMatch)
	})
}

func TestARoomThatOpensPrivateTakesOnlyItsCreator(t *testing.T) {
	play(t, setup{clients: 4}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, func(r *room.Room) {
			time.Sleep(time.Second)
			r.SetPrivate(true)
		})
		_, errs := s.race(newMatch)
		require.Empty(t, errs)
		assert.Len(t, s.host.Rooms(anyMatch), 4)
	})
}

func TestARoomRefusesAClientWithAReason(t *testing.T) {
	play(t, setup{clients: 3}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, func(r *room.Room) {
			r.SetAdmit(func(via *peer.Conn) error {
				err, _ := via.Value().(error)
				return err
			})
		})
		s.Clients[0].ServerConn.SetValue(errors.New("level 10 and up"))
		s.Clients[1].ServerConn.SetValue(fmt.Errorf("%w for a day", peer.ErrBanned))
		assert.Contains(t, s.refused(0, newMatch, room.ErrRefused), "level 10 and up")
		assert.Empty(t, s.list(anyMatch), "the room that was made for it")
		r := s.host.Room(s.join(2, newMatch).roomID())
		assert.Contains(t, s.refused(1, newMatch, peer.ErrBanned), "for a day")
		assert.Equal(t, 1, r.Info().Clients)
		s.stillConnected(1)
	})
}

func TestEachLimitHasAClearError(t *testing.T) {
	play(t, setup{clients: 3, host: room.Config{MaxRooms: 3, MaxListed: 2, MaxLabelSize: 10, JoinRate: 2}}, func(t *testing.T, s *scene) {
		s.define(room.Kind{MaxClients: 1}, nil)
		r, large := s.create(nil), labels{"key": "sixsix"}
		assert.ErrorContains(t, r.SetLabels(large), "take 11 bytes, and the limit is 10")
		_, err := s.host.Create(t.Context(), "match", large)
		assert.ErrorIs(t, err, peer.ErrOverLimit)
		s.refused(1, room.Query{Kind: "match", Labels: large}, peer.ErrOverLimit)
		s.refused(1, room.Query{Kind: "match", Labels: labels{"key": strings.Repeat("x", 5000)}}, peer.ErrOverLimit)

		for range 3 {
			s.join(0, newMatch)
		}
		assert.Len(t, s.list(anyMatch), 2)
		assert.Contains(t, s.refused(1, newMatch, peer.ErrFull), "limit of 3 rooms")
		_, err = s.host.Create(t.Context(), "match", nil)
		assert.ErrorIs(t, err, peer.ErrFull)

		for range 6 {
			s.refused(2, anyMatch, peer.ErrFull)
		}
		assert.Contains(t, s.refused(2, anyMatch, peer.ErrOverLimit), "more than 2 joins")
		s.Run(time.Second)
		r.Close()
		s.join(2, newMatch)
	})
}

func TestClientsCannotCreateAServerOnlyKind(t *testing.T) {
	play(t, setup{clients: 1}, func(t *testing.T, s *scene) {
		s.define(room.Kind{ServerOnly: true, MaxClients: 1}, nil)
		assert.Contains(t, s.refused(0, newMatch, room.ErrNotFound), "only the server")
		s.create(nil)
		s.join(0, newMatch)
		s.refused(0, newMatch, peer.ErrFull)
	})
}

func TestALongListArrivesWholeThroughASmallQueue(t *testing.T) {
	play(t, setup{clients: 1, link: lossy, peer: peer.Config{SendQueue: 8 << 10}}, func(t *testing.T, s *scene) {
		s.define(room.Kind{Rate: 1}, nil)
		var want []room.Info
		for i := range 200 {
			want = append(want, s.create(labels{"n": strconv.Itoa(i), "text": strings.Repeat("x", 200)}).Info())
		}
		assert.Equal(t, want, s.list(room.Query{}))
	})
}

func TestBadSettingsNameTheirCause(t *testing.T) {
	rpc := rpc3.New(rpc3.Config{})
	_, err := room.NewHost(nil, room.Config{})
	assert.ErrorContains(t, err, "nil")
	for want, cfg := range map[string]room.Config{
		"MaxRooms is -1": {MaxRooms: -1}, "at most 768": {MaxLabelSize: 769}, "ReserveTimeout is 15ns": {ReserveTimeout: 15},
	} {
		_, err := room.NewHost(rpc, cfg)
		assert.ErrorContains(t, err, want)
	}
	host, err := room.NewHost(rpc, room.Config{})
	require.NoError(t, err)
	_, err = room.NewHost(rpc, room.Config{})
	assert.ErrorContains(t, err, "has a host already")

	open := func(*room.Room) (func() error, error) { return nil, nil }
	require.NoError(t, host.Define("match", room.Kind{Open: open}))
	for want, kind := range map[string]room.Kind{
		"Open is nil": {}, "Rate is -1": {Open: open, Rate: -1}, "defined already": {Open: open},
		"EmptyTimeout is 30ns": {Open: open, EmptyTimeout: 30}, "has its own": {Open: open, RPC: &rpc3.Config{Objects: netid.NewManager()}},
	} {
		assert.ErrorContains(t, host.Define("match", kind), want)
	}
	assert.ErrorContains(t, host.Define("", room.Kind{Open: open}), "1 to 64")

	require.NoError(t, host.Close())
	_, err = host.Create(t.Context(), "match", nil)
	assert.ErrorIs(t, err, room.ErrClosed)
	_, err = room.NewHost(rpc, room.Config{})
	assert.NoError(t, err)
}
