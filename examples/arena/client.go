package main

import (
	"cmp"
	"context"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// join plays on a server until ctx ends or the connection does. Once the server
// has sent our player, frame runs in every tick.
func join(ctx context.Context, addr, name string, frame func(g *game, me *Player) error) error {
	g, err := newGame(rpc3.New(rpc3.Config{Polled: true}), replica.NewClient)
	if err != nil {
		return err
	}
	client, err := peer.Client(g.rpc, peer.Config{})
	if err != nil {
		return err
	}
	defer client.Close()
	conn, err := client.Dial(ctx, addr)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return err
	}

	var failure error
	g.rpc.OnError(func(_ *peer.Conn, err error) { failure = err })
	if err := g.rpc.Call("Enter", name); err != nil {
		return err
	}
	return g.loop(ctx, func() error {
		if me := g.me(); me != nil && failure == nil {
			failure = frame(g, me)
		}
		return cmp.Or(context.Cause(conn.Context()), failure)
	})
}

// me returns the player that this client controls, or nil.
func (g *game) me() *Player {
	return find(g.world, func(p *Player) bool { return replica.NodeOf(p).Role() == replica.AutonomousProxy })
}
