package peer

import (
	"context"
	"errors"
	"fmt"

	"github.com/farcall/farcall/internal/carrier"
)

// A Carrier names what a connection travels over.
type Carrier string

// The carriers. The last two need package web.
const (
	UDP       Carrier = "udp"
	WebRTC    Carrier = carrier.WebRTC    // "webrtc"
	WebSocket Carrier = carrier.WebSocket // "websocket"
)

// Carrier returns what the connection travels over. It is for tools and
// overlays: every carrier keeps the same contracts.
func (c *Conn) Carrier() Carrier {
	if named, ok := c.outer().nest.mux.Carrier.(carrier.Named); ok {
		return Carrier(named.Name())
	}
	return UDP
}

// ownsAddress reports whether no other process can be at the connection's address
// while it lasts. TCP has ports of its own, and a proxy hides even those.
func (c *Conn) ownsAddress() bool { return c.Carrier() != WebSocket }

func startWriter(c *Conn) {
	if stream, ok := c.outer().nest.mux.Carrier.(carrier.Stream); ok {
		c.writer.SetStream(stream)
	}
	c.writer.Start(c.carrier)
}

// dialVia is Dial over the carrier that o.via opens.
func (p *Peer) dialVia(ctx context.Context, addr string, o dialOptions) (*Conn, error) {
	if !p.beginHandshake() {
		return nil, ErrClosed
	}
	defer p.running.Done()
	attempt, cancel := p.whileOpening(ctx, p.cfg.HandshakeTimeout)
	defer cancel()

	var c *Conn
	path, err := (*o.via)(attempt, addr, innerPeer{p}.Settings())
	if err == nil {
		c, err = newConn(p, path.Open, true)
	}
	if err == nil {
		c.dialledAddr, c.via, c.home = path.Addr, o.via, o.home
		err = sayHello(attempt, c, o.credentials)
	}
	switch {
	case err == nil:
		return c, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return nil, fmt.Errorf("%w: %w", ErrNoAnswer, ctx.Err())
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case attempt.Err() != nil:
		return nil, context.Cause(attempt)
	}
	return nil, err
}
