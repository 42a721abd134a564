package main

import (
	"context"
	"time"

	"github.com/farcall/farcall/examples/arena/internal/game"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// join enters a server's lobby and a match, and then runs frame game.Rate times a
// second, until it fails or ctx ends.
func join(ctx context.Context, addr, name string, frame func(*game.Client) error) (err error) {
	defer func() {
		if ctx.Err() != nil {
			err = nil // we were asked to stop
		}
	}()
	// The dialled connection only carries those to the rooms, so its own RPC has no functions.
	socket, err := peer.Client(rpc3.New(rpc3.Config{}), peer.Config{})
	if err != nil {
		return err
	}
	defer socket.Close()
	conn, err := socket.Dial(ctx, addr)
	if err != nil {
		return err
	}
	client, err := game.NewClient(ctx, conn, name)
	if err != nil {
		return err
	}
	err = client.Join(ctx, "")
	for ticks := time.Tick(time.Second / game.Rate); err == nil && ctx.Err() == nil; <-ticks {
		err = frame(client)
	}
	return err
}
