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

// A player is a client in the yard. Nothing in it knows of the browser.
type player struct {
	ctx    context.Context
	rpc    *rpc3.RPC
	world  *replica.World
	motion *motion.Motion
	ticker *time.Ticker
	me     *yard.Walker
}

// enter joins the yard, and waits for its own walker, which must be the only one.
func enter(ctx context.Context, conn *peer.Conn) *player {
	p := &player{ctx: ctx, rpc: rpc3.New(rpc3.Config{Polled: true}), ticker: time.NewTicker(time.Second / yard.Rate)}
	p.world = must(replica.NewClient(p.rpc, replica.Config{}))
	p.motion = must(yard.Register(p.world))
	must(room.Join(ctx, conn, p.rpc, room.Query{Kind: "yard", Create: true}))
	for p.me == nil {
		p.step(yard.Keys{})
		for w := range replica.All[yard.Walker](p.world) {
			expect(p.me == nil && replica.NodeOf(w).Owner() == p.world.Local(), "another walker is in the yard")
			p.me = w
		}
	}
	return p
}

func (p *player) step(keys yard.Keys) {
	check(p.ctx.Err())
	<-p.ticker.C
	p.rpc.Poll()
	if p.me != nil {
		check(motion.Steer(p.motion, p.me, keys))
	}
	check(p.motion.Step())
	check(p.world.Tick())
}

// walk goes forward, and returns how far the walker came on the server, once the prediction agrees.
func (p *player) walk(steps int) int {
	start := p.me.X
	for range steps {
		p.step(yard.Keys{Forward: true})
	}
	for {
		if truth := p.truth(); truth == p.me.X {
			return int(truth - start)
		}
	}
}

// truth asks the server where the walker is.
func (p *player) truth() float32 {
	var where *float32
	check(replica.Invoke(p.ctx, p.world, p.me, "Where", func(x float32, err error) { where = new(must(x, err)) }))
	for where == nil {
		p.step(yard.Keys{})
	}
	return *where
}

// walkExactly is for a link that delivers every input in time, so that nothing needs correcting.
func (p *player) walkExactly(steps int) {
	far := p.walk(steps)
	stats := p.motion.Stats()
	expect(far == steps && stats.Corrections == 0, "%d steps led %d far: %+v", steps, far, stats)
}
