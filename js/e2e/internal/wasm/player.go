//go:build js

package main

import (
	"context"
	"time"

	"github.com/farcall/farcall/js/e2e/internal/yard"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const (
	// maxLead is how many steps a client may get ahead of the server's clock.
	maxLead = yard.Rate / 4
	// safeLead is how many inputs may be under way with no risk of that, however they bunch up.
	safeLead = 10
)

// A player is a client in the yard. Nothing in it knows of the browser.
type player struct {
	ctx    context.Context
	rpc    *rpc3.RPC
	world  *replica.World
	motion *motion.Motion
	ticker *time.Ticker
	me     *yard.Walker
	onStep func() // for a scenario to set
}

// enter joins the yard, and waits for its own walker, which must be the only one.
func enter(ctx context.Context, conn *peer.Conn) *player {
	p := &player{ctx: ctx, rpc: rpc3.New(rpc3.Config{Polled: true}), ticker: time.NewTicker(time.Second / yard.Rate)}
	p.world = must(replica.NewClient(p.rpc, replica.Config{}))
	p.motion = must(yard.Register(p.world))
	must(room.Join(ctx, conn, p.rpc, room.Query{Kind: "yard", Create: true}))
	for p.me == nil {
		p.step(false)
		for w := range replica.All[yard.Walker](p.world) {
			expect(p.me == nil && replica.NodeOf(w).Owner() == p.world.Local(), "another walker is in the yard")
			p.me = w
		}
	}
	return p
}

// step is one turn of the game's loop. It makes an input only to go forward.
func (p *player) step(forward bool) {
	expect(p.ctx.Err() == nil, "the game has run out of time: %+v", p.motion.Stats())
	<-p.ticker.C
	p.rpc.Poll()
	if p.onStep != nil {
		p.onStep()
	}
	if forward {
		check(motion.Steer(p.motion, p.me, yard.Keys{Forward: true}))
	}
	check(p.motion.Step())
	check(p.world.Tick())
}

// walk goes forward in each step, whatever becomes of the inputs.
func (p *player) walk(steps int) {
	for range steps {
		p.step(true)
	}
}

// walkExactly goes forward, and checks that the server runs every input and corrects none.
// It never gets so far ahead that the server would give one up, however busy the machine.
func (p *player) walkExactly(steps int) {
	p.rest()
	start, corrections := p.me.X, p.motion.Stats().Corrections
	for range steps {
		for p.motion.Stats().WaitingInputs >= safeLead {
			p.step(false)
		}
		p.step(true)
	}
	p.rest()
	truth, stats := p.truth(), p.motion.Stats()
	expect(int(truth-start) == steps && p.me.X == truth && stats.Corrections == corrections,
		"%d steps led from %v to %v, and on the server to %v: %+v", steps, start, p.me.X, truth, stats)
}

// rest waits until every input is confirmed, and the server allows the whole lead again.
func (p *player) rest() {
	for p.motion.Stats().WaitingInputs > 0 {
		p.step(false)
	}
	for range maxLead {
		p.step(false)
	}
}

// truth asks the server where the walker is.
func (p *player) truth() float32 {
	var where *float32
	check(replica.Invoke(p.ctx, p.world, p.me, "Where", func(x float32, err error) { where = new(must(x, err)) }))
	for where == nil {
		p.step(false)
	}
	return *where
}
