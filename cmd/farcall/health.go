package main

import (
	"context"
	"flag"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/health"
)

const healthHint = "A server opts in with: health.Register(rpc, server, check)"

var healthCommand = command{
	name: "health", params: "ADDR",
	summary: "check that a server is fit to take calls",
	details: `Health connects and runs the server's health check. It exits with 0 only if that
passes, so it can serve as a probe.

` + healthHint,
	setup: func(flags *flag.FlagSet) action {
		d := newDialler(flags)
		return func(ctx context.Context, e *env, args []string) error { return checkHealth(ctx, e, d, args[0]) }
	},
}

func checkHealth(ctx context.Context, e *env, d *dialler, addr string) error {
	rpc := d.newRPC(false)
	conn, err := d.connect(ctx, rpc, addr)
	if err != nil {
		return err
	}
	defer conn.Peer().Close()

	switch err := health.Check(ctx, rpc.To(conn)); {
	case errors.Is(err, errors.FunctionNotRegistered):
		return withHint(err, healthHint)
	case err != nil:
		return err
	case e.json:
		e.out.JSON(map[string]bool{"healthy": true})
	default:
		e.out.Linef("healthy")
	}
	return nil
}
