package peer_test

import (
	"cmp"
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
)

const (
	serverAddr = "10.0.0.1:7777"
	clientAddr = "10.0.0.2:5000"
	otherAddr  = "10.0.0.3:5000"

	rtt = 20 * time.Millisecond
	// A handshake is a knock, two flights and a hello.
	handshakeTime = 4 * rtt
)

var (
	clean = netsim.Link{Delay: rtt / 2}
	rough = netsim.Link{Delay: rtt / 2, Jitter: 3 * time.Millisecond, Loss: 0.2, Duplicate: 0.1, Reorder: 0.2}
)

// A world is a simulated network in virtual time.
type world struct {
	*netsim.Network
	t *testing.T
}

// simulate fails if test leaves a goroutine behind once its peers are closed.
func simulate(t *testing.T, test func(t *testing.T, w *world)) {
	t.Helper()
	simulateSeed(t, 1, clean, test)
}

func simulateSeed(t *testing.T, seed uint64, link netsim.Link, test func(t *testing.T, w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, &world{netsim.New(seed, link), t}) })
}

// pass lets time pass, and then all that is due happen.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func timed(f func()) time.Duration {
	start := time.Now()
	f()
	return time.Since(start)
}

func (w *world) socket(addr string) *netsim.Conn {
	w.t.Helper()
	pc, err := w.Listen(addr)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { _ = pc.Close() })
	return pc
}

// node starts a peer.
func (w *world) node(addr string, cfg peer.Config) *node {
	w.t.Helper()
	pc := w.socket(addr)
	cfg.Logger = cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler))
	n := startNode(w.t, func(h peer.Handler) (*peer.Peer, error) { return peer.New(pc, h, cfg) })
	n.socket = pc
	return n
}

// A pair is a server and a client with a connection between them.
type pair struct {
	server, client *node
	up, down       *peer.Conn // the client's end, and the server's
}

func (w *world) pair(serverCfg, clientCfg peer.Config) pair {
	w.t.Helper()
	p := pair{server: w.node(serverAddr, serverCfg), client: w.node(clientAddr, clientCfg)}
	p.up, p.down = p.client.connect(p.server)
	return p
}

// crash stops a node without a word to anybody.
func (w *world) crash(n *node) {
	require.NoError(w.t, n.socket.Close())
	require.NoError(w.t, n.Close())
}

// A capture holds the packets that were sent.
type capture struct {
	mu      sync.Mutex
	packets []netsim.Packet
}

func (w *world) capture() *capture {
	c := &capture{}
	w.SetTap(func(p netsim.Packet) bool {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.packets = append(c.packets, p)
		return true
	})
	return c
}

func (c *capture) all() []netsim.Packet {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.packets)
}

func (c *capture) toServer() []netsim.Packet {
	return slices.DeleteFunc(c.all(), func(p netsim.Packet) bool { return p.To != at(serverAddr) })
}

func at(addr string) netip.AddrPort { return netip.MustParseAddrPort(addr) }

// A node is a peer whose handler records what happens.
type node struct {
	*peer.Peer
	t      *testing.T
	socket *netsim.Conn

	mu      sync.Mutex
	onOpen  func(*peer.Conn)
	drain   func(context.Context)
	hoard   bool // release nothing
	inboxes map[*peer.Conn]*inbox
	opened  []*peer.Conn
}

func startNode(t *testing.T, start func(peer.Handler) (*peer.Peer, error)) *node {
	t.Helper()
	n := &node{t: t, inboxes: map[*peer.Conn]*inbox{}}
	var err error
	n.Peer, err = start(n)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, n.Close())
		for _, in := range n.inboxes {
			assert.Len(t, in.causes, 1, "calls of Closed")
		}
	})
	return n
}

func (n *node) set(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
}

func (n *node) Open(c *peer.Conn) peer.Receiver {
	n.mu.Lock()
	defer n.mu.Unlock()
	in := &inbox{node: n, conn: c, more: make(chan struct{}, 1)}
	n.inboxes[c], n.opened = in, append(n.opened, c)
	if n.onOpen != nil {
		n.onOpen(c)
	}
	return in
}

// history returns every connection that was opened.
func (n *node) history() (conns []*peer.Conn) {
	n.set(func() { conns = slices.Clone(n.opened) })
	return conns
}

// connect dials a server that nobody else is dialling, and returns both ends.
func (n *node) connect(server *node, opts ...peer.DialOption) (up, down *peer.Conn) {
	n.t.Helper()
	up, err := n.Dial(n.t.Context(), server.DialAddr(), opts...)
	require.NoError(n.t, err)
	conns := server.history()
	return up, conns[len(conns)-1]
}

// refused dials, and requires an error of one kind that comes at once.
func (n *node) refused(addr string, kind error, opts ...peer.DialOption) (err error) {
	n.t.Helper()
	took := timed(func() { _, err = n.Dial(n.t.Context(), addr, opts...) })
	requireKind(n.t, err, kind)
	require.LessOrEqual(n.t, took, handshakeTime)
	return err
}

