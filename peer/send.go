package peer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/farcall/farcall/peer/internal/frame"
	"github.com/farcall/farcall/peer/internal/link"
)

// lazyWait is how long a Medium or Low message waits for company.
const lazyWait = 10 * time.Millisecond

// Send queues a message for the other end's [Receiver], and never blocks. It is
// for the connection's [Handler]: on a connection that rpc3 serves, make calls instead.
func (c *Conn) Send(data []byte, d Delivery) error {
	switch {
	case d.Reliability > UnreliableSequenced || d.Priority > Low || d.Channel >= Channels:
		return fmt.Errorf("peer: cannot send with %v, %v on channel %d", d.Reliability, d.Priority, d.Channel)
	case len(data) > c.maxMessage:
		return fmt.Errorf("%w: %d bytes, and the connection's limit is %d", ErrTooLarge, len(data), c.maxMessage)
	}
	queued, err := c.sender.Push(&frame.Message{
		Data: data, Mode: d.mode(), Priority: priorityRank[d.Priority], Channel: d.Channel,
		Shared: d.Shared, Hold: d.Hold, Receipt: d.Receipt,
	})
	if err != nil {
		if errors.Is(err, frame.ErrFull) {
			return ErrQueueFull
		}
		return c.closedError()
	}
	switch {
	case d.Hold:
	case d.Now && len(data) <= MaxDatagram && c.pen.CompareAndSwap(penFree, penTaken):
		if c.writeOnce() || !c.pen.CompareAndSwap(penTaken, penFree) {
			c.peer.writers.Go((*writer)(c))
		}
	case d.Priority < Medium || d.Control || queued >= link.MaxBundle:
		c.signal()
	case c.lazyArmed.CompareAndSwap(false, true):
		time.AfterFunc(lazyWait, func() {
			c.lazyArmed.Store(false)
			c.signal()
		})
	}
	// Counting in steps spares small messages a counter that all connections share.
	const step = 4 << 10
	if steps := queued/step - (queued-len(data)-frame.Overhead)/step; steps > 0 {
		c.peer.grew(steps * step)
	}
	return nil
}

// closedError is what sending fails with once the connection has ended.
func (c *Conn) closedError() error {
	<-c.ended
	if errors.Is(c.cause, ErrClosed) {
		return c.cause
	}
	return fmt.Errorf("%w: %w", ErrClosed, c.cause)
}

// WaitRoom waits until a message of the size would fit in the queue, or the
// connection has ended. Another sender may take the room first.
func (c *Conn) WaitRoom(ctx context.Context, size int, d Delivery) error {
	for {
		freed := c.sender.Room(d.mode(), d.Channel%Channels, size)
		if freed == nil {
			return nil
		}
		c.Flush()
		select {
		case <-freed:
		case <-c.ended:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Flush sends the messages that [Delivery.Hold] keeps back.
func (c *Conn) Flush() {
	if c.sender.Release() {
		c.signal()
	}
}
