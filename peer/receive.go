package peer

import (
	"errors"
	"net/netip"
	"slices"

	"github.com/farcall/farcall/peer/internal/frame"
	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/link"
)

// Release says that the [Receiver] is done with a message, which lets the other
// end send more on its channel. Of Data, only the length matters.
func (c *Conn) Release(m Message) {
	if !m.Control {
		c.frames.Release(frame.Mode(m.Reliability), m.Channel, len(m.Data))
	}
}

// events is a Conn as the layers below it see it.
type events Conn

func (e *events) Writable()       { (*Conn)(e).signal() }
func (e *events) Accepting() bool { return e.lanes.Accepting() }

func (e *events) Payload(sack []byte, chunks []link.Chunk, datagram []byte) {
	e.lanes.Payload(sack, chunks, datagram)
}

func (e *events) Broken(err error) {
	if c := (*Conn)(e); errors.Is(err, link.ErrSilent) {
		c.end(ErrTimeout, silently)
	} else {
		c.Abort(&CloseError{Err: ErrProtocol, Reason: err.Error()})
	}
}

func (e *events) Bundle(bundle []byte, reliable bool) {
	c := (*Conn)(e)
	c.inboundMu.Lock()
	defer c.inboundMu.Unlock()
	if c.deaf.Load() {
		return
	}
	err := c.frames.Receive(bundle, reliable)
	if len(c.inbound) > 0 {
		c.receiver.Receive(c.inbound)
	}
	c.peer.grew(c.frames.Grown())
	clear(c.inbound)
	c.inbound = c.inbound[:0]
	if err != nil {
		e.Broken(err)
	}
}

func (e *events) Deliver(d frame.Delivery) {
	m := Message{Data: d.Data, Reliability: Reliability(d.Mode), Channel: d.Channel}
	if d.Mode == frame.Control {
		m.Reliability, m.Control = Reliable, true
	}
	if e.muted {
		(*Conn)(e).Release(m) // so that the other end, which may be closing too, can finish
		return
	}
	e.inbound = append(e.inbound, m)
}

// Notice runs on the socket's reader.
func (e *events) Notice(notice []byte) {
	c := (*Conn)(e)
	ok := true
	switch kind, body := notice[0], notice[1:]; {
	case kind == handshake.NoticeHello && c.helloParts != nil:
		var hello *handshake.Hello
		if hello, ok = c.helloParts.Add(body); ok && hello != nil {
			c.helloParts = nil
			c.hello <- hello
		}
	case kind == handshake.NoticeWelcome && c.dialled && !c.admitted:
		var welcome handshake.Welcome
		if welcome, ok = handshake.ParseWelcome(body); ok {
			c.admitted = true
			c.welcome <- welcome
		}
	case kind == handshake.NoticeToken && c.dialled:
		var renewal handshake.Renewal
		if renewal, ok = handshake.ParseRenewal(body); ok {
			c.peer.mu.Lock()
			if !c.hasEnded() {
				c.setRenewal(renewal)
			}
			c.peer.mu.Unlock()
		}
	case kind == handshake.NoticeGoodbye:
		var goodbye handshake.Goodbye
		if goodbye, ok = handshake.ParseGoodbye(body); ok {
			c.end(errorOf(goodbye, c.admitted || !c.dialled), silently)
		}
	}
	if !ok {
		e.Broken(errors.New("malformed notice"))
	}
}

// maxRenewing bounds the renewals that a link repeats for want of an acknowledgement.
const maxRenewing = 16

// Moved holds an accepted connection's new address to the rules that its first had to meet.
func (e *events) Moved(to netip.AddrPort) {
	c, p := (*Conn)(e), e.peer
	p.mu.Lock()
	if !p.accepted.remove(c) {
		p.mu.Unlock()
		return
	}
	err := p.refusal(to, false)
	p.accepted.add(c, to)
	c.renewal = handshake.Renewal{Moves: c.renewal.Moves + 1, Token: p.tokens.For(to, c.localID)}
	notice := c.renewal.Notice()
	p.mu.Unlock()
	c.renewing = slices.DeleteFunc(c.renewing, isClosed)
	switch {
	case err != nil && !errors.Is(err, ErrNotAccepting):
		c.Abort(err)
	case len(c.renewing) == maxRenewing:
		c.Abort(&CloseError{Err: ErrOverLimit, Reason: "too many changes of address"})
	default:
		c.renewing = append(c.renewing, c.link.Announce(notice))
	}
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
