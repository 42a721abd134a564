package main

import (
	"context"
	"errors"
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// A Player is the head of a node, whose items are its gun and its shield.
type Player struct {
	netid.Object
	Name string `rep:"initial"`
	Pos  vec    `rep:""`
	HP   int    `rep:"notify=OnHP"`

	gun    Gun
	shield Shield

	// Fields with no tag stay where they are written. On the server:
	heading vec
	wait    int // ticks until the next step, or the next life
	// On clients:
	hurtAt, explodedAt time.Time
	message            string
}

// A Gun holds ammunition, which only its owner is told of.
type Gun struct {
	netid.Object
	Ammo int `rep:"owner"`

	aim          vec
	wait, reload int // ticks until the next shot, and the next round
}

// A Shield stops one shot.
type Shield struct {
	netid.Object
	Up bool `rep:""`
}

// A Shot is a projectile.
type Shot struct {
	netid.Object
	Pos vec `rep:""`

	heading vec
	age     int
	shooter *Player
}

// A Crate is a part of the map that can be shot away.
type Crate struct {
	netid.Object
	Pos vec `rep:"initial"`
	HP  int `rep:""`
}

// A Medkit heals whoever walks over it and raises their shield. It comes back after a while.
type Medkit struct {
	netid.Object
	Pos   vec  `rep:"initial"`
	Taken bool `rep:""`

	wait int
}

// The Scoreboard is not on the grid, so everyone has it. Only the rows that change are sent.
type Scoreboard struct {
	netid.Object
	Rows map[uint64]score `rep:""` // by client ID
	News string           `rep:""`
}

type score struct {
	Name          string
	Kills, Deaths int
}

// Steer and Fire run on the server. They only note a wish, for the rules to
// grant, so a client gains nothing by calling faster.

func (p *Player) Steer(heading vec) { p.heading = heading }
func (g *Gun) Fire(aim vec)         { g.aim = aim }

// Tell runs on the owner's client.
func (p *Player) Tell(message string) { p.message = message }

// Explode runs on the server, and on every client that can see the player.
func (p *Player) Explode() { p.explodedAt = time.Now() }

// OnHP runs on clients when HP has changed.
func (p *Player) OnHP(old int) {
	if p.HP < old {
		p.hurtAt = time.Now()
	}
}

// NodeItems tells a client where to keep the node's items.
func (p *Player) NodeItems(*replica.Node) []netid.Networked {
	return []netid.Networked{&p.gun, &p.shield}
}

// A game is one machine's copy of the arena.
type game struct {
	rpc   *rpc3.RPC
	world *replica.World
	board *Scoreboard
}

// newGame is the same on every machine, but for newWorld: replica.NewServer or replica.NewClient.
func newGame(rpc *rpc3.RPC, newWorld func(*rpc3.RPC, replica.Config) (*replica.World, error)) (*game, error) {
	world, err := newWorld(rpc, replica.Config{CellSize: sight})
	if err != nil {
		return nil, err
	}
	err = errors.Join(
		replica.Register[Player](world, "Player",
			// A client that fails a validator is disconnected.
			replica.ServerCall("Steer", (*Player).Steer, replica.Validate(func(_ *Player, v vec) bool { return v.isStep() })),
			replica.ClientCall("Tell", (*Player).Tell),
			replica.Multicast("Explode", (*Player).Explode, replica.Unreliable())),
		replica.Register[Gun](world, "Gun",
			replica.ServerCall("Fire", (*Gun).Fire, replica.Validate(func(_ *Gun, v vec) bool { return v.isStep() }))),
		replica.Register[Shield](world, "Shield"),
		replica.Register[Shot](world, "Shot"),
		replica.Register[Crate](world, "Crate"),
		replica.Register[Medkit](world, "Medkit"),
		replica.Register[Scoreboard](world, "Scoreboard"),
	)
	if err != nil {
		return nil, err
	}
	g := &game{rpc: rpc, world: world, board: &Scoreboard{Rows: map[uint64]score{}}}
	return g, world.Load(g.load)
}

const tick = time.Second / 40

// loop is the game loop of every machine. It runs until ctx ends or a frame fails.
func (g *game) loop(ctx context.Context, frame func() error) error {
	for ticks := time.Tick(tick); ctx.Err() == nil; <-ticks {
		g.rpc.Poll()
		if err := errors.Join(frame(), g.world.Tick()); err != nil {
			return err
		}
	}
	return nil
}
