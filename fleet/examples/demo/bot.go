package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

// A bot knows one server's address, and nothing of the fleet.
type bot struct {
	name   string
	peer   *peer.Peer
	cancel context.CancelFunc
	done   chan error
}

func startBot(ctx context.Context, name, addr string) (*bot, error) {
	client, err := peer.Client(rpc3.New(rpc3.Config{}), peer.Config{})
	if err != nil {
		return nil, err
	}
	conn, err := client.Dial(ctx, addr, peer.Credentials(name))
	if err != nil {
		return nil, errors.Join(err, client.Close())
	}
	ctx, cancel := context.WithCancel(ctx)
	b := &bot{name, client, cancel, make(chan error, 1)}
	go func() {
		var err error
		for err == nil {
			err = b.playMatch(ctx, conn)
		}
		b.done <- err
	}()
	return b, nil
}

// playMatch returns nil when the match is over.
func (b *bot) playMatch(ctx context.Context, conn *peer.Conn) error {
	game := rpc3.New(rpc3.Config{})
	inside, err := room.Join(ctx, conn, game, room.Query{Kind: "match", Create: true})
	if err != nil {
		return err
	}
	known, err := rpc3.Invoke[string](ctx, game.To(inside), "WhoAmI")
	if err == nil && known != b.name {
		return fmt.Errorf("the room takes %s for %q", b.name, known)
	}
	select {
	case <-inside.Context().Done():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *bot) stop() error {
	b.cancel()
	err := <-b.done
	if errors.Is(err, context.Canceled) {
		err = nil
	}
	return errors.Join(err, b.peer.Close())
}
