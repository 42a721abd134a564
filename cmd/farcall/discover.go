package main

import (
	"context"
	"flag"
	"slices"
	"time"

	"github.com/farcall/farcall/cmd/farcall/internal/cmdline"
	"github.com/farcall/farcall/peer"
)

const localNetwork = "255.255.255.255:7777"

var discoverCommand = command{
	name: "discover", params: "[ADDR]",
	summary: "find the servers on the local network",
	details: `Discover pings a broadcast address, by default ` + localNetwork + `, and prints
the servers that answer. It fails if none does. Answers are not authenticated:
anyone on the network can forge one.

` + statusHint,
	setup: func(flags *flag.FlagSet) action {
		timeout := time.Second
		flags.Var(cmdline.Duration(&timeout, time.Millisecond, time.Hour), "timeout", "collect answers for this `TIME`")
		return func(ctx context.Context, e *env, args []string) error {
			return discover(ctx, e, append(args, localNetwork)[0], timeout)
		}
	},
}

func discover(ctx context.Context, e *env, addr string, timeout time.Duration) error {
	addr, pin, err := splitAddress(addr)
	if err != nil {
		return err
	}
	client, err := pingClient(timeout)
	if err != nil {
		return err
	}
	defer client.Close()

	listening, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	servers, err := client.Discover(listening, addr)
	if err != nil && ctx.Err() == nil {
		return err
	}
	servers = slices.DeleteFunc(servers, func(s peer.Server) bool { return pin != "" && s.Fingerprint != pin })
	if len(servers) == 0 {
		return noAnswer(ctx, addr)
	}
	slices.SortFunc(servers, func(a, b peer.Server) int { return a.Addr.Compare(b.Addr) })
	return e.printServers(servers...)
}
