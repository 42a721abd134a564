package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/farcall/farcall/cmd/farcall/internal/typescript"
	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/guide"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

var typesCommand = command{
	name: "types", params: "ADDR",
	summary: "write TypeScript declarations for a server",
	details: `Types prints a TypeScript module that declares a server's functions and replicated
types. Give its interface to connect, and a wrong name or argument fails to compile:

  farcall types ADDR > server.ts
  farcall types ADDR --kind match --name Match > match.ts

It joins the world as "farcall watch" does. It needs what "farcall list" does for the
functions, and otherwise leaves them untyped.

` + listHint,
	setup: func(flags *flag.FlagSet) action {
		d := newDialler(flags)
		name := flags.String("name", "Server", "the `NAME` of the interface")
		return func(ctx context.Context, e *env, args []string) error { return declareTypes(ctx, e, d, args[0], *name) }
	},
}

func declareTypes(ctx context.Context, e *env, d *dialler, addr, name string) error {
	if !typescript.ValidName(name) {
		return usagef("--name %q does not start with a capital, has more than letters and digits, or is one of TypeScript's", name)
	}
	rpc := d.newRPC(false)
	welcomes := awaitWelcome(rpc)
	rpc.InterceptOutgoing(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		call.SetHeader(guide.Header, "1")
		return next(ctx)
	})
	conn, err := d.connect(ctx, rpc, addr)
	if err != nil {
		return err
	}
	defer conn.Peer().Close()
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()

	functions, unlisted := askForFunctions(ctx, rpc.To(conn))
	if unlisted != nil && !errors.Is(unlisted, errors.FunctionNotRegistered) {
		return unlisted
	}
	world, err := askForWorld(ctx, rpc.To(conn), welcomes)
	switch noWorld := errors.Is(err, errors.FunctionNotRegistered); {
	case noWorld && unlisted != nil:
		return withHint(unlisted, listHint+"\nIf its worlds are in rooms, pick one with --room or --kind.")
	case noWorld:
		world = &guide.World{}
	case err != nil:
		return err
	case unlisted != nil:
		e.log.Linef("the functions are untyped, as the server does not list them. %s", listHint)
	}
	text, err := typescript.Declare(name, functions, world)
	switch {
	case err != nil:
	case e.json:
		e.out.JSON(text)
	default:
		e.out.Lines(text)
	}
	return err
}

var errNoGuide = fmt.Errorf("the server does not describe its types; upgrade it: %w", peer.ErrWrongVersion)

func askForFunctions(ctx context.Context, server rpc3.Target) (*guide.Functions, error) {
	result, err := rpc3.Invoke[codec.Raw](ctx, server, rpc3.ListFunctions)
	if err != nil {
		return nil, err
	}
	// A server that does not know the header sends a plain list.
	if codec.Unmarshal(result, new([]codec.Raw)) == nil {
		return nil, errNoGuide
	}
	functions := &guide.Functions{}
	return functions, codec.Unmarshal(result, functions)
}

// terms is the part of a welcome's last argument that has the guide.
type terms struct {
	Guide *guide.World `msgpack:"guide"`
}

// awaitWelcome registers the calls that a world makes to an observer, and returns where the welcome's terms go.
func awaitWelcome(rpc *rpc3.RPC) <-chan terms {
	welcomes := make(chan terms, 1)
	rpc.MustRegister("replica.welcome", func(_, _, _, _ codec.Raw, t terms) {
		select {
		case welcomes <- t:
		default:
		}
	})
	for _, name := range []string{"replica.invite", "replica.sync", "replica.update"} {
		rpc.MustRegister(name, func(...codec.Raw) {})
	}
	return welcomes
}

func askForWorld(ctx context.Context, server rpc3.Target, welcomes <-chan terms) (*guide.World, error) {
	if _, err := rpc3.Invoke[struct{}](ctx, server, "replica.hello", map[string]bool{"observer": true, "learns": true}); err != nil {
		return nil, err
	}
	select {
	case t := <-welcomes:
		if t.Guide == nil {
			return nil, errNoGuide
		}
		return t.Guide, nil
	case <-ctx.Done():
		return nil, fmt.Errorf("waiting for the server's world: %w", ctx.Err())
	}
}
