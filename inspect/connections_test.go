package inspect

import (
	"fmt"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

func identities(rows []*connection) []string {
	return column(rows, func(c *connection) string { return c.Identity })
}

func TestConnectionsShowTheirLinks(t *testing.T) {
	simulate(t, []string{"ada", "bob", "cy"}, func(t *testing.T, r *rig) {
		server, bob := r.Cluster.Server, r.Cluster.Clients[1]
		r.Cluster.Network.SetPath(server.Host(), bob.Host(), netsim.Link{Delay: 100 * time.Millisecond, Loss: 0.2})
		for _, client := range r.Cluster.Clients {
			client.RPC.MustRegister("Take", func([]byte) {})
		}
		r.Simulate = func() { require.NoError(t, server.RPC.Call("Take", make([]byte, 200))) }
		ask[connectionsView](r, "view=connections")
		r.Run(10 * time.Second)

		view := ask[connectionsView](r, fmt.Sprint("view=connections&sort=-rtt&conn=", r.conn(0).ID()))
		require.Len(t, view.Rows, 3)
		assert.Equal(t, "bob", view.Rows[0].Identity)
		assert.InDelta(t, 0.12, float64(view.Rows[0].History.last().RTT), 0.02)
		assert.InDelta(t, 0.2, float64(view.Rows[0].History.last().Loss), 0.1)
		assert.InDelta(t, 0.04, float64(view.History.last().RTT), 0.01)
		assert.InDelta(t, 0.12, float64(view.History.last().SlowRTT), 0.02)
		assert.Equal(t, "ada", view.Selected.Identity)
		assert.Len(t, view.Selected.History, 10)
		assert.InDelta(t, 14_000, float64(view.Selected.History.last().Sent), 4000, "50 calls of 200 bytes a second, and headers")

		assert.Equal(t, []string{"cy"}, identities(ask[connectionsView](r, "view=connections&filter=CY").Rows))
	})
}

func TestTheBandwidthIncludesConnectionsThatNoSampleHasMet(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := farcalltest.New(t, 0, farcalltest.Config{Server: quiet})
		c.Server.RPC.MustRegister("Take", func([]byte) {})
		h := Handler(c.Server.RPC, nil)
		get(h, "view=connections")
		var clients []*farcalltest.Client
		for _, stay := range []time.Duration{100 * time.Millisecond, 1500 * time.Millisecond, 100 * time.Millisecond} {
			client := c.AddClient(quiet)
			require.NoError(t, client.RPC.Call("Take", make([]byte, 10_000)))
			time.Sleep(stay)
			require.NoError(t, client.Conn.Close())
			clients = append(clients, client)
		}
		time.Sleep(3 * sampleEvery)

		var want, charted float64
		for _, client := range clients {
			want += float64(client.ServerConn.Stats().BytesReceived)
		}
		for _, point := range decode[connectionsView](t, get(h, "view=connections")).History {
			charted += float64(point.Received)
		}
		assert.Greater(t, want, 30_000.0)
		assert.InDelta(t, want, charted, 100, "each byte is charted once")
		tally := &h.(*inspector).look().connections.bandwidth
		tally.mu.Lock()
		defer tally.mu.Unlock()
		assert.Empty(t, tally.counted, "connections that have ended are forgotten")
	})
}

func TestASilentClientHasNoRoundTripOrLoss(t *testing.T) {
	simulate(t, []string{"ada", "bob"}, func(t *testing.T, r *rig) {
		ask[connectionsView](r, "view=connections")
		r.cut(1)
		r.Run(3 * time.Second)

		view := ask[connectionsView](r, "view=connections&sort=-loss")
		require.Equal(t, []string{"bob", "ada"}, identities(view.Rows), "it sorts with the worst")
		assert.True(t, view.Rows[0].Stats.Silent)
		assert.False(t, view.Rows[0].Now.RTT.known() || view.Rows[0].Now.Loss.known())
		assert.True(t, view.Rows[1].Now.RTT.known() && view.Rows[1].Now.Loss.known())
		assert.Equal(t, 1, view.History.last().Silent)

		r.cut(0)
		r.Run(3 * time.Second)
		total := ask[connectionsView](r, "view=connections").History.last()
		assert.False(t, total.RTT.known() || total.Loss.known())
	})
}

func TestTheCarrierIsShownAndWebSocketHasNoLoss(t *testing.T) {
	rpc := rpc3.New(rpc3.Config{})
	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
	require.NoError(t, err)
	defer server.Close()
	gateway, err := web.Accept(server, web.Config{})
	require.NoError(t, err)
	site := httptest.NewServer(gateway)
	defer site.Close()
	client, err := peer.Listen("127.0.0.1:0", rpc3.New(rpc3.Config{}), peer.Config{})
	require.NoError(t, err)
	defer client.Close()
	_, err = web.Dial(t.Context(), client, strings.Replace(site.URL, "http", "ws", 1))
	require.NoError(t, err)
	require.Eventually(t, func() bool { return rpc.Conns()[0].RTT() > 0 }, patience, time.Millisecond)

	view := decode[connectionsView](t, get(Handler(rpc, nil), "view=connections&filter=websocket"))
	assert.Equal(t, map[peer.Carrier]int{peer.WebSocket: 1}, view.Carriers)
	assert.True(t, view.Rows[0].Now.RTT.known())
	assert.False(t, view.Rows[0].Now.Loss.known())
}

func TestAThousandConnectionsComeInPages(t *testing.T) {
	var w watch
	for i := range 1000 {
		c := &connection{ID: uint64(i + 1), Identity: fmt.Sprint("player", i+1)}
		for range historyLength {
			c.History.add(linkPoint{0.012345678, 0.012345678, 1234567.8 + figure(i), 1234567.8})
		}
		c.Now = c.History.last()
		w.connections.open = append(w.connections.open, c)
	}
	h := &inspector{rpc: rpc3.New(rpc3.Config{}), lease: lease{watch: &w}}
	for query, want := range map[string][3]any{
		"":                      {"player1", 0, 1000},
		"&sort=-sent&offset=50": {"player950", 50, 1000},
		"&offset=2000000000":    {"player951", 950, 1000},
		"&filter=player99":      {"player99", 0, 11},
	} {
		view := decode[connectionsView](t, get(h, "view=connections"+query))
		assert.Equal(t, want, [3]any{view.Rows[0].Identity, view.Offset, view.Total}, query)
		assert.Len(t, view.Rows, min(view.Total, pageSize))
	}
}
