package peer

import (
	"net/netip"

	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/link"
	"github.com/farcall/farcall/peer/internal/seal"
)

// statelessRate limits resets, and answers to pings, to so many a second each.
const statelessRate = 10_000

// serve is the socket's reader. Nothing that it calls may block.
func (p *Peer) serve() {
	defer close(p.served)
	err := p.socket.Serve(p.receive)

	// Close leaves no connection, so any that is left lost its socket to somebody else.
	p.stop()
	orphans := p.routed()
	if len(orphans) > 0 {
		p.cfg.Logger.Warn("farcall: the socket closed under its connections", "error", err)
	}
	for _, c := range orphans {
		c.end(&CloseError{Err: ErrClosed, Reason: err.Error()}, silently)
	}
}

func (p *Peer) receive(packet []byte, from netip.AddrPort) {
	if len(packet) > link.MaxPacket { // the limits on queued packets count on this
		return
	}
	if id, sealed := seal.ConnID(packet); sealed {
		p.mu.RLock()
		c, known := p.routes[id]
		p.mu.RUnlock()
		switch {
		case c != nil:
			c.link.Receive(packet, from)
		case !known && p.listens && p.resets.Allow():
			p.send(&handshake.Packet{Kind: handshake.Reset, Token: p.tokens.For(from, id)}, from)
		}
		return
	}

	in, ok := handshake.Parse(packet)
	if !ok {
		return
	}
	switch in.Kind {
	case handshake.Knock:
		p.answerKnock(in.Nonce, from)
	case handshake.ClientFlight:
		p.takeFlight(&in, from)
	case handshake.Ping:
		p.answerPing(in.Nonce, from)
	case handshake.Reset:
		p.mu.RLock()
		c := p.resetable[in.Token]
		p.mu.RUnlock()
		if c != nil {
			c.end(ErrReset, silently)
		}
	default:
		p.mu.RLock()
		waiter := p.waiters[in.Nonce]
		p.mu.RUnlock()
		if waiter != nil {
			answer := in // keeps the common cases off the heap
			waiter(&answer, from)
		}
	}
}

// send sends a packet that is not sealed. One that fails is lost, like any other.
func (p *Peer) send(packet *handshake.Packet, to netip.AddrPort) {
	_ = p.socket.Write(packet.Append(make([]byte, 0, 64)), to)
}

// await hands the answers that carry nonce to fn, which must not block.
func (p *Peer) await(nonce uint64, fn func(*handshake.Packet, netip.AddrPort)) (stop func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiters[nonce] = fn
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiters, nonce)
	}
}
