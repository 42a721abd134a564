package main

import (
	"fmt"
	"log/slog"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// errSoldOut is a code of the application's, which both ends know.
const errSoldOut = errors.FirstApplicationCode + iota

func failures() {
	// The server would log the panic below, with its stack.
	p := connect(rpc3.New(rpc3.Config{Logger: slog.New(slog.DiscardHandler)}), rpc3.New(rpc3.Config{}))
	defer p.close()
	p.server.MustRegister("Buy", func(item string) error { return fmt.Errorf("no %s left: %w", item, errSoldOut) })
	p.server.MustRegister("Save", func() error { return errors.New("the disk is full") })
	p.server.MustRegister("Crash", func() { panic("a private detail") })
	p.server.MustRegister("Retired", func() {})
	p.server.Unregister("Retired")

	// Invoke returns the failure. Branch on its code, never on its text.
	err := run(p.toServer, "Buy", "swords")
	if remote, ok := errors.AsType[*errors.Remote](err); ok {
		fmt.Printf("own code: sold out: %t, from %q, saying %q\n", errors.Is(err, errSoldOut), remote.Function, remote.Message)
	}
	fmt.Println("plain error:", run(p.toServer, "Save"))
	fmt.Println("panic:", run(p.toServer, "Crash"))
	fmt.Println("unregistered:", run(p.toServer, "Retired"))
	fmt.Println("nil:", run(p.toServer, "Buy", nil))

	// A one-way call's failure goes to OnError, or with no listener to the log.
	failed := make(chan error, 1)
	p.client.OnError(func(_ *peer.Conn, err error) { failed <- err })
	check(p.toServer.Call("Missing"))
	fmt.Println("OnError:", <-failed)
}
