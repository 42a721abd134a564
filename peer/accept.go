package peer

import (
	"context"
	"errors"
	"net/netip"

	"github.com/farcall/farcall/peer/internal/handshake"
)

// answerKnock keeps nothing: the address is not verified yet.
func (p *Peer) answerKnock(nonce uint64, from netip.AddrPort) {
	p.mu.RLock()
	err := p.refusal(from, true)
	p.mu.RUnlock()
	if err != nil {
		p.refuse(nonce, goodbyeOf(err, handshake.CodeNotAccepting).Code, from)
		return
	}
	p.send(&handshake.Packet{Kind: handshake.Challenge, Nonce: nonce, Cookie: p.cookies.Issue(from, nonce)}, from)
}

func (p *Peer) refuse(nonce uint64, code handshake.Code, to netip.AddrPort) {
	p.send(&handshake.Packet{Kind: handshake.Refusal, Nonce: nonce, Code: code}, to)
}

// takeFlight passes DTLS records to their handshake, which it starts if need be.
func (p *Peer) takeFlight(in *handshake.Packet, from netip.AddrPort) {
	key := attemptKey{from, in.Nonce}
	if !p.cookies.Valid(in.Cookie, from, in.Nonce) {
		p.refuse(in.Nonce, handshake.CodeRetry, from) // it may be from before a restart
		return
	}
	p.mu.Lock()
	a := p.attempts.byKey[key]
	var err error
	if a == nil {
		if err = p.refusal(from, true); err == nil && !in.Opens() {
			err = errRetry
		}
		// With no room the flight is dropped, and the dialler's next may find some.
		if err == nil && p.attempts.makeRoom(from, p.cfg.MaxHandshakes) {
			a = p.startAttempt(key)
		}
	}
	p.mu.Unlock()
	switch {
	case a != nil:
		if !in.Opens() {
			a.reach(replied)
		}
		a.exchange.Feed(in.Body)
	case err != nil:
		p.refuse(in.Nonce, goodbyeOf(err, handshake.CodeRetry).Code, from)
	}
}

// startAttempt needs p.mu held.
func (p *Peer) startAttempt(key attemptKey) *attempt {
	id := p.reserveID()
	ctx, cancel := p.whileOpening(context.Background(), p.cfg.HandshakeTimeout)
	a := &attempt{key: key, cancel: cancel}
	a.reach(opened)
	a.exchange = handshake.NewExchange(func(records []byte) {
		a.reach(answered)
		p.send(&handshake.Packet{Kind: handshake.ServerFlight, Nonce: key.nonce, ConnID: id, Body: records}, key.from)
	})
	p.attempts.add(a)
	p.running.Go(func() {
		p.accept(ctx, a, id)
		cancel()
		p.mu.Lock()
		defer p.mu.Unlock()
		p.attempts.remove(a)
	})
	return a
}

// accept is the listener's side of a handshake.
func (p *Peer) accept(ctx context.Context, a *attempt, id uint32) {
	defer a.exchange.Close()
	result, err := a.exchange.Server(ctx, p.cert, p.cfg.ClientCAs != nil, p.turns)
	var c *Conn
	if err == nil {
		c, err = p.newConn(result.Keys, id, uint32(a.key.nonce), a.key.from, false)
	}
	if err != nil {
		p.forget(id)
		return
	}

	select {
	case hello := <-c.hello:
		a.reach(greeted)
		a.exchange.Close()
		err = p.welcome(ctx, c, hello, result.Certificates)
	case <-c.ended:
		err = c.cause
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		if ctx.Err() != nil {
			err = &CloseError{Err: ErrNotAccepting, Reason: "the handshake was cut short"}
		}
		c.endWith(err, goodbyeOf(err, handshake.CodeBadCredentials), abruptly)
		c.teardown()
	}
}

// welcome admits a dialler, or returns why not.
func (p *Peer) welcome(ctx context.Context, c *Conn, hello *handshake.Hello, chain [][]byte) (err error) {
	if c.identity, err = p.admit(ctx, c, hello, chain); err != nil {
		return err
	}
	c.instance = hello.Instance
	var addr netip.AddrPort
	err = c.establish(hello.Terms, func() error {
		if isClosed(c.ended) {
			return c.cause
		}
		addr = c.link.Remote() // under the lock, so that Moved hears of any later change
		// Only now, with the handshake complete, has a dialler earned the right to replace a connection.
		for _, old := range p.accepted.byAddr[addr] {
			if old.instance != c.instance {
				old.end(&CloseError{Err: ErrReset, Reason: "another peer has connected from its address"}, silently)
			}
		}
		p.accepted.removeEnded(addr)
		if err := p.refusal(addr, false); err != nil {
			return err
		}
		p.accepted.add(c, addr)
		return nil
	})
	if errors.Is(err, ErrClosed) {
		return ErrNotAccepting
	} else if err != nil {
		return err
	}
	w := handshake.Welcome{Version: hello.Version(), Token: p.tokens.For(addr, c.localID), Terms: c.terms()}
	c.welcomed = c.link.Announce(w.Notice())
	c.start()
	return nil
}

// refusal returns why an address may not connect now, or nil. Early in a
// handshake, one that has a connection may be about to replace it. p.mu must be held.
func (p *Peer) refusal(addr netip.AddrPort, early bool) error {
	perAddr := p.cfg.MaxConnsPerAddr
	if perAddr == 0 && !addr.Addr().IsLoopback() {
		perAddr = defaultConnsPerAddr
	}
	switch {
	case !p.listens || p.opening.Err() != nil:
		return ErrNotAccepting
	case p.bans.has(addr.Addr()):
		return ErrBanned
	case early && len(p.accepted.byAddr[addr]) > 0:
		return nil
	case p.accepted.total >= p.cfg.MaxConns, perAddr > 0 && p.accepted.perHost[hostOf(addr)] >= perAddr:
		return ErrFull
	}
	return nil
}
