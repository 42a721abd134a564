package peer_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
)

func listener(t *testing.T, addr string) *node {
	return startNode(t, func(h peer.Handler) (*peer.Peer, error) { return peer.Listen(addr, h, peer.Config{}) })
}

func dialler(t *testing.T) *node {
	return startNode(t, func(h peer.Handler) (*peer.Peer, error) { return peer.Client(h, peer.Config{}) })
}

func port(n *node) uint16 { return at(n.Addr().String()).Port() }

func TestLoopbackByAddressAndByName(t *testing.T) {
	for listen, dial := range map[string]string{"127.0.0.1:0": "127.0.0.1", "[::1]:0": "[::1]", ":0": "localhost"} {
		t.Run(dial, func(t *testing.T) {
			probe, err := net.ListenPacket("udp", listen)
			if err != nil {
				t.Skipf("this machine cannot listen at %s: %v", listen, err)
			}
			require.NoError(t, probe.Close())

			p := pair{server: listener(t, listen), client: dialler(t)}
			p.up, err = p.client.Dial(t.Context(), fmt.Sprintf("%s:%d#%s", dial, port(p.server), p.server.Fingerprint()))
			require.NoError(t, err)
			p.down = p.server.history()[0]
			p.works()
		})
	}
}

// Real sockets bring in offload, and a clock that moves while a lock is waited for.
func TestLoopbackCarriesBulkBothWays(t *testing.T) {
	p := pair{server: listener(t, "127.0.0.1:0"), client: dialler(t)}
	p.up, p.down = p.client.connect(p.server)
	data := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for range 8 {
		require.NoError(t, p.up.Send(data, peer.Delivery{}))
		require.NoError(t, p.down.Send(data, peer.Delivery{}))
		require.True(t, bytes.Equal(data, p.server.await(p.down, 1)[0].Data))
		require.True(t, bytes.Equal(data, p.client.await(p.up, 1)[0].Data))
	}
}

func TestLoopbackPingAndDiscover(t *testing.T) {
	server, client := listener(t, "127.0.0.1:0"), dialler(t)
	require.NoError(t, server.SetStatus([]byte("lobby")))
	answer, err := client.Ping(t.Context(), server.Addr().String())
	require.NoError(t, err)
	assert.Equal(t, server.DialAddr(), answer.String())

	var found []peer.Server
	for wait := 20 * time.Millisecond; len(found) == 0 && wait < 10*time.Second; wait *= 2 {
		ctx, cancel := context.WithTimeout(t.Context(), wait)
		found, _ = client.Discover(ctx, server.Addr().String())
		cancel()
	}
	require.Len(t, found, 1)
	assert.Equal(t, "lobby", string(found[0].Status))
}

func TestClientAcceptsNobody(t *testing.T) {
	client := dialler(t)
	_, err := dialler(t).Dial(t.Context(), client.DialAddr()) // its address is the unspecified one
	requireKind(t, err, peer.ErrNotAccepting)
}

func TestPortInUseIsAnErrorUntilClose(t *testing.T) {
	server := listener(t, "127.0.0.1:0")
	_, err := peer.Listen(server.Addr().String(), &node{}, peer.Config{})
	assert.ErrorContains(t, err, server.Addr().String())
	require.NoError(t, server.Close())
	listener(t, server.Addr().String())
}
