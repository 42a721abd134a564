package peer

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync/atomic"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/share"
)

// An inner connection opens in one round trip: the request that opens its share is
// answered with a reply, or refused with a goodbye. Its terms are the outer connection's.

var errShuttingDown = &CloseError{Err: ErrNotAccepting, Reason: "the host is shutting down"}

// newInnerConn returns a connection that must be started or torn down. It has ended already if outer has.
func newInnerConn(outer *Conn, open carrier.Opener, dialled bool) (*Conn, error) {
	c := blankConn(outer.peer, dialled)
	c.inner = &nesting{outer: outer, gone: make(chan struct{})}
	c.id, c.identity, c.dialledAddr = lastConnID.Add(1), outer.identity, outer.dialledAddr
	c.maxMessage, c.wireVersion = outer.maxMessage, outer.wireVersion
	if dialled {
		c.greeting.reply = make(chan []byte, 1)
	}
	var err error
	if c.carrier, err = open(events{c}); err != nil {
		return nil, err
	}
	c.peer.gate.track(c)
	if !outer.nest.add(c) {
		c.closer.end(&CloseError{Err: ErrClosed}, abrupt)
	}
	return c, nil
}

// enter is the side that asks.
func enter(ctx context.Context, outer *Conn, request []byte, handler Handler) (*Conn, error) {
	p := outer.peer
	switch {
	case outer.wireVersion < share.FirstVersion:
		return nil, &CloseError{Err: ErrWrongVersion, Reason: fmt.Sprintf("the other end speaks wire version %d, which has no rooms", outer.wireVersion)}
	case outer.closer.hasEnded():
		return nil, outer.closer.sendError()
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case !p.beginHandshake():
		return nil, ErrClosed
	}
	defer p.running.Done()
	c, err := newInnerConn(outer, outer.nest.mux.Dial(request), true)
	if errors.Is(err, share.ErrTooMany) {
		return nil, &CloseError{Err: ErrOverLimit, Reason: err.Error()}
	} else if err != nil {
		return nil, outer.closer.sendError()
	}
	if c.inner.reply, err = awaitReply(ctx, c); err != nil {
		c.closer.end(&CloseError{Err: ErrClosed}, abrupt)
		c.closer.teardown()
		return nil, err
	}
	openHandler(c, handler)
	startTraffic(c)
	return c, nil
}

func awaitReply(ctx context.Context, c *Conn) ([]byte, error) {
	select {
	case reply := <-c.greeting.reply:
		return reply, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-c.closer.ended:
	}
	if len(c.greeting.reply) > 0 { // admitted, and closed at once: what it sent first is still due
		return <-c.greeting.reply, nil
	}
	return nil, c.closer.cause
}

// An applicant is the side that answers. It implements [transport.Applicant].
type applicant struct {
	conn     *Conn
	answered atomic.Bool
}

// knock passes the other end's request for an inner connection to the host.
func knock(outer *Conn, open carrier.Opener, request []byte) {
	c, err := newInnerConn(outer, open, false)
	if err != nil {
		return // the outer connection has gone
	}
	// The outer connection is running, or is about to, so Close cannot have stopped waiting.
	c.peer.running.Add(1)
	a := &applicant{conn: c}
	c.closer.onEnd(func(error) { a.giveUp() })

	var host transport.Host
	if hosted, ok := outer.inbound.receiver.(transport.Hosted); ok {
		host = hosted.Host()
	}
	switch {
	case c.closer.hasEnded():
	case c.peer.opening.Err() != nil:
		a.Refuse(errShuttingDown)
	case host == nil:
		a.Refuse(&CloseError{Err: ErrNotAccepting, Reason: "it hosts no rooms"})
	default:
		host.Knock(a, request)
	}
}

func (a *applicant) Conn() any { return a.conn }

func (a *applicant) Welcome(w transport.Welcome) bool {
	c := a.conn
	if c.peer.opening.Err() != nil {
		a.Refuse(errShuttingDown)
	}
	if a.answered.Swap(true) {
		return false
	}
	defer c.peer.running.Done()
	c.inner.reply, c.inner.seat = w.Reply, w.Seat
	openHandler(c, w.Handler.(Handler))
	c.carrier.Start() // ahead of the reply, so that nothing has to wait for it
	c.carrier.Announce(append([]byte{handshake.NoticeReply}, w.Reply...))
	startWriter(c)
	c.closer.start()
	return true
}

func (a *applicant) Refuse(why error) {
	if !a.answered.Swap(true) {
		goodbye := goodbyeOf(why, handshake.CodeRefused)
		reportRoomRefusal(a.conn.outer(), goodbye)
		a.conn.closer.endWith(why, goodbye, abrupt)
		go a.teardown()
	}
}

// giveUp takes the end of the connection, which may not have had its answer.
func (a *applicant) giveUp() {
	if !a.answered.Swap(true) {
		go a.teardown()
	}
}

func (a *applicant) teardown() {
	a.conn.closer.teardown()
	a.conn.peer.running.Done()
}

// The methods that follow implement [transport.Nesting].

func (i innerConn) Outer() any                 { return i.conn.outer() }
func (i innerConn) Origin() netip.Prefix       { return hostOf(i.conn.carrier.Remote()) }
func (i innerConn) OnEnd(fn func(cause error)) { i.conn.closer.onEnd(fn) }
func (i innerConn) CloseWith(cause error)      { i.conn.closer.close(cause) }

func (i innerConn) Enter(ctx context.Context, request []byte, handler any) (any, error) {
	return enter(ctx, i.conn.outer(), request, handler.(Handler))
}

func (i innerConn) Leaving() (gone []<-chan struct{}) {
	for _, c := range i.conn.outer().nest.all() {
		if c.closer.hasEnded() {
			gone = append(gone, c.inner.gone)
		}
	}
	return append(gone, i.conn.outer().detours.leaving()...)
}

func (i innerConn) Reply() []byte {
	if i.conn.inner == nil {
		return nil
	}
	return i.conn.inner.reply
}

func (i innerConn) HoldSeat() (release func()) {
	if i.conn.inner == nil || i.conn.inner.seat == nil {
		return func() {}
	}
	return i.conn.inner.seat.Hold()
}

func (i innerConn) SeatKey() any {
	if i.conn.inner == nil || i.conn.inner.seat == nil {
		return nil
	}
	return i.conn.inner.seat.Key()
}
