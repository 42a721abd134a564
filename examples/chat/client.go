package main

import (
	"bufio"
	"context"
	"os"
	"strings"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// api is the server's functions, as stubs that the compiler checks.
type api struct {
	Join func(ctx context.Context, name string) error
	Who  func(ctx context.Context) ([]string, error)
	Say  func(text string) error // no context, so it is one-way
}

func join(ctx context.Context, addr, name string) error {
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Said", func(name, text string) { show("<%s> %s", name, text) })
	rpc.MustRegister("Notice", func(news string) { show("* %s", news) })
	rpc.OnError(func(_ *peer.Conn, err error) { show("! %v", err) })

	client, err := peer.Client(rpc, peer.Config{})
	if err != nil {
		return err
	}
	defer client.Close() // delivers what is still queued
	conn, err := client.Dial(ctx, addr)
	if err != nil {
		return err
	}
	var server api
	if err := rpc3.Bind(rpc.To(conn), "", &server); err != nil {
		return err
	}
	if err := server.Join(ctx, name); err != nil {
		return err
	}

	done := make(chan error, 1)
	go func() { done <- converse(ctx, server) }()
	select {
	case err := <-done:
		return err
	case <-conn.Context().Done():
		return context.Cause(conn.Context())
	case <-ctx.Done():
		return nil
	}
}

// converse sends what the user types, until that ends.
func converse(ctx context.Context, server api) error {
	input := bufio.NewScanner(os.Stdin)
	for input.Scan() {
		switch line := strings.TrimSpace(input.Text()); line {
		case "":
		case "/quit":
			return nil
		case "/who":
			names, err := server.Who(ctx)
			if err != nil {
				return err
			}
			show("* here: %s", strings.Join(names, ", "))
		default:
			if err := server.Say(line); errors.Is(err, peer.ErrQueueFull) {
				show("! not sent: %v", err)
			} else if err != nil {
				return err
			}
		}
	}
	return input.Err()
}
