//go:build !js

package web_test

import (
	"context"
	"crypto/x509"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

// openSocket opens a bare WebSocket, and returns the status.
func (s *scene) openSocket(host string, header http.Header) (*websocket.Conn, int) {
	conn, response, _ := websocket.Dial(s.t.Context(), socketURL, &websocket.DialOptions{HTTPClient: s.tcp.Client(host), HTTPHeader: header}) //nolint:bodyclose // Dial does
	require.NotNil(s.t, response)
	if conn != nil {
		s.t.Cleanup(func() { _ = conn.CloseNow() })
	}
	return conn, response.StatusCode
}

func TestOnlyListedOriginsMayOpenASocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{web: web.Config{Origins: []string{"*.friend.test"}}})
		for origin, want := range map[string]int{
			"https://game.test":             http.StatusSwitchingProtocols,
			"https://www.friend.test":       http.StatusSwitchingProtocols,
			"https://other.test":            http.StatusForbidden,
			"https://game.test.other.test":  http.StatusForbidden,
			"https://www.friend.test.other": http.StatusForbidden,
			"null":                          http.StatusForbidden,
		} {
			_, status := s.openSocket("10.1.0.1", http.Header{"Origin": {origin}})
			assert.Equal(t, want, status, origin)
		}
	})
}

// A proxy names the client in a header.
type proxy struct {
	http.RoundTripper
	client string
}

func (p proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	r.Header.Set("X-Real-Ip", p.client)
	return p.RoundTripper.RoundTrip(r)
}

func TestBansAndLimitsGoByTheAddressThatAProxyGives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{peer: peer.Config{MaxConnsPerAddr: 2}, web: web.Config{
			ClientAddr: func(r *http.Request) (netip.Addr, error) { return netip.ParseAddr(r.Header.Get("X-Real-Ip")) },
		}})
		dial := func(client string) error {
			via := web.Via(&http.Client{Transport: proxy{s.tcp.Client("10.5.5.5").Transport, client}})
			_, err := web.Dial(t.Context(), s.newClient(rpc3.Config{}).peer, socketURL, via)
			return err
		}
		require.NoError(t, s.server.Ban(netip.MustParsePrefix("192.0.2.9/32"), 0))
		require.NoError(t, dial("192.0.2.1"))
		require.NoError(t, dial("::ffff:192.0.2.1"))
		require.ErrorIs(t, dial("192.0.2.1"), peer.ErrFull)
		require.ErrorIs(t, dial("192.0.2.9"), peer.ErrBanned)
		require.ErrorContains(t, dial(""), "400")
		require.NoError(t, dial("192.0.2.2"))
		assert.Equal(t, "192.0.2.1", s.server.Conns()[0].RemoteAddr().(*net.UDPAddr).IP.String())
	})
}

func TestATCPPortIsNotTheUDPPortOfTheSameNumber(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		native, conn := s.connect(peer.UDP)
		other := s.newClient(rpc3.Config{})
		other.host = native.host
		require.NoError(t, other.dial(peer.WebSocket))
		require.Len(t, s.server.Conns(), 2)
		require.Equal(t, conn.String(), s.server.Conns()[1].String())
		native.requireWorks()
	})
}

func TestSilentSocketsAreBoundedAndTimeOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{peer: peer.Config{MaxHandshakes: 16}})
		var last *websocket.Conn
		for range 4 {
			last, _ = s.openSocket("10.7.0.1", nil)
			require.NotNil(t, last)
		}
		_, status := s.openSocket("10.7.0.1", nil)
		assert.Equal(t, http.StatusServiceUnavailable, status)
		s.connect(peer.WebSocket)

		start := time.Now()
		for err := error(nil); err == nil; {
			_, _, err = last.Read(t.Context())
		}
		assert.Less(t, time.Since(start), 7*time.Second)
	})
}

func TestWhatIsNoMessageEndsTheSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		for want, send := range map[string]struct {
			format websocket.MessageType
			data   []byte
		}{
			"is text":           {websocket.MessageText, []byte("hello")},
			"too long":          {websocket.MessageBinary, make([]byte, 2000)},
			"malformed message": {websocket.MessageBinary, []byte{0xff, 1}},
			"never sent":        {websocket.MessageBinary, []byte{0x08, 1, 99, 0, 0, 0, 0, 0, 0}},
			"too far ahead":     {websocket.MessageBinary, []byte{0x02, 1, 0x80, 0x20, 0}},
		} {
			conn, _ := s.openSocket("10.7.0.1", nil)
			require.NoError(t, conn.Write(t.Context(), send.format, send.data))
			_, goodbye, err := conn.Read(t.Context())
			require.NoError(t, err)
			assert.Contains(t, string(goodbye), want)
		}
	})
}

func TestStayConnectedComesBackOverWebSocket(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		c := s.newClient(rpc3.Config{})
		ctx, cancel := context.WithCancel(t.Context())
		made := 0
		err := c.peer.StayConnected(ctx, socketURL+"?token=secret", func(conn *peer.Conn) {
			assert.Equal(t, socketURL, conn.DialledAddr())
			made++
			if made == 3 {
				cancel()
			}
			assert.NoError(t, s.server.Conns()[0].Close())
		}, web.Via(s.tcp.Client(c.host)))
		require.ErrorIs(t, err, context.Canceled)
		assert.Equal(t, 3, made)
	})
}

