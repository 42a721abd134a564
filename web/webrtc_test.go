//go:build !js

package web_test

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"net/netip"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
	"github.com/farcall/farcall/web/internal/webtest"
)

var serverIP = netip.MustParseAddrPort(serverAddr)

func heapAndStacks() int {
	runtime.GC()
	runtime.GC() // empties the pools
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc + m.StackInuse)
}

func TestAnUnverifiedAddressCostsNoMemoryAndGainsNoBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		victim := netip.MustParseAddrPort("10.9.9.9:9")
		var reflected atomic.Int64
		var response atomic.Value // to the victim's challenge, and so to nobody else's
		s.network.SetTap(func(p netsim.Packet) bool {
			if p.To == victim {
				reflected.Add(int64(len(p.Data)))
				response.Store(webtest.Respond(p.Data))
			}
			return true
		})
		check := webtest.Check(webtest.NewName())
		clientHello := append([]byte{22, 0xfe, 0xfd, 0, 0, 0, 0, 0, 0, 0, 0, 0, 100, 1}, make([]byte, 99)...)
		for _, packet := range [][]byte{check, clientHello, check} {
			before := reflected.Load()
			s.network.Inject(netsim.Packet{From: victim, To: serverIP, Data: packet})
			time.Sleep(time.Second)
			assert.LessOrEqual(t, reflected.Load()-before, int64(len(packet)))
		}
		require.Positive(t, reflected.Load(), "it was challenged")

		s.network.SetTap(nil)
		before := heapAndStacks()
		for i := range 5000 {
			from := netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 8, byte(i >> 8), byte(i)}), 9)
			for _, packet := range [][]byte{response.Load().([]byte), check, clientHello} {
				s.network.Inject(netsim.Packet{From: from, To: serverIP, Data: packet})
			}
			time.Sleep(100 * time.Microsecond)
		}
		time.Sleep(time.Second)
		assert.Less(t, heapAndStacks()-before, 200<<10)
		c, _ := s.connect(peer.WebRTC)
		c.requireWorks()
	})
}

// stall has a real address get as far as a session, and then say no more.
func (s *scene) stall(addr string) *netsim.Conn {
	socket, err := s.network.Listen(addr)
	require.NoError(s.t, err)
	s.t.Cleanup(func() { _ = socket.Close() })
	check := webtest.Check(webtest.NewName())
	_, _ = socket.WriteToUDPAddrPort(check, serverIP)
	go func() {
		buf := make([]byte, 1500)
		if n, _, err := socket.ReadFromUDPAddrPort(buf); err == nil {
			_, _ = socket.WriteToUDPAddrPort(webtest.Respond(buf[:n]), serverIP)
			_, _ = socket.WriteToUDPAddrPort(check, serverIP)
		}
	}()
	return socket
}

func openingSessions() int {
	synctest.Wait()
	stacks := make([]byte, 1<<20)
	return bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("rtc.(*session).open("))
}

func TestStalledHandshakesAreBoundedAndCrowdOutNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{peer: peer.Config{MaxHandshakes: 16}})
		for port := range 100 {
			s.stall(fmt.Sprintf("10.7.0.1:%d", port+1))
		}
		time.Sleep(6 * delay)
		assert.Equal(t, 16/4, openingSessions())

		for _, over := range allCarriers {
			start := time.Now()
			c, _ := s.connect(over)
			assert.Less(t, time.Since(start), 16*delay+time.Millisecond, over)
			require.NoError(t, c.peer.Close())
		}
		time.Sleep(6 * time.Second)
		assert.Zero(t, openingSessions(), "they time out")

		for host := range 100 { // many hosts fill the web's room, but not the peer's own
			s.stall(fmt.Sprintf("10.7.1.%d:1", host+1))
		}
		time.Sleep(6 * delay)
		start := time.Now()
		s.connect(peer.UDP)
		assert.Less(t, time.Since(start), 8*delay+10*time.Millisecond)
	})
}

func TestAConnectionFollowsItsBrowser(t *testing.T) {
	for name, c := range map[string]struct {
		to     string
		within time.Duration
	}{
		"to another port":                       {"10.1.0.1:4000", 600 * time.Millisecond},
		"to another host, at the consent check": {"10.2.0.1:4000", 6 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScene(t, setup{})
				client, conn := s.connect(peer.WebRTC)
				client.requireWorks()
				require.NoError(t, client.browser.Move(c.to))
				start := time.Now()
				client.requireWorks()
				assert.Less(t, time.Since(start), c.within)
				assert.Equal(t, c.to, conn.RemoteAddr().String())
			})
		})
	}
}

func TestABanHoldsForTheNewAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		c, conn := s.connect(peer.WebRTC)
		require.NoError(t, s.server.Ban(netip.MustParsePrefix("10.2.0.0/16"), 0))
		require.NoError(t, c.browser.Move("10.2.0.1:1"))
		require.ErrorIs(t, causeOf(t, conn), peer.ErrBanned)
	})
}

func TestCopiedPacketsRedirectNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		c, conn := s.connect(peer.WebRTC)
		home := conn.RemoteAddr().(*net.UDPAddr).AddrPort()
		forged := netip.AddrPortFrom(home.Addr(), 9)
		var mu sync.Mutex
		copied, reflected := 0, 0
		s.network.SetPath(forged.String(), serverAddr, netsim.Link{}) // the copy wins the race
		s.network.SetTap(func(p netsim.Packet) bool {
			mu.Lock()
			defer mu.Unlock()
			if p.From == home {
				copied += len(p.Data)
				go s.network.Inject(netsim.Packet{From: forged, To: serverIP, Data: bytes.Clone(p.Data)})
			} else if p.To == forged {
				reflected += len(p.Data)
			}
			return true
		})
		for range 200 {
			c.requireWorks()
		}
		assert.Equal(t, home.String(), conn.RemoteAddr().String())
		mu.Lock()
		defer mu.Unlock()
		assert.Positive(t, reflected, "it was challenged")
		assert.LessOrEqual(t, reflected, copied)
	})
}

func TestAPageThatGoesAwayIsALostConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		c, conn := s.connect(peer.WebRTC)
		c.browser.Quit()
		start := time.Now()
		require.ErrorIs(t, causeOf(t, conn), peer.ErrReset)
		assert.Equal(t, delay, time.Since(start))
	})
}

func TestHandshakesSurviveHeavyLoss(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		s.network.SetLink(netsim.Link{Delay: delay, Loss: 0.1, Duplicate: 0.05, Reorder: 0.1})
		for range 10 {
			c, _ := s.connect(peer.WebRTC)
			c.requireWorks()
		}
	})
}

func TestANewCertificateMakesANewAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		open, _ := s.connect(peer.WebRTC)
		old := s.gateway.Addr()
		cert, err := peer.LoadOrCreateCertificate(filepath.Join(t.TempDir(), "server.pem"))
		require.NoError(t, err)
		require.NoError(t, s.server.SetCertificate(cert))

		open.requireWorks()
		c, _ := s.connect(peer.WebRTC)
		c.requireWorks()
		_, err = web.Dial(t.Context(), c.peer, old, webtest.NewBrowser(s.network).From(c.host+":0"))
		require.ErrorContains(t, err, "another certificate")
	})
}

func TestAWebRTCConnectionCostsTheServerAtMost100KB(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const count = 40
		s := newScene(t, setup{peer: peer.Config{Timeout: time.Hour}})
		first, _ := s.connect(peer.WebRTC)
		first.requireWorks()
		before := heapAndStacks()

		// The browsers vanish unheard, which leaves only the server's ends in memory.
		socket, err := s.network.Listen("10.3.0.1:1")
		require.NoError(t, err)
		calls := rpc3.New(rpc3.Config{})
		page, err := peer.New(socket, calls, peer.Config{})
		require.NoError(t, err)
		for range count {
			conn, err := page.Dial(t.Context(), s.gateway.Addr(), webtest.NewBrowser(s.network).From("10.3.0.1:0"))
			require.NoError(t, err)
			for range 5 {
				_, err := rpc3.Invoke[int](t.Context(), calls.To(conn), "Add", 1, 2)
				require.NoError(t, err)
			}
		}
		partition(s.network, true)
		require.NoError(t, page.Close())
		time.Sleep(3 * time.Second)

		each := (heapAndStacks() - before) / count
		require.Len(t, s.server.Conns(), count+1)
		t.Logf("%d bytes a connection", each)
		if !raceEnabled { // the race detector makes stacks larger
			assert.Less(t, each, 100_000)
		}
	})
}

// clientHello returns the first DTLS packet of a browser.
func clientHello(f *testing.F) []byte {
	network := netsim.New(1, netsim.Link{})
	server := newPeer(f, network, serverAddr, rpc3.New(rpc3.Config{}), peer.Config{})
	gateway, err := web.Accept(server, web.Config{})
	require.NoError(f, err)
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	var hello atomic.Value
	network.SetTap(func(p netsim.Packet) bool {
		isHandshake := p.Data[0] == 22
		if isHandshake {
			hello.Store(bytes.Clone(p.Data))
			cancel()
		}
		return !isHandshake
	})
	_, err = webtest.NewBrowser(network).Connect(ctx, "10.0.0.2:2", gateway.Addr(), time.Second)
	require.Error(f, err)
	return hello.Load().([]byte)
}

// FuzzHandshake sends any two packets from an address that is verified. They
// must leave behind no connection, and no goroutine once the handshake has timed out.
func FuzzHandshake(f *testing.F) {
	hello := clientHello(f)
	keyExchange := append([]byte{22, 0xfe, 0xfd, 0, 0, 0, 0, 0, 0, 0, 1, 0, 45, 16, 0, 0, 33, 0, 1, 0, 0, 0, 0, 0, 33, 32}, bytes.Repeat([]byte{9}, 32)...)
	f.Add(hello, keyExchange)
	f.Add(hello, []byte{23, 0xfe, 0xfd, 0, 1, 0, 0, 0, 0, 0, 1, 0, 1, 0})
	f.Fuzz(func(t *testing.T, first, second []byte) {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t, setup{peer: peer.Config{HandshakeTimeout: 10 * delay}})
			socket := s.stall("10.7.0.1:1")
			for _, packet := range [][]byte{first, second} {
				time.Sleep(4 * delay)
				_, _ = socket.WriteToUDPAddrPort(packet, serverIP)
			}
			time.Sleep(time.Second)
			assert.Empty(t, s.server.Conns())
		})
	})
}
