package peer

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/internal/packet"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/native"
)

// A DialOption changes one [Peer.Dial].
type DialOption func(*dialOptions)

type dialOptions struct {
	credentials, serverName string
	// These are pointers, as a DialOption exposes this struct, and it was released comparable.
	fetchCredentials *func(context.Context) (string, error)
	via              *transport.DialFunc
	home             *Conn // set for a detour
}

// Credentials gives the listener's [Config.Admit] a password or token of up to
// 8 KiB. It is sent encrypted, and only once the listener has been verified.
func Credentials(secret string) DialOption {
	return func(o *dialOptions) { o.credentials, o.fetchCredentials = secret, nil }
}

// CredentialsFunc is like [Credentials], for a token that expires: fetch runs
// before each dial, with the dial's context. Its error fails that dial.
// [Peer.Redial] and [Peer.StayConnected] then try again, unless it wraps [ErrBadCredentials].
// A nil fetch is ignored.
func CredentialsFunc(fetch func(context.Context) (string, error)) DialOption {
	return func(o *dialOptions) { o.fetchCredentials = &fetch }
}

// ServerName is the name that the listener's certificate must have, when it is
// dialled without a fingerprint. The default is the host in the address.
func ServerName(name string) DialOption { return func(o *dialOptions) { o.serverName = name } }

// errRetry says that the listener has forgotten the attempt.
var errRetry = errors.New("start again")

// errFetch marks the failure of a [CredentialsFunc].
var errFetch = errors.New("fetch the credentials")

// Dial connects to addr, which is "host:port" or "host:port#fingerprint". It
// gives up when ctx ends or [Config.HandshakeTimeout] has passed; once it has
// returned, ctx does not matter to the connection.
func (p *Peer) Dial(ctx context.Context, addr string, opts ...DialOption) (*Conn, error) {
	c, err := p.dial(ctx, addr, opts)
	if err != nil {
		return nil, fmt.Errorf("peer: dial %q: %w", addr, err)
	}
	return c, nil
}

func (p *Peer) dial(ctx context.Context, addr string, opts []DialOption) (*Conn, error) {
	d := dialler{peer: p}
	for _, opt := range opts {
		if opt == nil {
			return nil, errors.New("an option is nil")
		}
		opt(&d.dialOptions)
	}
	var err error
	isURL := strings.Contains(addr, "://")
	native := d.via == nil || !isURL
	if native {
		d.address, err = p.parseAddress(addr)
	}
	if err != nil && isURL {
		return nil, fmt.Errorf("%w; a URL needs web.Dial or the option web.Via", err)
	}
	if err != nil {
		return nil, err
	}
	if fetch := d.fetchCredentials; fetch != nil && *fetch != nil {
		if d.credentials, err = (*fetch)(ctx); err != nil {
			return nil, fmt.Errorf("%w: %w", errFetch, err)
		}
	}
	if err := checkCredentials(d.credentials); err != nil {
		return nil, err
	}
	if native {
		return d.dial(ctx)
	}
	return p.dialVia(ctx, addr, d.dialOptions)
}

// dial makes attempts until one has an outcome.
func (d *dialler) dial(ctx context.Context) (_ *Conn, err error) {
	attempt, cancel := d.peer.whileOpening(ctx, d.peer.cfg.HandshakeTimeout)
	defer cancel()
	if d.candidates, err = d.resolve(attempt); err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	// Without a pace, a listener that always asks for a fresh start would set one.
	pace := time.NewTicker(handshake.ResendInterval)
	defer pace.Stop()
	for {
		c, err := d.attempt(attempt)
		if errors.Is(err, errRetry) {
			select {
			case <-pace.C:
				continue
			case <-attempt.Done():
				err = context.Cause(attempt)
			}
		}
		switch {
		case err == nil:
			return c, nil
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return nil, fmt.Errorf("%w: %w", d.noAnswer(), ctx.Err())
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.Is(err, ErrNoAnswer):
			return nil, d.noAnswer()
		}
		return nil, err
	}
}

func checkCredentials(credentials string) error {
	if len(credentials) > handshake.MaxCredentials {
		return fmt.Errorf("the credentials have %d bytes; the limit is %d", len(credentials), handshake.MaxCredentials)
	}
	return nil
}

// noAnswer says how far the dial came, since each stage has causes of its own.
func (d *dialler) noAnswer() error {
	switch {
	case d.keyed:
		return fmt.Errorf("%w: the listener was verified, but did not finish admission", ErrNoAnswer)
	case d.challenged:
		return fmt.Errorf("%w: the listener is there, but the key exchange did not finish; "+
			"it may be overloaded, or the path may drop packets of %d bytes", ErrNoAnswer, packet.MaxSize)
	case d.writeErr != nil:
		return fmt.Errorf("%w: %w", ErrNoAnswer, d.writeErr)
	}
	return ErrNoAnswer
}

// whileOpening returns a context that also ends, with ErrNoAnswer or ErrClosed,
// after the timeout or when the peer stops.
func (p *Peer) whileOpening(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	if p.opening.Err() != nil {
		cancel(ErrClosed) // AfterFunc would, but not at once
	}
	stop := context.AfterFunc(p.opening, func() { cancel(ErrClosed) })
	ctx, stopTimer := context.WithTimeoutCause(ctx, timeout, ErrNoAnswer)
	return ctx, func() {
		stop()
		stopTimer()
		cancel(nil)
	}
}

