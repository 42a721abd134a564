//go:build !js

package web_test

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

// A slowConn waits after each read, and so leaves the rest in the kernel's buffer.
type slowConn struct {
	net.Conn
	wait func(bytes int)
}

func (c slowConn) Read(b []byte) (int, error) {
	n, err := c.Conn.Read(b[:min(len(b), 1000)])
	c.wait(n)
	return n, err
}

// connectSlowReader opens a real WebSocket on loopback, and returns the server's end.
func connectSlowReader(t testing.TB, serverRPC, clientRPC *rpc3.RPC, wait func(bytes int)) *peer.Conn {
	server, err := peer.Listen("127.0.0.1:0", serverRPC, peer.Config{UnreliableTTL: time.Hour})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	gateway, err := web.Accept(server, web.Config{})
	require.NoError(t, err)
	site := httptest.NewServer(gateway)
	t.Cleanup(site.Close)
	client, err := peer.Client(clientRPC, peer.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })

	dial := func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return slowConn{conn, wait}, err
	}
	via := web.Via(&http.Client{Transport: &http.Transport{DialContext: dial}})
	_, err = web.Dial(t.Context(), client, "ws://"+site.Listener.Addr().String(), via)
	require.NoError(t, err)
	return server.Conns()[0]
}

func TestAKernelsSocketBufferHoldsNoBacklog(t *testing.T) {
	rpc, calls := rpc3.New(rpc3.Config{}), rpc3.New(rpc3.Config{})
	got := recordMoves(calls)
	calls.MustRegister("Count", func() int { return len(got.arrived()) })
	var stalled atomic.Bool
	resumed := make(chan struct{})
	conn := connectSlowReader(t, rpc, calls, func(int) {
		if stalled.Load() {
			<-resumed
		}
	})

	const count, window = 2000, 25 // the kernel would take megabytes
	stalled.Store(true)
	for number := range count {
		assert.NoError(t, rpc.To(conn).Reliability(peer.Unreliable).Call("Move", number, make([]byte, 1000)))
	}
	assert.Eventually(t, func() bool { return conn.Stats().Expired > count-window }, 5*time.Second, time.Millisecond)
	close(resumed)
	arrived, err := rpc3.Invoke[int](t.Context(), rpc.To(conn), "Count")
	require.NoError(t, err)
	assert.Positive(t, arrived)
	assert.Less(t, arrived, window)
}

// BenchmarkSlowReader reports the age of a client's state, when it reads under a third of what changes.
func BenchmarkSlowReader(b *testing.B) {
	const rate = 50_000
	g := newGame(b, rpc3.New(polled), 30)
	g.players = append(g.players, newPlayer(b, rpc3.New(polled)))
	connectSlowReader(b, g.rpc, g.players[0].rpc, func(bytes int) { time.Sleep(time.Duration(bytes) * time.Second / rate) })
	g.play(3 * time.Second)
	var worst time.Duration
	for b.Loop() {
		worst = max(worst, p99(g.play(15*time.Second)))
	}
	b.ReportMetric(float64(worst.Milliseconds()), "p99-ms")
}
