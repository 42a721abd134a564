package rpc3

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
)

func TestGroupsKeepNothingOfAClosedConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, r := netsim.New(1, netsim.Link{}), New(Config{})
		var peers []*peer.Peer
		for range 2 {
			socket, err := network.Listen("10.0.0.1:0")
			require.NoError(t, err)
			p, err := peer.New(socket, r, peer.Config{})
			require.NoError(t, err)
			defer p.Close()
			peers = append(peers, p)
		}
		conn, err := peers[0].Dial(t.Context(), peers[1].DialAddr())
		require.NoError(t, err)
		require.NoError(t, r.Group("red").Add(conn))
		require.NoError(t, r.Group("").Add(conn))
		var zero Group
		require.ErrorContains(t, zero.Add(conn), "get one from RPC.Group")
		zero.Remove(conn)
		assert.Empty(t, zero.Conns())
		assert.Len(t, r.Group("").Conns(), 1, "the zero Group is not the one with no name")
		require.NoError(t, conn.Close())
		time.Sleep(time.Second)
		assert.Empty(t, r.groups.members("red"))
		assert.Empty(t, r.groups.byName)
		assert.Empty(t, r.groups.joined)
	})
}
