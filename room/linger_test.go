package room_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

// A lingering is a room of one seat, whose world keeps its players' places.
type lingering struct {
	*scene
	room  *room.Room
	world *replica.World
}

func playLingering(t *testing.T, test func(*testing.T, *lingering)) {
	play(t, setup{}, func(t *testing.T, s *scene) {
		l := &lingering{scene: s}
		require.NoError(t, s.host.Define("match", room.Kind{MaxClients: 1, Open: func(r *room.Room) (tick func() error, err error) {
			l.world, err = replica.NewServer(r.RPC(), replica.Config{Linger: time.Minute})
			return l.world.Tick, err
		}}))
		l.room = s.create(nil)
		test(t, l)
	})
}

// newGame returns a client's RPC, which has a world.
func (l *lingering) newGame() *rpc3.RPC {
	game := rpc3.New(rpc3.Config{Polled: true})
	_, err := replica.NewClient(game, replica.Config{})
	require.NoError(l.t, err)
	return game
}

// enter joins the room, and returns the player that the game has become in its world.
func (l *lingering) enter(via *peer.Conn, game *rpc3.RPC) *replica.Client {
	l.t.Helper()
	_, err := room.Join(l.t.Context(), via, game, anyMatch)
	require.NoError(l.t, err)
	for range 20 {
		game.Poll()
		l.Run(delay)
	}
	players := l.players()
	require.Len(l.t, players, 1)
	return players[0]
}

func (l *lingering) players() (players []*replica.Client) {
	require.NoError(l.t, l.room.Do(l.t.Context(), func() { players = slices.Collect(l.world.Clients()) }))
	return players
}

// dial returns the connection of a new machine.
func (l *lingering) dial(credentials string) *peer.Conn {
	client := l.addClient(credentials)
	return l.Clients[client].Conn
}

// outage lasts until the connections so far have timed out.
func (l *lingering) outage() {
	l.Network.Partition(l.Server.Host(), netsim.Any)
	l.Run(15 * time.Second)
	l.Network.Heal(l.Server.Host(), netsim.Any)
}

func TestARestartedPlayerComesBackToAFullRoom(t *testing.T) {
	playLingering(t, func(t *testing.T, l *lingering) {
		ann := l.enter(l.dial("ann"), l.newGame())
		l.outage()
		l.refused(l.addClient("bob"), anyMatch, peer.ErrFull)
		assert.Same(t, ann, l.enter(l.dial("ann"), l.newGame()))

		l.outage()
		l.Run(time.Minute)
		assert.Zero(t, l.room.Info().Clients)
	})
}

func TestGuestsWithANilPointerForIdentityAreStrangers(t *testing.T) {
	playLingering(t, func(_ *testing.T, l *lingering) {
		l.enter(l.dial(guest), l.newGame())
		l.refused(l.addClient(guest), anyMatch, peer.ErrFull)
	})
}

// A client has the room's token and lacks the world's if its welcome was lost, or if it hides that.
func TestOneSeatIsOnePlayer(t *testing.T) {
	playLingering(t, func(t *testing.T, l *lingering) {
		via, first := l.dial(""), l.newGame()
		player := l.enter(via, first)
		for range 3 {
			game := l.newGame()
			rpchook.Of(game).Rooms().Secret.Store(rpchook.Of(first).Rooms().Secret.Load())
			require.Same(t, player, l.enter(via, game))
		}
	})
}

func TestAReturnThatIsGivenUpKeepsTheSeat(t *testing.T) {
	playLingering(t, func(t *testing.T, l *lingering) {
		ann := l.enter(l.dial("ann"), l.newGame())
		l.outage()
		via := l.dial("ann")
		ctx, cancel := context.WithTimeout(t.Context(), delay*3/2)
		defer cancel()
		_, err := room.Join(ctx, via, l.newGame(), anyMatch)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		l.Run(time.Second)

		l.refused(l.addClient("bob"), anyMatch, peer.ErrFull)
		assert.Same(t, ann, l.enter(via, l.newGame()))
	})
}

func TestAPlayerWhoIsThrownOutHoldsNoSeat(t *testing.T) {
	playLingering(t, func(t *testing.T, l *lingering) {
		l.enter(l.dial("ann"), l.newGame())
		l.room.RPC().Conns()[0].Abort(errors.New("cheating"))
		assert.Zero(t, l.room.Info().Clients, "until the next tick, she could pass a lock")
	})
}

func TestTheTokenGoesByTheHostsKeyAndNotItsAddress(t *testing.T) {
	playLingering(t, func(t *testing.T, l *lingering) {
		game := l.newGame()
		player := l.enter(l.dial(""), game)
		l.outage()
		host := l.Server.Host()
		via, err := l.Clients[0].Peer.Dial(t.Context(), strings.Replace(l.Server.Peer.DialAddr(), host, "[::ffff:"+host+"]", 1))
		require.NoError(t, err)
		assert.Same(t, player, l.enter(via, game))
	})
}

func TestPlayersLeaveTheWorldOfARoomThatCloses(t *testing.T) {
	for name, away := range map[string]bool{"connected": false, "away": true} {
		t.Run(name, func(t *testing.T) {
			playLingering(t, func(t *testing.T, l *lingering) {
				ann := l.enter(l.dial("ann"), l.newGame())
				if away {
					l.outage()
				}
				var left []*replica.Client
				require.NoError(t, l.room.Do(t.Context(), func() {
					assert.Equal(t, away, ann.Away())
					l.world.OnLeave(func(c *replica.Client, _ error) { left = append(left, c) })
				}))
				l.room.Close()
				<-l.room.Context().Done()
				assert.Equal(t, []*replica.Client{ann}, left)
			})
		})
	}
}

func TestEvictingAPlayerWhoIsAwayFreesTheSeat(t *testing.T) {
	playLingering(t, func(t *testing.T, l *lingering) {
		ann := l.enter(l.dial("ann"), l.newGame())
		l.outage()
		require.NoError(t, l.room.Do(t.Context(), ann.Evict))
		assert.NotSame(t, ann, l.enter(l.dial("bob"), l.newGame()))
	})
}
