package room_test

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func TestTicksAreSteadyAndNeverCatchUp(t *testing.T) {
	play(t, setup{}, func(t *testing.T, s *scene) {
		var began []int64
		start := time.Now()
		require.NoError(t, s.host.Define("match", room.Kind{Rate: 10, Open: func(r *room.Room) (func() error, error) {
			return func() error {
				began = append(began, time.Since(start).Milliseconds())
				time.Sleep(30 * time.Millisecond)
				switch len(began) {
				case 3:
					time.Sleep(time.Second)
				case 6:
					r.Close()
				}
				return nil
			}, nil
		}}))
		r := s.create(nil)
		assert.ErrorIs(t, s.ended(r.Context()), room.ErrClosed)
		assert.Equal(t, []int64{100, 200, 300, 1330, 1430, 1530}, began)
		assert.Equal(t, room.Stats{Ticks: 6, Overruns: 1}, r.Stats())
	})
}

func TestOtherGoroutinesRunFunctionsOnTheRooms(t *testing.T) {
	play(t, setup{}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, nil)
		r := s.create(nil)
		var ran []int
		require.NoError(t, r.Post(func() { time.Sleep(time.Second); ran = append(ran, 1) }))
		soon, cancel := context.WithTimeout(t.Context(), delay)
		defer cancel()
		assert.ErrorIs(t, r.Do(soon, func() { ran = append(ran, 2) }), context.DeadlineExceeded)
		require.NoError(t, r.Do(t.Context(), func() { ran = append(ran, 3) }))
		assert.Equal(t, []int{1, 3}, ran)

		assert.ErrorIs(t, r.Do(t.Context(), func() { panic("oh") }), room.ErrFailed)
		assert.ErrorIs(t, r.Post(func() {}), room.ErrClosed)
	})
}

func TestCreateReturnsOpensError(t *testing.T) {
	play(t, setup{}, func(t *testing.T, s *scene) {
		errNoMap := errors.New("no map")
		require.NoError(t, s.host.Define("match", room.Kind{Open: func(*room.Room) (func() error, error) { return nil, errNoMap }}))
		_, err := s.host.Create(t.Context(), "match", nil)
		assert.ErrorIs(t, err, errNoMap)
		assert.ErrorIs(t, err, room.ErrFailed)
	})
}

func TestARoomClosesSomeTimeAfterItEmpties(t *testing.T) {
	play(t, setup{clients: 1}, func(t *testing.T, s *scene) {
		s.define(room.Kind{EmptyTimeout: 5 * time.Second}, nil)
		r := s.create(nil)
		s.Run(4 * time.Second)
		p := s.join(0, anyMatch)
		s.Run(10 * time.Second)
		require.NoError(t, p.Close())
		left := time.Now()
		<-r.Context().Done()
		assert.InDelta(t, 5, time.Since(left).Seconds(), 0.05)
		assert.Nil(t, s.host.Room(r.ID()))
	})
}

func TestAJoinThatIsGivenUpLeavesNoSeatTaken(t *testing.T) {
	play(t, setup{clients: 1, link: lossy}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, nil)
		r := s.create(nil)
		for range 30 {
			ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
			_, err := room.Join(ctx, s.Clients[0].Conn, rpc3.New(rpc3.Config{}), anyMatch)
			cancel()
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}
		s.Run(5 * time.Second)
		assert.Zero(t, r.Info().Clients)
		s.join(0, anyMatch)
	})
}

func TestClosingTheOuterConnectionDeliversWhatRoomsHaveQueued(t *testing.T) {
	play(t, setup{clients: 1, link: lossy}, func(t *testing.T, s *scene) {
		got, left := make(chan int, 1), make(chan error, 1)
		s.define(room.Kind{}, func(r *room.Room) {
			r.RPC().MustRegister("Save", func(b []byte) { got <- len(b) })
			r.RPC().OnDisconnect(func(_ *peer.Conn, cause error) { left <- cause })
		})
		p := s.join(0, newMatch)
		require.NoError(t, p.to().Call("Save", make([]byte, 50_000)))
		require.NoError(t, s.Clients[0].Conn.CloseWithReason("bedtime"))
		assert.ErrorIs(t, context.Cause(p.Context()), peer.ErrClosed)
		assert.ErrorContains(t, <-left, "bedtime")
		require.Len(t, got, 1)
		assert.Equal(t, 50_000, <-got)
		s.refused(0, anyMatch, peer.ErrClosed)
	})
}

func TestABanEndsTheConnectionsToRoomsToo(t *testing.T) {
	play(t, setup{clients: 1}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, nil)
		r := s.create(nil)
		p := s.join(0, anyMatch)
		require.NoError(t, s.Server.Peer.Ban(netip.MustParsePrefix(s.Clients[0].Host()+"/32"), 0))
		assert.Zero(t, r.Info().Clients)
		assert.ErrorIs(t, s.ended(p.Context()), peer.ErrBanned)
	})
}

func TestARoomsQueuesCountTowardMaxBuffered(t *testing.T) {
	play(t, setup{clients: 1, peer: peer.Config{MaxBuffered: 100 << 10}}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, nil)
		r := s.create(nil)
		p := s.join(0, anyMatch)
		for range 300 {
			_ = r.RPC().All().Call("Take", make([]byte, 1000))
		}
		assert.ErrorIs(t, s.ended(p.Context()), peer.ErrOverLimit)
		s.stillConnected(0)
	})
}

