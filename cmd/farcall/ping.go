package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"time"

	"github.com/farcall/farcall/cmd/farcall/internal/cmdline"
	"github.com/farcall/farcall/cmd/farcall/internal/jsonvalue"
	"github.com/farcall/farcall/internal/sleep"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

var pingCommand = command{
	name: "ping", params: "ADDR",
	summary: "show a server's round trip, fingerprint and status",
	details: `Ping asks a server for its status, without connecting. It succeeds if any ping
is answered. Answers are not authenticated: anyone on the path can forge one.

` + statusHint,
	setup: func(flags *flag.FlagSet) action {
		p := &pinger{count: 3, interval: time.Second, timeout: 2 * time.Second}
		flags.Var(cmdline.Int(&p.count, 1, maxCount), "count", "send `N` pings")
		flags.Var(cmdline.Duration(&p.interval, time.Millisecond, maxDuration), "interval", "wait this `TIME` between pings")
		flags.Var(cmdline.Duration(&p.timeout, time.Millisecond, maxDuration), "timeout", "wait this `TIME` for each answer")
		return p.run
	},
}

const statusHint = "A server answers pings only once it has called SetStatus on its peer."

type pinger struct {
	count             int
	interval, timeout time.Duration
}

func (p *pinger) run(ctx context.Context, e *env, args []string) error {
	addr, pin, err := splitAddress(args[0])
	if err != nil {
		return err
	}
	client, err := pingClient(p.timeout)
	if err != nil {
		return err
	}
	defer client.Close()

	var sent, answered int
	var least, most, sum time.Duration
	for ; sent < p.count && e.out.Err() == nil && (sent == 0 || sleep.For(p.interval, ctx.Done())); sent++ {
		server, err := client.Ping(ctx, addr)
		if ctx.Err() != nil {
			break
		}
		switch {
		case errors.Is(err, peer.ErrNoAnswer):
			e.log.Linef("no answer in %v", p.timeout)
			continue
		case err != nil:
			return err
		case pin != "" && pin != server.Fingerprint:
			// An answer holds no certificate, so nothing tells whether the pin is a hash of one.
			return withHint(fmt.Errorf("%w: the answer from %v has %s", peer.ErrWrongFingerprint, server.Addr, server.Fingerprint), fingerprintHint)
		}
		if answered++; answered == 1 {
			least = server.RTT
		}
		least, most, sum = min(least, server.RTT), max(most, server.RTT), sum+server.RTT
		if err := e.printServers(server); err != nil {
			return err
		}
	}
	if answered == 0 {
		return noAnswer(ctx, addr)
	}
	e.log.Linef("%d of %d answered; round trip min %s, mean %s, max %s",
		answered, sent, rounded(least), rounded(sum/time.Duration(answered)), rounded(most))
	return nil
}

func pingClient(timeout time.Duration) (*peer.Peer, error) {
	return peer.Client(rpc3.New(rpc3.Config{}), peer.Config{HandshakeTimeout: timeout, Logger: silent})
}

func noAnswer(ctx context.Context, addr string) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return withHint(fmt.Errorf("%w from %s", peer.ErrNoAnswer, addr), statusHint)
}

// printServers prints answers to pings, each with an address that other commands take.
func (e *env) printServers(servers ...peer.Server) error {
	var rows [][]string
	for _, s := range servers {
		status, err := jsonvalue.Format(string(s.Status), e.style())
		if err != nil {
			return err
		}
		if !e.json {
			rows = append(rows, []string{s.String(), rounded(s.RTT), string(status)})
			continue
		}
		e.out.JSON(struct {
			Addr        string          `json:"addr"`
			Fingerprint string          `json:"fingerprint"`
			RTT         float64         `json:"rtt_ms"`
			Status      json.RawMessage `json:"status"`
		}{s.Addr.String(), s.Fingerprint, millis(s.RTT), status})
	}
	e.out.Table(rows)
	return nil
}
