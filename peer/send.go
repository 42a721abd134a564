package peer

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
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
	case d.Now && len(data) <= MaxDatagram && c.writing.TryLock():
		more := c.hasEnded() || c.writeOnce()
		if c.writing.Unlock(); more {
			c.signal()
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
		freed := c.sender.Room(d.mode(), size)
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

func (c *Conn) signal() { offer(c.wake, struct{}{}) }

// run is the connection's writer, and in the end takes it apart.
func (c *Conn) run() {
	c.writing.Unlock() // held since newConn, so that nothing is sent ahead of the welcome
	for !c.hasEnded() {
		<-c.wake
		// Whoever woke us usually has more to send. One yield lets that share the packet.
		runtime.Gosched()
		c.write()
	}
	c.write() // waits for a caller that is writing, of which there will be no more
	c.teardown()
}

var outputs = sync.Pool{New: func() any {
	out := new(frame.Output)
	out.Reliable.Data = make([]byte, 0, link.MaxBundle)
	out.Unreliable.Data = make([]byte, 0, link.MaxBundle)
	return out
}}

// write moves messages into the lanes until it runs out of them, or of room.
func (c *Conn) write() {
	c.writing.Lock()
	defer c.writing.Unlock()
	for c.writeOnce() {
		continue
	}
}

// writeOnce sends a bundle in each lane, and reports whether more may go now. It needs c.writing held.
func (c *Conn) writeOnce() (more bool) {
	if manner(c.manner.Load()) > gracefully || !c.sender.Ready() || !c.lanes.Room() {
		return false
	}
	out, _ := outputs.Get().(*frame.Output)
	defer outputs.Put(out)
	c.sender.Fill(out, c.lanes.Settled(false))
	if b := &out.Unreliable; len(b.Data) > 0 {
		c.lanes.SendUnreliable(b.Data, b.Receipts)
	}
	if b := &out.Reliable; len(b.Data) > 0 {
		c.lanes.SendReliable(b.Data, b.Receipts)
	}
	for _, receipt := range out.Lost {
		receipt(false)
	}
	out.Lost, out.Reliable.Receipts, out.Unreliable.Receipts = nil, nil, nil
	return out.More || out.Unsettled && c.lanes.Settled(true)
}