func TestClosingTheHostLeavesItsClientsConnected(t *testing.T) {
	play(t, setup{clients: 1}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, nil)
		calm, stuck := s.create(nil), s.create(nil)
		players := []player{s.join(0, byID(calm)), s.join(0, byID(stuck))}
		require.NoError(t, stuck.Post(func() { <-t.Context().Done() }))
		s.Run(delay)
		require.NoError(t, s.host.Close())
		for _, p := range players {
			assert.ErrorContains(t, s.ended(p.Context()), "the room has closed")
		}
		assert.Contains(t, s.refused(0, newMatch, peer.ErrNotAccepting), "no rooms")
		s.stillConnected(0)
	})
}

func TestClosingTheHostWaitsForARoomThatIsClosingAlready(t *testing.T) {
	play(t, setup{clients: 1}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, nil)
		r := s.create(nil)
		s.join(0, byID(r))
		var saved atomic.Bool
		r.RPC().OnDisconnect(func(*peer.Conn, error) {
			time.Sleep(time.Second)
			saved.Store(true)
		})
		s.Run(time.Second)
		r.Close()
		require.NoError(t, s.host.Close())
		assert.True(t, saved.Load())
		assert.ErrorIs(t, context.Cause(r.Context()), room.ErrClosed)
	})
}

func TestShutdownTakesNoJoinsAndLetsMatchesEnd(t *testing.T) {
	for name, matchEnds := range map[string]bool{"in time": true, "too late": false} {
		t.Run(name, func(t *testing.T) {
			play(t, setup{clients: 2}, func(t *testing.T, s *scene) {
				s.define(room.Kind{}, nil)
				r := s.create(nil)
				p := s.join(0, anyMatch)
				assert.False(t, r.Draining())
				ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
				defer cancel()
				done := make(chan error, 1)
				go func() { done <- s.Server.Peer.Shutdown(ctx) }()
				s.Run(30 * time.Second)
				assert.True(t, r.Draining())
				assert.Contains(t, s.refused(1, newMatch, peer.ErrNotAccepting), "shutting down")
				assert.Equal(t, r.ID(), invoke[string](t, p.to(), "ID"))
				s.stillConnected(1)
				require.Empty(t, done)
				if matchEnds {
					r.Close()
					assert.NoError(t, <-done)
				} else {
					assert.ErrorIs(t, <-done, context.DeadlineExceeded)
				}
				assert.ErrorIs(t, s.ended(p.Context()), peer.ErrClosedByRemote)
			})
		})
	}
}

type Flag struct {
	netid.Object
	Map  string `rep:""`
	Wave int    `rep:""`
}

func TestEachRoomReplicatesItsOwnWorld(t *testing.T) {
	play(t, setup{clients: 1, link: lossy}, func(t *testing.T, s *scene) {
		require.NoError(t, s.host.Define("match", room.Kind{Open: func(r *room.Room) (func() error, error) {
			world, err := replica.NewServer(r.RPC(), replica.Config{})
			require.NoError(t, err)
			require.NoError(t, replica.Register[Flag](world, "Flag"))
			flag := &Flag{Map: r.Info().Labels["map"]}
			_, err = world.Spawn(flag)
			return func() error {
				flag.Wave++
				return world.Tick()
			}, err
		}}))
		for _, name := range []string{"dunes", "ice"} {
			game := rpc3.New(rpc3.Config{Polled: true})
			world, err := replica.NewClient(game, replica.Config{})
			require.NoError(t, err)
			require.NoError(t, replica.Register[Flag](world, "Flag"))
			_, err = room.Join(t.Context(), s.Clients[0].Conn, game, room.Query{Kind: "match", Labels: labels{"map": name}, Create: true})
			require.NoError(t, err)
			var flags []*Flag
			s.Await(func() bool {
				game.Poll()
				require.NoError(t, world.Tick())
				flags = slices.Collect(replica.All[Flag](world))
				return len(flags) > 0 && flags[0].Wave > 60
			})
			require.Len(t, flags, 1)
			assert.Equal(t, name, flags[0].Map)
		}
	})
}

func TestAClientCannotHideItsQueuesFromMaxBufferedInManyRooms(t *testing.T) {
	play(t, setup{clients: 2, peer: peer.Config{MaxBuffered: 8 << 20}}, func(t *testing.T, s *scene) {
		s.define(room.Kind{}, nil)
		r := s.create(nil)
		for range 12 {
			s.join(0, anyMatch)
		}
		s.Network.Partition(s.Server.Host(), netsim.Any)
		require.NoError(t, s.Server.RPC.To(s.Clients[1].ServerConn).Call("Take", make([]byte, 2<<20)))
		inside := r.RPC().Conns()
		for _, conn := range inside {
			_ = r.RPC().To(conn).Call("Take", make([]byte, 1<<20)) // it may be the one that is closed
		}
		assert.NoError(t, s.Clients[1].ServerConn.Context().Err())
		assert.True(t, slices.ContainsFunc(inside, func(c *peer.Conn) bool { return errors.Is(context.Cause(c.Context()), peer.ErrOverLimit) }))
	})
}
