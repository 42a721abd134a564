package game

import (
	"errors"
	"fmt"
	"time"

	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// linger is how long a player whose connection is lost, as by a reload, keeps its seat and its score.
const linger = 20 * time.Second

// A Match is one machine's copy of a game on one map.
type Match struct {
	World  *replica.World
	Motion *motion.Motion
	Map    *Map
	Board  *Scoreboard

	rpc    *rpc3.RPC
	crates map[Vec]*Crate
	// fired, which only the server sets, hears of each shot.
	fired func(shooter *Player)
}

// A side is replica.NewServer or replica.NewClient.
type side func(*rpc3.RPC, replica.Config) (*replica.World, error)

// newMatch returns a match that has no map yet.
func newMatch(rpc *rpc3.RPC, newWorld side) (*Match, error) {
	world, err := newWorld(rpc, replica.Config{CellSize: Sight, Linger: linger})
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		replica.Register[Player](world, "Player",
			replica.ClientCall("Tell", (*Player).Tell),
			replica.Multicast("Explode", (*Player).Explode, replica.Unreliable())),
		replica.Register[Gun](world, "Gun"),
		replica.Register[Shield](world, "Shield"),
		replica.Register[Crate](world, "Crate"),
		replica.Register[Medkit](world, "Medkit"),
		replica.Register[Scoreboard](world, "Scoreboard"),
	)
	if err != nil {
		return nil, err
	}

	m := &Match{World: world, Board: &Scoreboard{Rows: map[uint64]Score{}}, rpc: rpc, crates: map[Vec]*Crate{}}
	if m.Motion, err = motion.New(world, motion.Config{Rate: Rate}); err != nil {
		return nil, err
	}
	return m, errors.Join(
		motion.Smooth[Player](m.Motion),
		motion.Predict(m.Motion, m.move),
		motion.Validate(m.Motion, fair),
	)
}

// load builds the map's nodes. Every machine does that for itself, so only what
// happens to them later is sent. Walls never change, and need no nodes.
func (m *Match) load(name string) error {
	if m.Map = findMap(name); m.Map == nil {
		return fmt.Errorf("there is no map %q", name)
	}
	return m.World.Load(func() error {
		_, err := m.World.Spawn(m.Board)
		for at := range m.Map.cells(crateTile) {
			m.crates[at] = &Crate{Pos: at, HP: CrateHP}
			err = errors.Join(err, m.spawnAt(m.crates[at], at))
		}
		for at := range m.Map.cells(medkitTile) {
			err = errors.Join(err, m.spawnAt(&Medkit{Pos: at}, at))
		}
		return err
	})
}

// spawnAt puts an object on the grid, so that it is sent only to those who are near.
func (m *Match) spawnAt(obj netid.Networked, at Vec) error {
	_, err := m.World.Spawn(obj, replica.At(at.X, at.Y))
	return err
}

// Me returns the player that this client steers, or nil if that has not arrived.
func (m *Match) Me() *Player {
	for p := range replica.All[Player](m.World) {
		if replica.NodeOf(p).Role() == replica.AutonomousProxy {
			return p
		}
	}
	return nil
}

// steer is a client's part of a step. Its player moves at once, and later on the server.
func (m *Match) steer(in Input) error {
	if me := m.Me(); me != nil {
		if me.HP == 0 {
			in = Input{}
		}
		if err := motion.Steer(m.Motion, me, in); err != nil {
			return err
		}
	}
	return m.Motion.Step()
}

// crateAt returns the crate that stands on a point, or nil.
func (m *Match) crateAt(at Vec) *Crate {
	if crate := m.crates[at.Cell()]; crate != nil && !replica.NodeOf(crate).Despawned() {
		return crate
	}
	return nil
}

func (m *Match) blocked(at Vec) bool { return m.Map.Wall(at) || m.crateAt(at) != nil }
