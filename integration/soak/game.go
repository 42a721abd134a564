package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const frame = time.Second / tickRate

// A game is a player's side of one match. It outlasts a connection that is cut.
type game struct {
	crowd *crowd
	rpc   *rpc3.RPC
	world *replica.World

	// These are of the latest connection to the room.
	inside *peer.Conn
	synced bool
	calls  *ledger
	first  census // as the player entered
}

func newGame(c *crowd) (*game, error) {
	g := &game{crowd: c, rpc: c.newRPC(rpc3.Config{Polled: true})}
	var err error
	g.world, err = replica.NewClient(g.rpc, replica.Config{Linger: c.linger})
	if err != nil {
		return nil, err
	}
	g.world.OnSynced(func(*replica.Client) { g.synced = true })
	g.rpc.MustRegister("Echoed", func(echo call) {
		c.count(echoes)
		c.fault(g.calls.echoed(echo))
	})
	return g, register(g.world)
}

// enter joins a room, and waits for its world.
func (g *game) enter(via *peer.Conn, q room.Query) error {
	ctx, cancel := context.WithTimeout(context.Background(), g.crowd.answerLimit())
	defer cancel()
	inside, err := room.Join(ctx, via, g.rpc, q)
	if err != nil {
		return blame(via, "joining", err)
	}
	g.inside, g.synced, g.calls = inside, false, &ledger{}
	if !g.runUntil(g.crowd.answerLimit(), func() bool { return g.synced }) {
		return blame(inside, "entering", errors.New("the world did not come"))
	}
	g.first, err = g.converge()
	return blame(inside, "entering", err)
}

func (g *game) room() room.Info {
	info, _ := room.Of(g.inside)
	return info
}

// ended reports whether the match's time is up, so that its room may have closed.
func (g *game) ended() bool { return g.endedBefore(time.Now()) }

// endedBefore is like ended, as of an earlier moment.
func (g *game) endedBefore(moment time.Time) bool {
	if g.inside == nil {
		return false
	}
	end, err := time.Parse(time.RFC3339Nano, g.room().Labels[endLabel])
	return err == nil && end.Before(moment)
}

func (g *game) step() {
	g.rpc.Poll()
	g.crowd.fault(g.world.Tick())
}

// runUntil runs frames until done, and reports false if the limit passes or the connection ends first.
func (g *game) runUntil(limit time.Duration, done func() bool) bool {
	deadline := time.Now().Add(limit)
	for {
		g.step()
		if done() {
			return true
		}
		if g.inside.Context().Err() != nil || time.Now().After(deadline) {
			return false
		}
		time.Sleep(min(frame, time.Until(deadline)))
	}
}

// play makes calls until ctx ends.
func (g *game) play(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := g.calls.next().send(g.rpc.To(g.inside), "Echo"); err != nil {
			return blame(g.inside, "playing", err)
		}
		g.runUntil(g.crowd.pause(), func() bool { return ctx.Err() != nil })
	}
	return nil
}

// settle waits for every echo, and checks that the room has run each call once.
func (g *game) settle() error {
	if !g.runUntil(g.crowd.answerLimit(), func() bool { return g.calls.missing() == 0 }) {
		return blame(g.inside, "settling", fmt.Errorf("%d calls were lost", g.calls.missing()))
	}
	last, err := g.converge()
	if err != nil {
		return blame(g.inside, "settling", err)
	}
	return g.place().heldIn(last)
}

// converge waits until the world has reached a census of the room, and returns that.
// It takes a new one each second, since a player who has left since the last would stay missing.
func (g *game) converge() (census, error) {
	ctx, cancel := context.WithTimeout(context.Background(), g.crowd.answerLimit())
	defer cancel()
	var difference error
	for {
		c, err := rpc3.Invoke[census](ctx, g.rpc.To(g.inside), "Census")
		if err != nil {
			return c, errors.Join(difference, err)
		}
		reached := func() bool {
			difference = c.reachedBy(slices.Collect(replica.All[Avatar](g.world)))
			return difference == nil
		}
		if g.runUntil(time.Second, reached) {
			g.crowd.count(converged)
			return c, nil
		}
	}
}

// avatar returns the player's own.
func (g *game) avatar() *Avatar {
	for a := range replica.All[Avatar](g.world) {
		if a.Number == g.first.Asker {
			return a
		}
	}
	return nil
}

// place returns what the room must have of the player by now.
func (g *game) place() place {
	sent := g.first.Calls[g.first.Asker] + g.calls.sent
	return place{number: g.first.Asker, echoed: sent - g.calls.missing(), sent: sent}
}
