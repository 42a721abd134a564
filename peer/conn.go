package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer/internal/frame"
	"github.com/farcall/farcall/peer/internal/writer"
)

// A Conn is a connection to another peer. It is safe for concurrent use.
type Conn struct {
	peer    *Peer
	carrier carrier.Carrier
	sender  *frame.Sender
	writer  writer.Writer
	inbound inbound
	closer  closer
	nest    nest     // empty in an inner connection
	inner   *nesting // nil unless another connection carries this one

	detours detourSet

	greeting greeting
	value    atomic.Pointer[any]

	// Set before opened closes.
	id          uint64
	dialled     bool
	dialledAddr string
	listenerKey string
	via         *transport.DialFunc // how it was dialled; nil for UDP
	home        *Conn               // at the dialler of a detour, the connection that it was made from
	guest       transport.Guest     // at the listener of a detour, whom the ticket admitted
	identity    any
	maxMessage  int
	wireVersion int
	opened      chan struct{}
}

// newConn returns a connection that has a carrier and has not been greeted. It
// must be started or torn down.
func newConn(p *Peer, open carrier.Opener, dialled bool) (*Conn, error) {
	c := blankConn(p, dialled)
	c.greeting.init(dialled)
	c.carrier = &c.nest.mux
	accept := func(open carrier.Opener, request []byte) { knock(c, open, request) }
	if err := c.nest.mux.Init(open, events{c}, dialled, accept); err != nil {
		return nil, err
	}
	p.gate.track(c)
	return c, nil
}

// blankConn returns a connection that has no carrier.
func blankConn(p *Peer, dialled bool) *Conn {
	c := &Conn{
		peer: p, dialled: dialled, opened: make(chan struct{}),
		sender: frame.NewSender(p.cfg.SendQueue, p.cfg.UnreliableTTL),
	}
	c.writer.Init(p.writers, c.sender)
	c.inbound.init(c.sender, c.writer.Wake, &p.budget, p.cfg.MaxMessageSize)
	c.closer.init(c)
	return c
}

// ID tells the connection from all others of this process. IDs count up from 1.
func (c *Conn) ID() uint64 { return c.id }

// Peer returns the peer that the connection belongs to.
func (c *Conn) Peer() *Peer { return c.peer }

// Dialled reports whether this end made the connection, rather than accept it.
func (c *Conn) Dialled() bool { return c.dialled }

// DialledAddr returns the "host:port" that [Peer.Dial] was given, with no
// fingerprint and no name looked up. Of a URL it keeps the scheme, the host and the
// path. It is empty if this end accepted the connection.
func (c *Conn) DialledAddr() string { return c.dialledAddr }

// RemoteAddr returns the other end's address, a [*net.UDPAddr] on any IP network.
// If the other end moves, this follows a round trip later, once the new address has answered.
func (c *Conn) RemoteAddr() net.Addr { return c.peer.addresses.Addr(c.carrier.Remote()) }

// String returns the other end's address.
func (c *Conn) String() string { return c.RemoteAddr().String() }

// Identity returns what [Config.Admit] returned for this connection.
func (c *Conn) Identity() any { return c.identity }

// SetValue attaches a value of the application's to the connection.
func (c *Conn) SetValue(v any) { c.value.Store(&v) }

// Value returns what [Conn.SetValue] attached, or nil.
func (c *Conn) Value() any {
	if v := c.value.Load(); v != nil {
		return *v
	}
	return nil
}

// Context returns a context that ends with the connection. [context.Cause] says why.
func (c *Conn) Context() context.Context { return c.closer.ctx }

// RTT returns the smoothed round-trip time, or 0 until it has been measured.
func (c *Conn) RTT() time.Duration { return c.carrier.Stats().RTT }

// ClockOffset returns how far the other end's wall clock is ahead of ours, by
// its own word. It can be wrong by half the round trip.
func (c *Conn) ClockOffset() time.Duration { return c.carrier.Stats().ClockOffset }

// MaxMessageSize returns the lower of the two ends' [Config.MaxMessageSize].
func (c *Conn) MaxMessageSize() int { return c.maxMessage }

// Send queues a message for the other end's [Receiver], and never waits for room
// or for the other end. It is for the connection's [Handler]: on a connection that
// rpc3 serves, make calls instead.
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
		return c.closer.sendError()
	}
	c.writer.Queued(writer.Message{
		Size: len(data), Queued: queued, Held: d.Hold, Last: d.Now,
		Urgent: d.Priority == Immediate, Patient: d.Priority >= Medium && !d.Control,
	})
	c.peer.budget.queueGrew(queued-len(data)-frame.Overhead, queued)
	return nil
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
		case <-c.closer.ended:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Flush sends the messages that [Delivery.Hold] keeps back.
func (c *Conn) Flush() {
	if c.sender.Release() {
		c.writer.Wake()
	}
}

// Release says that the [Receiver] is done with a message, which lets the other
// end send more on its channel. Of Data, only the length matters.
func (c *Conn) Release(m Message) { c.inbound.release(m) }

// Close ends the connection and returns at once. What is queued is still
// delivered, for up to [Config.CloseTimeout]. Closing again does no harm.
func (c *Conn) Close() error { return c.CloseWithReason("") }

// CloseWithReason is like Close. The other end finds the reason, cut to 1,000
// bytes, in the [CloseError] that is its cause.
func (c *Conn) CloseWithReason(reason string) error {
	c.closer.close(&CloseError{Err: ErrClosed, Reason: reason})
	for _, detour := range c.detours.close() {
		detour.closer.close(&CloseError{Err: ErrClosed, Reason: reason})
	}
	return nil
}

// Abort ends the connection at once, and drops what is queued. cause becomes
// its cause here. The other end is told the text, and the kind if cause wraps
// one such as [ErrTooSlow] or [ErrBanned].
func (c *Conn) Abort(cause error) {
	if cause == nil {
		cause = ErrClosed
	}
	c.closer.end(cause, abrupt)
	for _, detour := range c.detours.close() {
		detour.closer.end(cause, abrupt)
	}
}