func TestDialVerifiesTLSOnRealSockets(t *testing.T) {
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Add", func(a, b int) int { return a + b })
	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
	require.NoError(t, err)
	defer server.Close()
	gateway, err := web.Accept(server, web.Config{})
	require.NoError(t, err)
	site := httptest.NewUnstartedServer(gateway)
	site.Config.ErrorLog, site.EnableHTTP2 = log.New(io.Discard, "", 0), true
	site.StartTLS()
	defer site.Close()

	dial := func(roots *x509.CertPool) error {
		calls := rpc3.New(rpc3.Config{})
		client, err := peer.Client(calls, peer.Config{RootCAs: roots})
		require.NoError(t, err)
		defer client.Close()
		conn, err := web.Dial(t.Context(), client, "wss://"+site.Listener.Addr().String())
		if err == nil {
			assert.Equal(t, site.Listener.Addr().String(), conn.String())
			_, err = rpc3.Invoke[int](t.Context(), calls.To(conn), "Add", 1, 2)
		}
		return err
	}
	roots := x509.NewCertPool()
	require.ErrorIs(t, dial(roots), peer.ErrUntrusted)
	roots.AddCert(site.Certificate())
	require.NoError(t, dial(roots))
	site.Close()
	require.ErrorIs(t, dial(roots), peer.ErrNoAnswer)
}

func TestMistakesAreNamed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, setup{})
		other := s.newClient(rpc3.Config{}).peer
		for want, cfg := range map[string]web.Config{
			`PublicAddr is "example.com"`: {PublicAddr: "example.com"},
			`PublicAddr is "0.0.0.0:1"`:   {PublicAddr: "0.0.0.0:1"},
			`Origins has "["`:             {Origins: []string{"["}},
			`Origins has ""`:              {Origins: []string{""}},
			`with no path`:                {Origins: []string{"https://game.test/"}},
		} {
			_, err := web.Accept(other, cfg)
			require.ErrorContains(t, err, want)
		}
		_, err := web.Accept(s.server, web.Config{})
		require.ErrorContains(t, err, "has a gateway already")
		_, err = web.Accept(nil, web.Config{})
		require.ErrorContains(t, err, "the peer is nil")

		for addr, want := range map[string]string{
			"http://game.test/":    `want "ws://host/path"`,
			"webrtc://game.test:1": `want "webrtc://IP:port#hash"`,
			s.gateway.Addr():       "only a browser dials WebRTC",
		} {
			_, err := web.Dial(t.Context(), other, addr)
			require.ErrorContains(t, err, want)
		}
		_, err = other.Dial(t.Context(), socketURL)
		require.ErrorContains(t, err, "needs web.Dial")
	})
}

func TestAddrNamesWhereBrowsersReachThePort(t *testing.T) {
	for given, want := range map[string]string{
		"":             serverAddr,
		"192.0.2.1":    "192.0.2.1:7777",
		"192.0.2.1:80": "192.0.2.1:80",
		"2001:db8::1":  "[2001:db8::1]:7777",
	} {
		server := newPeer(t, netsim.New(1, netsim.Link{}), serverAddr, rpc3.New(rpc3.Config{}), peer.Config{})
		gateway, err := web.Accept(server, web.Config{PublicAddr: given})
		require.NoError(t, err)
		where, hash, _ := strings.Cut(gateway.Addr(), "#")
		assert.Equal(t, "webrtc://"+want, where)
		assert.Len(t, hash, 64)
	}
}

func TestTheScriptIsServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newScene(t, setup{}).tcp.Client("10.1.0.1")
		get := func(path, etag string) (http.Response, string) {
			request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://game.test/farcall/"+path, nil)
			require.NoError(t, err)
			request.Header.Set("If-None-Match", etag)
			response, err := client.Do(request)
			require.NoError(t, err)
			defer response.Body.Close()
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			return *response, string(body)
		}
		want, err := os.ReadFile("farcall.js")
		require.NoError(t, err)
		response, body := get("farcall.js", "")
		assert.Equal(t, string(want), body)
		assert.True(t, response.Uncompressed, "it came gzipped")
		assert.Equal(t, "text/javascript; charset=utf-8", response.Header.Get("Content-Type"))
		response, _ = get("farcall.js", response.Header.Get("ETag"))
		assert.Equal(t, http.StatusNotModified, response.StatusCode)
		response, _ = get("", "")
		assert.Equal(t, http.StatusUpgradeRequired, response.StatusCode)
	})
}

func TestAProgramWithoutTheWebLinksNoneOfIt(t *testing.T) {
	deps := func(packages ...string) string {
		out, err := exec.CommandContext(t.Context(), "go", append([]string{"list", "-deps"}, packages...)...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	with, without := deps("."), deps("../peer", "../rpc3", "../replica", "../room", "../motion")
	for _, dependency := range []string{"coder/websocket", "pion/stun", "wlynxg/anet", "net/http\n"} {
		assert.Contains(t, with, dependency)
		assert.NotContains(t, without, dependency)
	}
}
