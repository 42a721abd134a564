package motion_test

import (
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/internal/carrier/carriertest"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
)

// redialInVersion1 replaces the first client's connection, and returns the server's end of the new one.
func redialInVersion1(t *testing.T, g *farcalltest.Game) *peer.Conn {
	server, client := g.Cluster.Server, g.Cluster.Clients[0]
	require.NoError(t, client.Conn.Close())
	g.Run(time.Second)
	path := carriertest.Memory(netip.MustParseAddrPort("10.0.0.9:9"), netip.MustParseAddrPort("10.0.0.1:7777"))
	go func() { assert.NoError(t, transport.PeerOf(server.Peer).Accept(t.Context(), path.Listener)) }()
	_, err := transport.PeerOf(client.Peer).Dial(t.Context(), carriertest.Version1(path.Dialler), "")
	require.NoError(t, err)
	synctest.Wait()
	conn := server.Peer.Conns()[0]
	require.Equal(t, 1, transport.Of(conn).WireVersion())
	return conn
}

func TestInWireVersion1AClientWatchesButCannotSteer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, server, client := carGame[oldCar, oldCar](t)
		conn := redialInVersion1(t, g)
		g.Run(time.Second)
		served := &oldCar{}
		_, err := g.Server.Spawn(served, replica.OwnedBy(g.Server.Client(conn)))
		require.NoError(t, err)
		g.Run(time.Second)
		cars := slices.Collect(motion.Visible[oldCar](client))
		require.Len(t, cars, 1)
		assert.ErrorIs(t, motion.Steer(client, cars[0], float32(1)), peer.ErrWrongVersion)

		served.Pos.X = 5
		server.Teleport(served)
		g.Run(time.Second)
		assert.Equal(t, served.Pos, motion.Shown(client, cars[0]).Pos)
		assert.NoError(t, conn.Context().Err())
	})
}
