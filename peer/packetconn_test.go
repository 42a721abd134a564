package peer_test

import (
	"fmt"
	"net"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/sleep"
	"github.com/farcall/farcall/peer"
)

func nodeOn(t *testing.T, pc net.PacketConn) *node {
	return startNode(t, func(h peer.Handler) (*peer.Peer, error) { return peer.New(pc, h, peer.Config{}) })
}

func pairOn(t *testing.T, server, client net.PacketConn) pair {
	p := pair{server: nodeOn(t, server), client: nodeOn(t, client)}
	p.up, p.down = p.client.connect(p.server)
	return p
}

// A slowSocket takes its time over each write, and then fails it if it has an error.
type slowSocket struct {
	net.PacketConn
	delay  atomic.Int64
	err    error
	closed chan struct{}
}

func (w *world) slowSocket(addr string) *slowSocket {
	return &slowSocket{PacketConn: w.socket(addr), closed: make(chan struct{})}
}

func (s *slowSocket) WriteTo(b []byte, to net.Addr) (int, error) {
	sleep.For(time.Duration(s.delay.Load()), s.closed)
	if s.err != nil {
		return 0, s.err
	}
	return s.PacketConn.WriteTo(b, to)
}

func (s *slowSocket) Close() error {
	close(s.closed)
	return s.PacketConn.Close()
}

func TestASlowWriteToCarriesBulkAndHoldsUpNoCaller(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		server, client := w.slowSocket(serverAddr), w.slowSocket(clientAddr)
		server.delay.Store(int64(time.Millisecond))
		client.delay.Store(int64(time.Millisecond))
		p := pairOn(t, server, client)
		require.NoError(t, p.up.Send(make([]byte, 200_000), peer.Delivery{}))
		for range 20 {
			pass(5 * time.Millisecond)
			assert.Zero(t, timed(func() {
				require.NoError(t, p.up.Send(nil, peer.Delivery{Now: true}))
				assert.NotZero(t, p.up.Stats().PacketsSent)
			}))
		}
		assert.Len(t, p.server.await(p.down, 21)[0].Data, 200_000)
	})
}

func TestCloseIsBoundedThoughWriteToNeverReturns(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		client := w.slowSocket(clientAddr)
		p := pairOn(t, w.socket(serverAddr), client)
		client.delay.Store(int64(time.Hour))
		send(t, p.up, "stuck")
		assert.Less(t, timed(func() { require.NoError(t, p.client.Close()) }), 5*time.Second)
	})
}

func TestDialAndPingSayWhyWriteToFailed(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		socket := w.slowSocket(clientAddr)
		socket.err = syscall.ENETUNREACH
		client := nodeOn(t, socket)
		_, err := client.Dial(t.Context(), serverAddr)
		assert.ErrorIs(t, err, socket.err)
		_, err = client.Ping(t.Context(), otherAddr)
		assert.ErrorIs(t, err, socket.err)
	})
}

// A renamingSocket shows the addresses of the socket under it as values of its own.
type renamingSocket struct {
	net.PacketConn
	outward func(net.Addr) net.Addr
	inward  func(net.Addr) net.Addr
}

func (s renamingSocket) LocalAddr() net.Addr { return s.outward(s.PacketConn.LocalAddr()) }

func (s renamingSocket) ReadFrom(b []byte) (int, net.Addr, error) {
	n, from, err := s.PacketConn.ReadFrom(b)
	if err != nil {
		return 0, nil, err
	}
	return n, s.outward(from), nil
}

func (s renamingSocket) WriteTo(b []byte, to net.Addr) (int, error) {
	return s.PacketConn.WriteTo(b, s.inward(to))
}

// A routedAddr cannot be made from its text.
type routedAddr struct{ net.Addr }

type textAddr string

func (textAddr) Network() string  { return "text" }
func (a textAddr) String() string { return string(a) }

func TestWriteToGetsTheAddressThatReadFromGave(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		server := renamingSocket{
			w.socket(serverAddr),
			func(a net.Addr) net.Addr { return routedAddr{a} },
			func(a net.Addr) net.Addr { return a.(routedAddr).Addr },
		}
		p := pairOn(t, server, w.socket(clientAddr))
		p.works()
		assert.Equal(t, net.UDPAddrFromAddrPort(at(clientAddr)), p.down.RemoteAddr())
	})
}

func TestAddressesNeedOnlyBeText(t *testing.T) {
	for _, names := range [][2]textAddr{{"alice", "bob"}, {"server:1", "client:2"}, {serverAddr, clientAddr}} {
		simulate(t, func(t *testing.T, w *world) {
			nameOf := map[string]textAddr{serverAddr: names[0], clientAddr: names[1]}
			addrOf := map[textAddr]string{names[0]: serverAddr, names[1]: clientAddr}
			socket := func(addr string) net.PacketConn {
				return renamingSocket{
					w.socket(addr),
					func(a net.Addr) net.Addr { return nameOf[a.String()] },
					func(a net.Addr) net.Addr { return net.UDPAddrFromAddrPort(at(addrOf[a.(textAddr)])) },
				}
			}
			p := pairOn(t, socket(serverAddr), socket(clientAddr))
			p.works()
			assert.Equal(t, fmt.Sprint(names[0], names[1]), p.up.String()+p.down.RemoteAddr().String())
		})
	}
}

func TestUnixDatagramSocketsCarryAConnection(t *testing.T) {
	socket := func() net.PacketConn {
		pc, err := net.ListenPacket("unixgram", filepath.Join(t.TempDir(), "s"))
		if err != nil {
			t.Skipf("this machine has no such socket: %v", err)
		}
		return pc
	}
	pairOn(t, socket(), socket()).works()
}

func TestDeadlinesLeftOnASocketDoNoHarm(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		plain, wrapped := w.socket(serverAddr), w.slowSocket(clientAddr)
		require.NoError(t, plain.SetDeadline(time.Now().Add(-time.Second)))
		require.NoError(t, wrapped.SetDeadline(time.Now().Add(time.Second)))
		p := pairOn(t, plain, wrapped)
		pass(time.Minute)
		p.works()
	})

	udp, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, udp.SetDeadline(time.Now()))
	client, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	pairOn(t, udp, client).works()
}

func TestNilPointersAreRefusedAtTheStart(t *testing.T) {
	_, err := peer.Listen("127.0.0.1:0", (*node)(nil), peer.Config{})
	assert.ErrorContains(t, err, "the handler is nil")
	_, err = peer.New((*net.UDPConn)(nil), &node{}, peer.Config{})
	assert.ErrorContains(t, err, "the packet conn is nil")
}
