package game

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

var (
	anyMatch          = room.Query{Kind: matchKind, Create: true}
	down, left, right = Vec{Y: 1}, Vec{X: -1}, Vec{X: 1}
)

// An arena is the server on a slow and lossy simulated network.
type arena struct {
	*farcalltest.Rooms
	t *testing.T
}

func newArena(t *testing.T, killsToWin int) arena {
	cfg := Config{KillsToWin: killsToWin}
	link := netsim.Link{Delay: 50 * time.Millisecond, Jitter: 10 * time.Millisecond, Loss: 0.05}
	rooms := farcalltest.NewRooms(t, 0, farcalltest.Config{Link: link}, func(rpc *rpc3.RPC) (*room.Host, error) {
		return NewHost(t.Context(), rpc, cfg)
	})
	rooms.Step = time.Second / Rate
	return arena{rooms, t}
}

// A person is a client in a match, whose keys the test holds.
type person struct {
	*Match
	guest *farcalltest.Guest
	name  string
	input Input
}

func (p *person) newWorld(rpc *rpc3.RPC) (_ *replica.World, err error) {
	if p.Match, err = newMatch(rpc, replica.NewClient); err != nil {
		return nil, err
	}
	return p.World, nil
}

// enter connects a person, who joins any match.
func (a arena) enter(name string) *person {
	p := &person{name: name}
	a.play(p, a.Join(a.Cluster.AddClient(farcalltest.MachineConfig{}), anyMatch, p.newWorld))
	return p
}

// play loads the map of the room that a person has joined, and asks for a player.
func (a arena) play(p *person, guest *farcalltest.Guest) {
	p.guest = guest
	require.NoError(a.t, p.load(guest.Room.Info().Labels[mapLabel]))
	require.NoError(a.t, guest.RPC.Call("Enter", p.name))
	guest.Simulate = func() { require.NoError(a.t, p.steer(p.input)) }
	a.Await(func() bool { return p.Me() != nil })
}

// enterAt is like enter, and puts the player on a point.
func (a arena) enterAt(name string, at Vec) *person {
	p := a.enter(name)
	a.onServer(p, func(player *Player) { player.Pos = at })
	a.Run(time.Second)
	return p
}

// onServer calls fn with the server's copy of a person's player.
func (a arena) onServer(p *person, fn func(*Player)) {
	a.Do(p.guest.Room, func(world *replica.World) { fn(named(world, p.name)) })
}

// fire shoots so many times, and lets each shot have its effect.
func (a arena) fire(p *person, aim Vec, shots int) {
	for range shots {
		p.input.Fire = aim
		a.Run(a.Step)
		p.input.Fire = Vec{}
		a.Run(time.Second / 2)
	}
}

// rest lets go of the keys, and checks that all clients agree with their rooms.
// It stops the inputs too, since Settle waits until nothing is on its way.
func (a arena) rest(people ...*person) {
	for _, p := range people {
		p.input = Input{}
	}
	a.Run(MaxAmmo * reloadSteps * a.Step)
	for _, p := range people {
		steer := p.guest.Simulate
		defer func() { p.guest.Simulate = steer }()
		p.guest.Simulate = func() { require.NoError(a.t, p.Motion.Step()) }
	}
	a.Settle()
}

func named(world *replica.World, name string) *Player {
	for p := range replica.All[Player](world) {
		if p.Name == name {
			return p
		}
	}
	return nil
}
