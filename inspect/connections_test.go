package inspect

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/rpc3"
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
		assert.InDelta(t, 0.12, view.Rows[0].History.last().RTT, 0.02)
		assert.InDelta(t, 0.2, view.Rows[0].History.last().Loss, 0.1)
		assert.InDelta(t, 0.04, view.History.last().RTT, 0.01)
		assert.InDelta(t, 0.12, view.History.last().SlowRTT, 0.02)
		assert.Equal(t, "ada", view.Selected.Identity)
		assert.Len(t, view.Selected.History, 10)
		assert.InDelta(t, 14_000, view.Selected.History.last().Sent, 4000, "50 calls of 200 bytes a second, and headers")

		assert.Equal(t, []string{"cy"}, identities(ask[connectionsView](r, "view=connections&filter=CY").Rows))
	})
}

func TestAClosedConnectionKeepsItsCause(t *testing.T) {
	simulate(t, []string{"ada", "bob"}, func(t *testing.T, r *rig) {
		ask[connectionsView](r, "view=connections")
		require.NoError(t, r.Cluster.Clients[0].Conn.CloseWithReason("bedtime"))
		r.Run(2 * time.Second)
		view := ask[connectionsView](r, fmt.Sprint("view=connections&conn=", r.conn(0).ID()))
		assert.Equal(t, []string{"bob"}, identities(view.Rows))
		assert.Equal(t, []string{"ada"}, identities(view.Closed))
		assert.Contains(t, view.Selected.Cause, "bedtime")
	})
}

func TestAThousandConnectionsComeInPages(t *testing.T) {
	var w watch
	for i := range 1000 {
		c := &connection{ID: uint64(i + 1), Identity: fmt.Sprint("player", i+1)}
		for range historyLength {
			c.History.add(linkPoint{0.012345678, 0.012345678, 1234567.8 + float32(i), 1234567.8})
		}
		w.connections.open = append(w.connections.open, c)
	}
	h := &inspector{rpc: rpc3.New(rpc3.Config{}), watch: &w}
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
