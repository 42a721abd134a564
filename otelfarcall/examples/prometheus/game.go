package main

import (
	"context"
	"errors"
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// A Ball is the game's only object.
type Ball struct {
	netid.Object
	X float64 `rep:"quant=0.01"`
}

// A game is a server, and a bot that kicks its ball, so that there is something to measure.
type game struct{ server, bot machine }

type machine struct {
	rpc   *rpc3.RPC
	world *replica.World
}

func newMachine(newWorld func(*rpc3.RPC, replica.Config) (*replica.World, error)) (m machine, err error) {
	m.rpc = rpc3.New(rpc3.Config{Polled: true})
	if m.world, err = newWorld(m.rpc, replica.Config{}); err != nil {
		return m, err
	}
	return m, replica.Register[Ball](m.world, "Ball")
}

func (m machine) step() error {
	m.rpc.Poll()
	return m.world.Tick()
}

func newGame() (*game, error) {
	server, serverErr := newMachine(replica.NewServer)
	bot, botErr := newMachine(replica.NewClient)
	if err := errors.Join(serverErr, botErr); err != nil {
		return nil, err
	}
	ball := new(Ball)
	server.rpc.MustRegister("Kick", func(force float64) { ball.X += force })
	_, err := server.world.Spawn(ball)
	return &game{server, bot}, err
}

func (g *game) play(ctx context.Context) error {
	listener, err := peer.Listen("127.0.0.1:0", g.server.rpc, peer.Config{})
	if err != nil {
		return err
	}
	defer listener.Close()
	client, err := peer.Client(g.bot.rpc, peer.Config{})
	if err != nil {
		return err
	}
	defer client.Close()
	if _, err := client.Dial(ctx, listener.DialAddr()); err != nil {
		return err
	}

	frames := time.NewTicker(time.Second / 30)
	defer frames.Stop()
	for ; ctx.Err() == nil; <-frames.C {
		if err := errors.Join(g.bot.rpc.Call("Kick", 0.5), g.server.step(), g.bot.step()); err != nil {
			return err
		}
	}
	return nil
}
