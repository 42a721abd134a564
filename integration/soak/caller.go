package main

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

const (
	streamChance = 0.01 // that a stream follows a call
	streamLength = 20
)

// visitAsCaller is the life of a client that joins no room: a connection, calls and streams, and their echoes.
func visitAsCaller(ctx context.Context, c *crowd) error {
	var calls ledger
	rpc := c.newRPC(rpc3.Config{})
	rpc.MustRegister("Echoed", func(echo call) {
		c.count(echoes)
		c.fault(calls.echoed(echo))
	})
	conn, err := c.arrive(ctx, rpc, route{webSocket: chance(c.webSocket)})
	if err != nil {
		return err
	}
	defer func() { c.fault(conn.hangUp()) }()

	if err := talk(ctx, c, rpc.To(conn.Conn), conn.Conn, &calls); err != nil {
		return blame(conn.Conn, "calling", err)
	}
	c.count(lasted)
	return nil
}

// talk makes calls for a random time, then waits for all their echoes.
func talk(ctx context.Context, c *crowd, server rpc3.Target, conn *peer.Conn, calls *ledger) error {
	ctx, cancel := context.WithTimeout(ctx, rand.N(2*c.stay))
	defer cancel()
	for ctx.Err() == nil {
		if err := calls.next().send(server, "Echo"); err != nil {
			return err
		}
		if chance(streamChance) {
			if err := echoStream(server, c.answerLimit()); err != nil {
				return err
			}
			c.count(streams)
		}
		select {
		case <-time.After(c.pause()):
		case <-conn.Context().Done():
		case <-ctx.Done():
		}
	}
	if !eventually(c.answerLimit(), func() bool { return calls.missing() == 0 || conn.Context().Err() != nil }) {
		return fmt.Errorf("%d calls were lost", calls.missing())
	}
	return context.Cause(conn.Context())
}

// echoStream sends a stream, and checks the one that comes back. It leaves half of them before their end.
func echoStream(server rpc3.Target, limit time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	items := func(yield func(call) bool) {
		for number := range streamLength {
			if !yield(newCall(number)) {
				return
			}
		}
	}
	leaveAt, next := rand.N(2*streamLength), 0
	for item, err := range rpc3.Stream[call](ctx, server, "EchoStream", iter.Seq[call](items)) {
		switch {
		case err != nil:
			return err
		case item.Number != next || !item.intact():
			return fmt.Errorf("item %d of a stream is wrong", next)
		case next == leaveAt:
			return nil
		}
		next++
	}
	if next != streamLength {
		return fmt.Errorf("a stream had %d items of %d", next, streamLength)
	}
	return nil
}