// requireKind requires that err matches these of the package's errors, and no other.
func requireKind(t *testing.T, err error, kinds ...error) {
	t.Helper()
	matches := slices.DeleteFunc([]error{
		peer.ErrNoAnswer, peer.ErrNotAccepting, peer.ErrFull, peer.ErrBanned, peer.ErrBadCredentials, peer.ErrWrongVersion,
		peer.ErrWrongFingerprint, peer.ErrUntrusted, peer.ErrClosed, peer.ErrClosedByRemote, peer.ErrTimeout, peer.ErrReset,
		peer.ErrTooSlow, peer.ErrOverLimit, peer.ErrProtocol, peer.ErrQueueFull, peer.ErrTooLarge,
	}, func(kind error) bool { return !errors.Is(err, kind) })
	require.ElementsMatch(t, kinds, matches, "the error is: %v", err)
}

// ends requires that c ends within a time, for a cause of these kinds.
func ends(t *testing.T, c *peer.Conn, within time.Duration, kinds ...error) error {
	t.Helper()
	select {
	case <-c.Context().Done():
	case <-time.After(within + 1):
		require.FailNow(t, "the connection is still open", "after %v", within)
	}
	requireKind(t, context.Cause(c.Context()), kinds...)
	return context.Cause(c.Context())
}

// An inbox is a peer.Receiver. Its node's lock guards it.
type inbox struct {
	node     *node
	conn     *peer.Conn
	more     chan struct{}
	messages []peer.Message
	causes   []error
}

func (in *inbox) Receive(messages []peer.Message) {
	in.node.set(func() {
		assert.Empty(in.node.t, in.causes, "Receive after Closed")
		in.messages = append(in.messages, messages...)
		for _, m := range messages {
			if !in.node.hoard {
				in.conn.Release(m)
			}
		}
	})
	select {
	case in.more <- struct{}{}:
	default:
	}
}

func (in *inbox) Drain(ctx context.Context) {
	var drain func(context.Context)
	if in.node.set(func() { drain = in.node.drain }); drain != nil {
		drain(ctx)
	}
}

func (in *inbox) Closed(cause error) { in.node.set(func() { in.causes = append(in.causes, cause) }) }

// taken returns what has come over c since the last call.
func (n *node) taken(c *peer.Conn) (messages []peer.Message) {
	n.set(func() { messages, n.inboxes[c].messages = n.inboxes[c].messages, nil })
	return messages
}

// await takes messages until it has count.
func (n *node) await(c *peer.Conn, count int) []peer.Message {
	n.t.Helper()
	var more chan struct{}
	n.set(func() { more = n.inboxes[c].more })
	messages, deadline := n.taken(c), time.After(time.Minute)
	for len(messages) < count {
		select {
		case <-more:
			messages = append(messages, n.taken(c)...)
		case <-deadline:
			require.FailNow(n.t, "messages are missing", "%d of %d came; the cause is %v", len(messages), count, context.Cause(c.Context()))
		}
	}
	return messages
}

func send(t *testing.T, c *peer.Conn, text string) {
	t.Helper()
	require.NoError(t, c.Send([]byte(text), peer.Delivery{}))
}

func texts(messages []peer.Message) (texts []string) {
	for _, m := range messages {
		texts = append(texts, string(m.Data))
	}
	return texts
}

// works requires that a message crosses each way, and that nothing else has.
func (p pair) works() {
	t := p.server.t
	t.Helper()
	send(t, p.up, "up")
	send(t, p.down, "down")
	require.Equal(t, []string{"up"}, texts(p.server.await(p.down, 1)))
	require.Equal(t, []string{"down"}, texts(p.client.await(p.up, 1)))
}

// join connects another client.
func (w *world) join(server *node, addr string, opts ...peer.DialOption) pair {
	w.t.Helper()
	p := pair{server: server, client: w.node(addr, peer.Config{})}
	p.up, p.down = p.client.connect(server, opts...)
	return p
}

func host(addr net.Addr) netip.Prefix {
	ip := at(addr.String()).Addr()
	return netip.PrefixFrom(ip, ip.BitLen())
}

// heap returns the bytes in use.
func heap() int {
	runtime.GC()
	runtime.GC() // the second empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// issue makes a certificate for a name and 10.0.0.1. With no issuer it is a root.
func issue(t *testing.T, issuer *tls.Certificate, name string, edits ...func(*x509.Certificate)) *tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	return issueFor(t, key, issuer, name, edits...)
}

func issueFor(t *testing.T, key crypto.Signer, issuer *tls.Certificate, name string, edits ...func(*x509.Certificate)) *tls.Certificate {
	t.Helper()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{{10, 0, 0, 1}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), BasicConstraintsValid: true, IsCA: issuer == nil,
	}
	for _, edit := range edits {
		edit(template)
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	require.NoError(t, err)
	leaf, err := x509.ParseCertificate(der)
	require.NoError(t, err)
	return &tls.Certificate{Certificate: append([][]byte{der}, issuer.Certificate...), PrivateKey: key, Leaf: leaf}
}

func pool(root *tls.Certificate) *x509.CertPool {
	roots := x509.NewCertPool()
	roots.AddCert(root.Leaf)
	return roots
}
