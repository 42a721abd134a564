package peer

import (
	"net/netip"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/farcall/farcall/internal/packet"
	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/native"
	"github.com/farcall/farcall/peer/internal/seal"
	"github.com/farcall/farcall/peer/internal/socket"
)

// statelessRate limits resets, and answers to pings, to so many a second each.
const statelessRate = 10_000

// An endpoint is a peer's UDP socket. It hands each packet to its connection, or
// to the handshake that it belongs to.
type endpoint struct {
	peer     *Peer
	socket   *socket.Socket
	router   *native.Router
	listener *listener
	tokens   *handshake.Tokens
	resets   *rate.Limiter
	served   chan struct{} // closed when the socket's reader has returned
	guest    atomic.Pointer[func(data []byte, from netip.AddrPort) (taken bool)]

	mu      sync.RWMutex
	waiters map[uint64]func(*handshake.Packet, netip.AddrPort) // by our nonce
}

func newEndpoint(p *Peer, s *socket.Socket) *endpoint {
	tokens := handshake.NewTokens(secretOf(p.certificate(), s.Addr()))
	return &endpoint{
		peer: p, socket: s, tokens: tokens, listener: newListener(p),
		router:  native.NewRouter(native.Config{Socket: s, Tokens: tokens, Timeout: p.cfg.Timeout, Repeats: !p.cfg.DisableRepeats}),
		resets:  rate.NewLimiter(statelessRate, statelessRate),
		served:  make(chan struct{}),
		waiters: map[uint64]func(*handshake.Packet, netip.AddrPort){},
	}
}

// serve is the socket's reader. Nothing that it calls may block.
func (e *endpoint) serve() {
	defer close(e.served)
	err := e.socket.Serve(e.receive)

	// Close leaves no connection, so any that is left lost its socket to somebody else.
	e.peer.stopOpening()
	if e.router.Break(&CloseError{Err: ErrClosed, Reason: err.Error()}) > 0 {
		e.peer.cfg.Logger.Warn("farcall: the socket closed under its connections", "error", err)
	}
}

func (e *endpoint) receive(data []byte, from netip.AddrPort) {
	id, sealed := seal.ConnID(data)
	if guest := e.guest.Load(); !sealed && guest != nil && (*guest)(data, from) {
		return
	}
	if len(data) > packet.MaxSize { // the limits on queued packets count on this
		return
	}
	if sealed {
		known := e.router.Route(id, data, from)
		if !known && e.peer.gate.listens && e.resets.Allow() {
			e.send(&handshake.Packet{Kind: handshake.Reset, Token: e.tokens.For(from, id)}, from)
		}
		return
	}

	in, ok := handshake.Parse(data)
	if !ok {
		return
	}
	switch in.Kind {
	case handshake.Knock:
		e.listener.answerKnock(in.Nonce, from)
	case handshake.ClientFlight:
		e.listener.takeFlight(&in, from)
	case handshake.Ping:
		e.listener.answerPing(in.Nonce, from)
	case handshake.Reset:
		e.router.Reset(in.Token)
	default:
		e.mu.RLock()
		waiter := e.waiters[in.Nonce]
		e.mu.RUnlock()
		if waiter != nil {
			answer := in // keeps the common cases off the heap
			waiter(&answer, from)
		}
	}
}

// send sends a packet that is not sealed. One that fails is lost, like any other.
func (e *endpoint) send(p *handshake.Packet, to netip.AddrPort) {
	_ = e.socket.Write(p.Append(make([]byte, 0, 64)), to)
}

// await hands the answers that carry nonce to fn, which must not block.
func (e *endpoint) await(nonce uint64, fn func(*handshake.Packet, netip.AddrPort)) (stop func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.waiters[nonce] = fn
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.waiters, nonce)
	}
}

// close closes the socket, and waits for its reader.
func (e *endpoint) close() error {
	err := e.socket.Close()
	<-e.served
	return err
}
