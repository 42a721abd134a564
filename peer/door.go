package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"runtime"
	"sync"

	"github.com/pion/dtls/v3"
	"golang.org/x/time/rate"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer/internal/handshake"
)

// This file implements transport.Carriers, which documents each method.

const (
	// doorShare divides Config.MaxHandshakes for each door.
	doorShare = 4
	// refusalRate is how many handshakes a second a door spends on telling an address why it may not connect.
	refusalRate = 50
)

func (i innerPeer) Settings() transport.Settings {
	cfg := &i.peer.cfg
	s := transport.Settings{Timeout: cfg.Timeout}
	if cfg.RootCAs != nil || cfg.InsecureSkipVerify {
		s.TLS = &tls.Config{RootCAs: cfg.RootCAs, InsecureSkipVerify: cfg.InsecureSkipVerify} //nolint:gosec // the user's choice
	}
	return s
}

func (i innerPeer) Certificate() []byte      { return i.peer.certificate().Certificate[0] }
func (i innerPeer) Socket() transport.Socket { return i.peer.endpoint.socket }

func (i innerPeer) ShareSocket(guest func([]byte, netip.AddrPort) bool) error {
	switch {
	case !i.peer.gate.listens:
		return errors.New("the peer only dials; make it with peer.Listen or peer.New")
	case i.peer.opening.Err() != nil:
		return ErrClosed
	case !i.peer.endpoint.guest.CompareAndSwap(nil, &guest):
		return errors.New("the peer has a gateway already")
	}
	return nil
}

func (i innerPeer) NewDoor() transport.Door {
	return &door{
		peer:     i.peer,
		turns:    handshake.NewTurns(max(runtime.GOMAXPROCS(0)/2, 1)),
		refusals: rate.NewLimiter(refusalRate, refusalRate),
	}
}

// A door is to another kind of carrier what the listener is to the peer's own.
type door struct {
	peer     *Peer
	turns    handshake.Turns
	refusals *rate.Limiter

	mu       sync.Mutex
	attempts attempts
}

// Begin lets some in that the gate will refuse, as only a connection can tell a browser why.
func (d *door) Begin(from netip.AddrPort) (transport.Handshake, error) {
	p := d.peer
	if err := p.gate.screen(from); err != nil && !d.refusals.Allow() {
		p.reportRefusal(from, err)
		return nil, err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.attempts.makeRoom(from, max(p.cfg.MaxHandshakes/doorShare, 1)) {
		err := &CloseError{Err: ErrFull, Reason: "too many handshakes are in progress"}
		p.reportRefusal(from, err)
		return nil, err
	}
	if !p.beginHandshake() {
		return nil, ErrNotAccepting
	}
	ctx, cancel := p.whileOpening(context.Background(), p.cfg.HandshakeTimeout)
	e := &entrant{door: d, ctx: ctx, attempt: attempt{key: attemptKey{from, random()}, cancel: cancel}}
	e.reach(opened)
	d.attempts.add(&e.attempt)
	return e, nil
}

// An entrant is a handshake at a door.
type entrant struct {
	attempt
	door *door
	ctx  context.Context
}

func (e *entrant) Context() context.Context { return e.ctx }

func (e *entrant) DTLS(send func(records []byte)) transport.KeyExchange {
	e.exchange = handshake.NewExchange(func(records []byte) {
		e.reach(answered)
		send(records)
	})
	return keyExchange{e}
}

func (e *entrant) Accept(open carrier.Opener) error {
	c, err := newConn(e.door.peer, open, false)
	if err != nil {
		return err
	}
	return answerHello(e.ctx, c, nil, func() { e.reach(greeted) })
}

func (e *entrant) End() {
	d := e.door
	defer d.peer.running.Done()
	e.cancel()
	d.mu.Lock()
	defer d.mu.Unlock()
	d.attempts.remove(&e.attempt)
}

type keyExchange struct{ entrant *entrant }

func (k keyExchange) Feed(records []byte) {
	if flight := (handshake.Packet{Body: records}); !flight.Opens() {
		k.entrant.reach(replied)
	}
	k.entrant.exchange.Feed(records)
}

func (k keyExchange) Run() (*dtls.State, error) {
	e := k.entrant
	return e.exchange.PlainServer(e.ctx, *e.door.peer.certificate(), e.door.turns)
}

func (k keyExchange) Close() { k.entrant.exchange.Close() }
