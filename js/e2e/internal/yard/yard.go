// Package yard is a small game with a room, a world and predicted movement. The
// server and the client in the browser are built from this same code.
package yard

import (
	"errors"
	"time"

	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
)

// Rate is the steps a second.
const Rate = 60

// Keys is a player's input.
type Keys struct{ Forward bool }

// A Walker is a player.
type Walker struct {
	netid.Object
	X float32 `rep:"quant=0.01" smooth:"linear"`
}

// Move runs on the server and on the owner.
func (w *Walker) Move(in Keys) {
	if in.Forward {
		w.X++
	}
}

// Where is a server call, so it returns the truth.
func (w *Walker) Where() float32 { return w.X }

// Register readies a world at either end.
func Register(world *replica.World) (*motion.Motion, error) {
	if err := replica.Register[Walker](world, "Walker", replica.ServerCall("Where", (*Walker).Where)); err != nil {
		return nil, err
	}
	m, err := motion.New(world, motion.Config{Rate: Rate})
	if err != nil {
		return nil, err
	}
	return m, errors.Join(motion.Smooth[Walker](m), motion.Predict(m, (*Walker).Move))
}

// Kind is the game's kind of room. It keeps the walker of a client that was lost.
var Kind = room.Kind{Rate: Rate, Open: func(r *room.Room) (func() error, error) {
	world, err := replica.NewServer(r.RPC(), replica.Config{Linger: time.Minute})
	if err != nil {
		return nil, err
	}
	world.OnJoin(func(c *replica.Client) {
		if _, err := world.Spawn(&Walker{}, replica.OwnedBy(c)); err != nil {
			r.Close()
		}
	})
	m, err := Register(world)
	return func() error { return errors.Join(m.Step(), world.Tick()) }, err
}}
