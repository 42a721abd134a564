package peer

import (
	"context"
	"time"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/transport"
)

// This file implements package transport, which documents each method.

func init() {
	transport.Of = func(conn any) transport.Conn { return innerConn{conn.(*Conn)} }
	transport.PeerOf = func(peer any) transport.Peer { return innerPeer{peer.(*Peer)} }
	transport.Via = func(dial transport.DialFunc) any {
		return DialOption(func(o *dialOptions) { o.via = &dial })
	}
}

type innerConn struct{ conn *Conn }

func (i innerConn) WireVersion() int      { return i.conn.wireVersion }
func (i innerConn) ListenerKey() string   { return i.conn.outer().listenerKey }
func (i innerConn) Lend()                 { i.conn.inbound.frames.Lend() }
func (i innerConn) BeforeClose(fn func()) { i.conn.closer.beforeClose(fn) }
func (i innerConn) Cork()                 { i.conn.writer.Cork() }
func (i innerConn) Uncork()               { i.conn.writer.Uncork() }

func (i innerConn) SetBacklog(channel uint8, bytes int) { i.conn.sender.SetLimit(channel, bytes) }

// Unanswered also counts a silence far longer than the time between keep-alives, for a carrier that cannot tell more.
func (i innerConn) Unanswered() (owed, normal time.Duration) {
	const longSilence = 3 * time.Second
	stats := i.conn.carrier.Stats()
	return max(stats.Unanswered, stats.Silence-longSilence), stats.ProbeTimeout
}

func (i innerConn) TakeUnsent(see func(data []byte)) {
	if !i.conn.closer.atMost(graceful) {
		i.conn.sender.TakeUnsent(see)
	}
}

func (i innerConn) Flush(b *transport.Batch) {
	i.conn.sender.Release()
	i.conn.writer.Flush(b)
}

func (i innerConn) Offer(channel uint8, msg []byte, tag uint64) {
	i.conn.sender.Offer(channel, msg, tag)
}

func (i innerConn) Collect(into []transport.Fate) []transport.Fate {
	return i.conn.sender.Collect(into)
}

// Allowance counts on no more than twice what left last time, as the rate says
// nothing of an outage, or of the share that other messages take.
func (i innerConn) Allowance(horizon time.Duration) int {
	now, rate := i.conn.carrier.Capacity()
	later := min(rate*horizon.Seconds(), 2*float64(i.conn.sender.OffersSent()))
	return now + int(later) + carrier.MaxBundle
}

type innerPeer struct{ peer *Peer }

func (i innerPeer) Stopping() <-chan struct{} { return i.peer.opening.Done() }

func (i innerPeer) Accept(ctx context.Context, open carrier.Opener) error {
	_, err := i.greet(ctx, open, false, func(ctx context.Context, c *Conn) error {
		return answerHello(ctx, c, nil, func() {})
	})
	return err
}

func (i innerPeer) Dial(ctx context.Context, open carrier.Opener, credentials string) (any, error) {
	if err := checkCredentials(credentials); err != nil {
		return nil, err
	}
	return i.greet(ctx, open, true, func(ctx context.Context, c *Conn) error { return sayHello(ctx, c, credentials) })
}

func (i innerPeer) greet(ctx context.Context, open carrier.Opener, dialled bool, side func(context.Context, *Conn) error) (*Conn, error) {
	p := i.peer
	if !p.beginHandshake() {
		return nil, ErrClosed
	}
	defer p.running.Done()
	ctx, cancel := p.whileOpening(ctx, p.cfg.HandshakeTimeout)
	defer cancel()
	c, err := newConn(p, open, dialled)
	if err != nil {
		return nil, err
	}
	if err := side(ctx, c); err != nil {
		return nil, err
	}
	return c, nil
}
