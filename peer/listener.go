package peer

import (
	"context"
	"fmt"
	"net/netip"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/native"
)

// A listener answers the UDP packets of those who have no connection yet: pings,
// knocks and key exchanges.
type listener struct {
	peer    *Peer
	cookies *handshake.Cookies
	turns   handshake.Turns
	pongs   *rate.Limiter
	status  atomic.Pointer[[]byte]

	mu       sync.Mutex
	attempts attempts
}

func newListener(p *Peer) *listener {
	return &listener{
		peer:    p,
		cookies: handshake.NewCookies(2 * p.cfg.HandshakeTimeout),
		turns:   handshake.NewTurns(runtime.GOMAXPROCS(0)),
		pongs:   rate.NewLimiter(statelessRate, statelessRate),
	}
}

func (l *listener) answerPing(nonce uint64, from netip.AddrPort) {
	p, status := l.peer, l.status.Load()
	if status != nil && *status != nil && !p.gate.banned(from.Addr()) && l.pongs.Allow() {
		p.endpoint.send(&handshake.Packet{Kind: handshake.Pong, Nonce: nonce, Fingerprint: p.trust.own.Load().fingerprint, Body: *status}, from)
	}
}

// answerKnock keeps nothing: the address is not verified yet.
func (l *listener) answerKnock(nonce uint64, from netip.AddrPort) {
	if err := l.peer.gate.screen(from); err != nil {
		l.refuse(nonce, err, from)
		return
	}
	l.peer.endpoint.send(&handshake.Packet{Kind: handshake.Challenge, Nonce: nonce, Cookie: l.cookies.Issue(from, nonce)}, from)
}

// refuse sends the code of the gate's error, or asks for a fresh start.
func (l *listener) refuse(nonce uint64, why error, to netip.AddrPort) {
	code := goodbyeOf(why, handshake.CodeRetry).Code
	if code != handshake.CodeRetry {
		l.peer.reportRefusal(to, why)
	}
	l.peer.endpoint.send(&handshake.Packet{Kind: handshake.Refusal, Nonce: nonce, Code: code}, to)
}

// takeFlight passes DTLS records to their handshake.
func (l *listener) takeFlight(in *handshake.Packet, from netip.AddrPort) {
	if !l.cookies.Valid(in.Cookie, from, in.Nonce) {
		l.refuse(in.Nonce, errRetry, from) // it may be from before a restart
		return
	}
	a, err := l.attemptFor(attemptKey{from, in.Nonce}, in.Opens())
	switch {
	case err != nil:
		l.refuse(in.Nonce, err, from)
	case a != nil:
		if !in.Opens() {
			a.reach(replied)
		}
		a.exchange.Feed(in.Body)
	}
}

// attemptFor returns a flight's handshake, which it starts if the flight is a first
// one. With no room it returns neither that nor an error: the dialler's next flight may find some.
func (l *listener) attemptFor(key attemptKey, first bool) (*attempt, error) {
	p := l.peer
	l.mu.Lock()
	defer l.mu.Unlock()
	if a := l.attempts.byKey[key]; a != nil {
		return a, nil
	}
	switch err := p.gate.screen(key.from); {
	case err != nil:
		return nil, err
	case !first:
		return nil, errRetry
	case !l.attempts.makeRoom(key.from, p.cfg.MaxHandshakes):
		return nil, nil
	case !p.beginHandshake():
		return nil, ErrNotAccepting
	}

	id := p.endpoint.router.Reserve()
	ctx, cancel := p.whileOpening(context.Background(), p.cfg.HandshakeTimeout)
	a := &attempt{key: key, cancel: cancel}
	a.reach(opened)
	a.exchange = handshake.NewExchange(func(records []byte) {
		a.reach(answered)
		p.endpoint.send(&handshake.Packet{Kind: handshake.ServerFlight, Nonce: key.nonce, ConnID: id, Body: records}, key.from)
	})
	l.attempts.add(a)
	go func() {
		defer p.running.Done()
		l.accept(ctx, a, id)
		cancel()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.attempts.remove(a)
	}()
	return a, nil
}

// accept runs the listener's side of a handshake.
func (l *listener) accept(ctx context.Context, a *attempt, id uint32) {
	p, router := l.peer, l.peer.endpoint.router
	defer a.exchange.Close()
	result, err := a.exchange.Server(ctx, *p.certificate(), p.trust.clientCAs.Load() != nil, l.turns)
	var c *Conn
	if err == nil {
		session := native.Session{Keys: result.Keys, LocalID: id, RemoteID: uint32(a.key.nonce), Remote: a.key.from}
		c, err = newConn(p, router.Opener(session), false)
	}
	if err != nil {
		router.Release(id)
		p.reportRefusal(a.key.from, fmt.Errorf("the key exchange failed: %w", err))
		return
	}
	a.exchange.Finish()
	// The dialler is told of a refusal, and nobody here waits for the outcome.
	_ = answerHello(ctx, c, result.Certificates, func() {
		a.reach(greeted)
		a.exchange.Close()
	})
}
