package peer

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/farcall/farcall/internal/workers"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer/internal/adapter"
	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/socket"
)

// A Peer is one socket and the connections on it. It is safe for concurrent use.
type Peer struct {
	cfg         Config
	handler     Handler
	socket      *socket.Socket
	addresses   *adapter.Book
	listens     bool
	instance    uint64
	cert        tls.Certificate
	fingerprint [sha256.Size]byte
	cookies     *handshake.Cookies
	tokens      *handshake.Tokens
	turns       handshake.Turns
	resets      *rate.Limiter
	pongs       *rate.Limiter
	status      atomic.Pointer[[]byte]
	budget      budget
	writers     workers.Pool

	// opening ends when the peer stops making connections.
	opening     context.Context
	stopOpening context.CancelFunc
	admitting   chan struct{}  // holds a slot for each running Admit
	running     sync.WaitGroup // handshakes and connections; added to under mu
	served      chan struct{}  // closed when the socket's reader has returned

	// A second Close waits on a channel: under testing/synctest, waiting on a sync.Once would stop the clock.
	closing  atomic.Bool
	closed   chan struct{}
	closeErr error

	mu        sync.RWMutex
	routes    map[uint32]*Conn // by our connection ID; nil reserves an ID
	conns     map[*Conn]struct{}
	accepted  roster
	attempts  attempts
	waiters   map[uint64]func(*handshake.Packet, netip.AddrPort) // by our nonce
	resetable map[handshake.Token]*Conn
	bans      banList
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
	cert := cfg.Certificate
	if cert == nil {
		if cert, err = selfSigned(); err != nil {
			return nil, err
		}
	}
	fingerprint, err := fingerprintOf(cert)
	if err != nil {
		return nil, err
	}
	conn, addresses := adapt(pc, cfg.SocketBuffer)
	p := &Peer{
		cfg: cfg, handler: h, socket: socket.New(conn, cfg.SocketBuffer), addresses: addresses, listens: listens,
		instance: random(), cert: *cert, fingerprint: fingerprint,
		cookies:   handshake.NewCookies(2 * cfg.HandshakeTimeout),
		tokens:    handshake.NewTokens(secretOf(cert, pc.LocalAddr())),
		turns:     handshake.NewTurns(runtime.GOMAXPROCS(0)),
		resets:    rate.NewLimiter(statelessRate, statelessRate),
		pongs:     rate.NewLimiter(statelessRate, statelessRate),
		admitting: make(chan struct{}, cfg.MaxHandshakes),
		served:    make(chan struct{}),
		closed:    make(chan struct{}),
		routes:    map[uint32]*Conn{},
		conns:     map[*Conn]struct{}{},
		waiters:   map[uint64]func(*handshake.Packet, netip.AddrPort){},
		resetable: map[handshake.Token]*Conn{},
	}
	p.writers.Yield = true
	p.opening, p.stopOpening = context.WithCancel(context.Background())
	go p.serve()
	return p, nil
}

func isNil(v any) bool {
	r := reflect.ValueOf(v)
	return !r.IsValid() || r.Kind() == reflect.Pointer && r.IsNil()
}

// adapt spares only the very types that are known not to wait: one that embeds them may.
func adapt(pc net.PacketConn, buffer int) (net.PacketConn, *adapter.Book) {
	switch pc.(type) {
	case *net.UDPConn, *netsim.Conn:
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
func (p *Peer) Addr() net.Addr { return p.socket.Addr() }

// Fingerprint returns what a dialler puts after "#" to be sure of reaching this
// peer: the SHA-256 of its public key, in hex.
func (p *Peer) Fingerprint() string { return hex.EncodeToString(p.fingerprint[:]) }

// DialAddr returns "host:port#fingerprint", for [Peer.Dial]. The host is that of
// [Peer.Addr]: if it is unspecified, as after Listen(":7777"), the address is
// good on this machine only.
func (p *Peer) DialAddr() string { return p.Addr().String() + "#" + p.Fingerprint() }

// Conns returns the open connections, oldest first.
func (p *Peer) Conns() []*Conn {
	p.mu.RLock()
	conns := slices.DeleteFunc(slices.Collect(maps.Keys(p.conns)), (*Conn).hasEnded)
	p.mu.RUnlock()
	for _, c := range conns {
		<-c.opened // so that the handler knows each, and each that it knows is here
	}
	slices.SortFunc(conns, func(a, b *Conn) int { return cmp.Compare(a.id, b.id) })
	return conns
}

// routed returns all the connections that have keys: those that are not yet
// admitted, and those that are closing, too.
func (p *Peer) routed() []*Conn {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.DeleteFunc(slices.Collect(maps.Values(p.routes)), func(c *Conn) bool { return c == nil })
}

// Shutdown admits nobody new, lets running requests finish, then closes like
// [Peer.Close]. If ctx ends first, it closes without delivering what is still
// queued, and returns ctx's error.
func (p *Peer) Shutdown(ctx context.Context) error {
	p.stop()
	var draining sync.WaitGroup
	for _, c := range p.Conns() {
		draining.Go(func() { c.receiver.Drain(ctx) })
	}
	draining.Wait()
	defer context.AfterFunc(ctx, func() {
		for _, c := range p.routed() {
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

// stop ends the handshakes, and refuses new ones.
func (p *Peer) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopOpening()
}

func (p *Peer) closeNow() error {
	p.stop()
	for _, c := range p.Conns() {
		_ = c.Close()
	}
	p.running.Wait()
	err := p.socket.Close()
	<-p.served
	if err != nil && !errors.Is(err, net.ErrClosed) {
		return fmt.Errorf("peer: %w", err)
	}
	return nil
}

// reserveID returns a connection ID that is ours until forget. p.mu must be held.
func (p *Peer) reserveID() uint32 {
	for {
		id := uint32(random())
		if _, taken := p.routes[id]; !taken {
			p.routes[id] = nil
			return id
		}
	}
}

func (p *Peer) forget(id uint32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if c := p.routes[id]; c != nil && p.resetable[c.renewal.Token] == c {
		delete(p.resetable, c.renewal.Token)
	}
	delete(p.routes, id)
}
