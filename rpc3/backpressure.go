package rpc3

import (
	"context"
	"fmt"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/pool"
)

// whenFull is what a call does when a send queue has no room.
type whenFull uint8

const (
	failAsFull whenFull = iota
	failAsBusy          // for a handler that could deadlock if it waited
	waitForRoom
)

// explain returns what the caller is told of an error in sending.
func (w whenFull) explain(err error) error {
	if w == failAsBusy && errors.Is(err, peer.ErrQueueFull) {
		return fmt.Errorf("%w: %w, and a handler may not wait for room", errors.Busy, err)
	}
	return err
}

// deadlockTimeout is how long a request's handler waits for room while other requests wait for its place.
const deadlockTimeout = time.Second

// waitRoom waits for room in the send queue. Requests that wait for a handler's
// place keep their credit, so handlers at both ends could each be waiting for
// room that only the other's return would make. A handler that may be in such a
// deadlock gives up.
func waitRoom(ctx context.Context, conn *peer.Conn, size int, d peer.Delivery) error {
	serving := handlerOf(ctx).request
	if serving.IsZero() {
		return conn.WaitRoom(ctx, size, d)
	}
	for {
		attempt, cancel := context.WithTimeout(ctx, deadlockTimeout)
		err := conn.WaitRoom(attempt, size, d)
		cancel()
		if err == nil || ctx.Err() != nil {
			return err
		}
		if serving.OthersWait() {
			return fmt.Errorf("%w: the send queue is not moving, and other requests wait for this handler", errors.Busy)
		}
	}
}

// waitRoom waits for room for the call. A pool's call gives up on a replica that falls silent.
func (o *outgoing) waitRoom(ctx context.Context, conn *peer.Conn) error {
	stuck := o.stuck
	if stuck == nil {
		return waitRoom(ctx, conn, o.size, o.delivery)
	}
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-stuck:
			stop()
		case <-waiting.Done():
		}
	}()
	err := waitRoom(waiting, conn, o.size, o.delivery)
	if err != nil && waiting.Err() != nil && ctx.Err() == nil {
		return pool.ErrStuck
	}
	return err
}
