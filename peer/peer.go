package peer

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/internal/packet"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer/internal/adapter"
	"github.com/farcall/farcall/peer/internal/socket"
	"github.com/farcall/farcall/peer/internal/writer"
)

// A Peer is one socket and the connections on it. It is safe for concurrent use.
type Peer struct {
	cfg       Config
	handler   Handler
	instance  uint64
	trust     trust
	addresses *adapter.Book
	endpoint  *endpoint
	admission admission
	gate      gate
	budget    budget
	redials   redials
	writers   *writer.Pool

	// opening ends when the peer stops making connections.
	opening    context.Context
	endOpening context.CancelFunc
	openingMu  sync.Mutex     // held to end opening, and to add a handshake to running
	running    sync.WaitGroup // handshakes and connections

	// A second Close waits on a channel: under testing/synctest, waiting on a sync.Once would stop the clock.
	closing  atomic.Bool
	closed   chan struct{}
	closeErr error
}

// Listen returns a peer that accepts connections at a UDP address such as
// ":7777", and can dial too.
func Listen(addr string, h Handler, cfg Config) (*Peer, error) { return open(addr, h, cfg, true) }

// Client returns a peer that only dials, from a port that the system picks.
func Client(h Handler, cfg Config) (*Peer, error) { return open(":0", h, cfg, false) }

// New is like [Listen], on any packet conn. The peer owns pc from then on, and
// closes it even if New fails.
//
// Its WriteTo may wait: up to [Config.SocketBuffer] bytes queue for it, and
// further packets are lost. It is given the addresses that its ReadFrom gave,
// which are told apart by their text. If its LocalAddr is not an IP address with
// a port, [Peer.Dial] takes such a text in place of "host:port".
func New(pc net.PacketConn, h Handler, cfg Config) (*Peer, error) {
	if isNil(pc) {
		return nil, errors.New("peer: the packet conn is nil")
	}
	return start(pc, h, cfg, true)
}

func open(addr string, h Handler, cfg Config, listens bool) (*Peer, error) {
	pc, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, fmt.Errorf("peer: %w", err)
	}
	return start(pc, h, cfg, listens)
}

func start(pc net.PacketConn, h Handler, cfg Config, listens bool) (_ *Peer, err error) {
	defer func() {
		if err != nil {
			_ = pc.Close()
		}
	}()
	if isNil(h) {
		return nil, errors.New("peer: the handler is nil; pass an *rpc3.RPC")
	}
	if cfg, err = cfg.withDefaults(); err != nil {
		return nil, err
	}
	own, err := newOwnCertificate(cfg.Certificate)
	if err != nil {
		return nil, err
	}
	conn, addresses := adapt(pc, cfg.SocketBuffer)
	p := &Peer{
		cfg: cfg, handler: h, instance: random(), addresses: addresses,
		gate:    gate{listens: listens, maxConns: cfg.MaxConns, maxPerAddr: cfg.MaxConnsPerAddr},
		writers: writer.NewPool(),
		closed:  make(chan struct{}),
	}
	p.trust.own.Store(own)
	p.trust.rootCAs.Store(cfg.RootCAs)
	p.trust.clientCAs.Store(cfg.ClientCAs)
	p.admission = admission{
		cfg: &p.cfg, trust: &p.trust,
		running: make(chan struct{}, cfg.MaxHandshakes), atDoors: make(chan struct{}, max(cfg.MaxHandshakes/2, 1)),
	}
	p.budget.limit, p.budget.conns = int64(cfg.MaxBuffered), p.gate.all
	p.opening, p.endOpening = context.WithCancel(context.Background())
	p.endpoint = newEndpoint(p, socket.New(conn, cfg.SocketBuffer))
	go p.endpoint.serve()
	return p, nil
}

func isNil(v any) bool {
	r := reflect.ValueOf(v)
	return !r.IsValid() || r.Kind() == reflect.Pointer && r.IsNil()
}

// adapt returns a conn that behaves like a UDP socket.
func adapt(pc net.PacketConn, buffer int) (net.PacketConn, *adapter.Book) {
	if _, ok := packet.AsConn(pc); ok {
		return pc, nil
	}
	c := adapter.New(pc, buffer)
	return c, c.Book
}

func random() uint64 {
	var b [8]byte
	rand.Read(b[:])
	return binary.BigEndian.Uint64(b[:])
}

// Addr returns the socket's local address.
func (p *Peer) Addr() net.Addr { return p.endpoint.socket.Addr() }

// Fingerprint returns what a dialler puts after "#" to be sure of reaching this
// peer: the SHA-256 of its public key, in hex.
func (p *Peer) Fingerprint() string { return hex.EncodeToString(p.trust.own.Load().fingerprint[:]) }

// DialAddr returns "host:port#fingerprint", for [Peer.Dial]. The host is that of
// [Peer.Addr]: if it is unspecified, as after Listen(":7777"), the address is
// good on this machine only.
func (p *Peer) DialAddr() string { return p.Addr().String() + "#" + p.Fingerprint() }

// Conns returns the open connections, oldest first, without those to rooms that they carry.
func (p *Peer) Conns() []*Conn { return p.gate.open() }

// Shutdown admits nobody new, to the peer or to a room, and tells its clients. It waits
// until they have left their rooms, lets running requests finish, then closes like
// [Peer.Close]. If ctx ends first, it closes without delivering what is still
// queued, and returns ctx's error.
func (p *Peer) Shutdown(ctx context.Context) error {
	p.stopOpening()
	for _, c := range p.Conns() {
		if listener, ok := c.inbound.receiver.(transport.ShutdownListener); ok {
			listener.ShuttingDown()
		}
	}
	awaitRooms(ctx, p.Conns())
	var draining sync.WaitGroup
	for _, outer := range p.Conns() {
		for _, c := range append(outer.nest.opened(), outer) {
			draining.Go(func() { c.inbound.receiver.Drain(ctx) })
		}
	}
	draining.Wait()
	defer context.AfterFunc(ctx, func() {
		for _, c := range p.gate.all() {
			c.Abort(ErrClosed)
		}
	})()
	return cmp.Or(p.Close(), ctx.Err())
}

// Close closes every connection, waits a bounded time while what they have
// queued is delivered, and closes the socket. It never waits for a handler, so
// a handler may call it. Calling it again does no harm.
func (p *Peer) Close() error {
	if !p.closing.Swap(true) {
		p.closeErr = p.closeNow()
		close(p.closed)
	}
	<-p.closed
	return p.closeErr
}

// beginHandshake adds one to p.running, unless the peer has stopped making connections.
func (p *Peer) beginHandshake() bool {
	p.openingMu.Lock()
	defer p.openingMu.Unlock()
	if p.opening.Err() != nil {
		return false
	}
	p.running.Add(1)
	return true
}

// stopOpening ends the handshakes, and refuses new ones.
func (p *Peer) stopOpening() {
	p.gate.close()
	p.openingMu.Lock()
	defer p.openingMu.Unlock()
	p.endOpening()
}

func (p *Peer) closeNow() error {
	p.stopOpening()
	for _, c := range p.Conns() {
		_ = c.Close()
	}
	p.running.Wait()
	if err := p.endpoint.close(); err != nil && !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("peer: %w", err)
	}
	return nil
}
