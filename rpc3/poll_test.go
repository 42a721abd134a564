package rpc3_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func TestPollCountsOnlyEventsThatAreHeard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := netsim.New(1, netsim.Link{})
		start := func(addr string, r *rpc3.RPC) *peer.Peer {
			pc, err := network.Listen(addr)
			require.NoError(t, err)
			p, err := peer.New(pc, r, peer.Config{})
			require.NoError(t, err)
			t.Cleanup(func() { require.NoError(t, p.Close()) })
			return p
		}
		server, client := rpc3.New(rpc3.Config{Polled: true}), rpc3.New(rpc3.Config{Polled: true})
		server.MustRegister("Nop", func() {})
		client.OnConnect(func(*peer.Conn) {})
		conn, err := start("10.0.0.2:1", client).Dial(t.Context(), start("10.0.0.1:1", server).DialAddr())
		require.NoError(t, err)
		require.NoError(t, client.Call("Nop"))
		require.NoError(t, conn.Close())
		time.Sleep(time.Second)
		assert.Equal(t, 1, server.Poll(), "the call")
		assert.Equal(t, 1, client.Poll(), "OnConnect")
	})
}