// A dialler makes the attempts of one Dial.
type dialler struct {
	peer *Peer
	address
	dialOptions
	candidates []netip.AddrPort
	writeErr   error // why the latest knock could not be sent

	challenged, keyed bool // some attempt came that far
}

// A route is what the stateless exchange yields.
type route struct {
	remote netip.AddrPort
	cookie handshake.Cookie
}

func (d *dialler) attempt(ctx context.Context) (*Conn, error) {
	p, router := d.peer, d.peer.endpoint.router
	if !p.beginHandshake() {
		return nil, ErrClosed
	}
	defer p.running.Done()
	id := router.Reserve()
	c, err := d.exchangeKeys(ctx, random()<<32|uint64(id))
	if err != nil {
		router.Release(id)
		return nil, err
	}
	d.keyed = true
	c.dialledAddr, c.home = d.where, d.home
	if err := sayHello(ctx, c, d.credentials); err != nil {
		return nil, err
	}
	return c, nil
}

// exchangeKeys returns a connection that has its keys, and has not said hello.
func (d *dialler) exchangeKeys(ctx context.Context, nonce uint64) (*Conn, error) {
	p := d.peer
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	var r route
	exchange := handshake.NewExchange(func(records []byte) {
		p.endpoint.send(&handshake.Packet{Kind: handshake.ClientFlight, Nonce: nonce, Cookie: r.cookie, Body: records}, r.remote)
	})
	defer exchange.Close()
	routes := make(chan route, 1)
	var remoteID atomic.Pointer[uint32]
	defer p.endpoint.await(nonce, func(in *handshake.Packet, from netip.AddrPort) {
		switch in.Kind {
		case handshake.Challenge:
			if !slices.Contains(d.candidates, from) {
				from = d.candidates[0] // a listener with several addresses may answer from another
			}
			offer(routes, route{from, in.Cookie})
		case handshake.ServerFlight:
			if id := in.ConnID; remoteID.CompareAndSwap(nil, &id) || *remoteID.Load() == id {
				exchange.Feed(in.Body)
			} else {
				fail(errRetry) // the listener forgot the attempt, and took a repeated flight for a new one
			}
		case handshake.Refusal:
			if in.Code == handshake.CodeRetry {
				fail(errRetry)
			} else {
				fail(errorOf(handshake.Goodbye{Code: in.Code}, false))
			}
		default:
		}
	})()

	r, ok := ask(ctx, d.sendAll(&handshake.Packet{Kind: handshake.Knock, Nonce: nonce}), routes)
	if !ok {
		return nil, context.Cause(ctx)
	}
	d.challenged = true
	verdict := make(chan error, 1)
	var listenerKey string
	result, err := exchange.Client(ctx, p.trust.own.Load().toListeners(), func(chain [][]byte) error {
		err := p.verifyListener(chain, d.fingerprint, cmp.Or(d.serverName, d.host))
		listenerKey = keyOf(chain)
		offer(verdict, err)
		return err
	})
	if err != nil {
		err = &CloseError{Err: ErrProtocol, Reason: "key exchange: " + err.Error()}
	}
	if len(verdict) > 0 {
		err = cmp.Or(<-verdict, err)
	} else if err == nil {
		err = ErrUntrusted
	}
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	session := native.Session{Keys: result.Keys, LocalID: uint32(nonce), RemoteID: *remoteID.Load(), Remote: r.remote, Dialled: true}
	c, err := newConn(p, p.endpoint.router.Opener(session), true)
	if err == nil {
		c.listenerKey = listenerKey
	}
	return c, err
}

// keyOf returns the hash of the key in a chain's first certificate, or nothing if there is none.
func keyOf(chain [][]byte) string {
	if len(chain) == 0 {
		return ""
	}
	leaf, err := x509.ParseCertificate(chain[0])
	if err != nil {
		return ""
	}
	sum := keyHash(leaf)
	return string(sum[:])
}

// sendAll returns a function that sends a packet to every candidate.
func (d *dialler) sendAll(p *handshake.Packet) func() {
	encoded := p.Append(nil)
	return func() {
		sent := false
		for _, to := range d.candidates {
			d.writeErr = d.peer.endpoint.socket.Write(encoded, to)
			sent = sent || d.writeErr == nil
		}
		if sent {
			d.writeErr = nil
		}
	}
}

// ask calls send until there is an answer, or ctx ends.
func ask[T any](ctx context.Context, send func(), answers <-chan T) (answer T, ok bool) {
	resend := time.NewTicker(handshake.ResendInterval)
	defer resend.Stop()
	for ctx.Err() == nil {
		send()
		select {
		case answer = <-answers:
			return answer, true
		case <-resend.C:
		case <-ctx.Done():
		}
	}
	return answer, false
}

// offer sends v if ch has room.
func offer[T any](ch chan<- T, v T) {
	select {
	case ch <- v:
	default:
	}
}
