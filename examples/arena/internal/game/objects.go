// Package game is the arena, without a screen or a keyboard. Read it in this order:
//
//   - objects.go has all that a match replicates.
//   - match.go sets a match up, in the same way on every machine.
//   - move.go is what an input does. The server runs it, and so does the player's own client.
//   - referee.go is what only the server decides: damage, scores and the next map.
//   - server.go and lobby.go put a lobby and many matches behind one port.
//   - client.go goes from room to room, for a person or a bot.
package game

import (
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

// A Player is the head of a node, whose items are its gun and its shield.
// Others see its smooth fields a moment late, and without jumps.
type Player struct {
	netid.Object
	Name string `rep:"initial"`
	Pos  Vec    `rep:"quant=0.01" smooth:"linear"`
	// Beam is the way to where a shot has just ended, or zero.
	Beam Vec `rep:"quant=0.01" smooth:"step"`
	HP   int `rep:"notify=OnHP" smooth:"step"`

	Gun    Gun
	Shield Shield

	// Fields with no tag stay where they are written. On clients:
	HurtAt, ExplodedAt time.Time
	Message            string
	// On the server:
	respawn timer
}

// A Gun holds ammunition, which only its owner is told of. The timers are
// replicated because the owner predicts them.
type Gun struct {
	netid.Object
	Ammo     int   `rep:"owner"`
	Cooldown timer `rep:"owner"`
	Reload   timer `rep:"owner"`
}

// A Shield stops one shot.
type Shield struct {
	netid.Object
	Up bool `rep:""`
}

// A Crate is a part of the map that can be shot away.
type Crate struct {
	netid.Object
	Pos Vec `rep:"initial"`
	HP  int `rep:""`
}

// A Medkit heals whoever walks over it and raises their shield. It comes back after a while.
type Medkit struct {
	netid.Object
	Pos   Vec  `rep:"initial"`
	Taken bool `rep:""`

	restock timer
}

// The Scoreboard is not on the grid, so everyone in the match has it. Only the rows that change are sent.
type Scoreboard struct {
	netid.Object
	Rows   map[uint64]Score `rep:""` // by client ID
	News   string           `rep:""`
	Winner string           `rep:""` // empty until the match is over
}

// A Score is one player's row.
type Score struct {
	Name          string
	Kills, Deaths int
}

// Tell runs on the owner's client.
func (p *Player) Tell(message string) { p.Message = message }

// Explode runs on the server, and on every client that can see the player.
func (p *Player) Explode() { p.ExplodedAt = time.Now() }

// OnHP runs on clients when HP has changed.
func (p *Player) OnHP(old int) {
	if p.HP < old {
		p.HurtAt = time.Now()
	}
}

// NodeItems tells a client where to keep the node's items.
func (p *Player) NodeItems(*replica.Node) []netid.Networked {
	return []netid.Networked{&p.Gun, &p.Shield}
}

// A timer is the steps that are left until something happens.
type timer int

// elapsed counts one step, and reports whether the timer has run out.
func (t *timer) elapsed() bool {
	*t = max(*t-1, 0)
	return *t == 0
}
