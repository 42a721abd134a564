package peer_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
)

func TestPingIsAnsweredOnlyWhileThereIsAStatus(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		server, client := w.node(serverAddr, peer.Config{}), w.node(clientAddr, peer.Config{})
		unanswered := func() {
			_, err := client.Ping(t.Context(), serverAddr)
			requireKind(t, err, peer.ErrNoAnswer)
		}
		unanswered()

		status := []byte("3 of 8")
		require.NoError(t, server.SetStatus(status))
		clear(status)
		assert.ErrorContains(t, server.SetStatus(make([]byte, 513)), "the limit is 512")
		answer, err := client.Ping(t.Context(), serverAddr)
		require.NoError(t, err)
		assert.Equal(t, peer.Server{Addr: at(serverAddr), Fingerprint: server.Fingerprint(), Status: []byte("3 of 8"), RTT: rtt}, answer)
		assert.Empty(t, server.history())

		require.NoError(t, server.Ban(host(client.Addr()), 6*time.Second))
		unanswered()
		pass(time.Second)
		require.NoError(t, server.SetStatus([]byte{}))
		_, err = client.Ping(t.Context(), serverAddr)
		require.NoError(t, err)
		require.NoError(t, server.SetStatus(nil))
		unanswered()

		require.NoError(t, client.Close())
		_, err = client.Ping(t.Context(), serverAddr)
		requireKind(t, err, peer.ErrClosed)
	})
}

func TestDiscoverListsEachListenerOnce(t *testing.T) {
	for _, c := range [][5]string{
		{"255.255.255.255:7777", clientAddr, "10.0.1.1:7777", "10.0.1.2:7777", "10.0.1.3:7777"},
		{"[ff02::1]:7777", "[fd00::9]:1", "[fd00::1]:7777", "[fd00::2]:7777", "[fd00::3]:7777"},
	} {
		simulateSeed(t, 1, rough, func(t *testing.T, w *world) {
			client := w.node(c[1], peer.Config{})
			w.node(c[2], peer.Config{}) // has no status
			var found []peer.Server
			var err error
			assert.Equal(t, time.Second, timed(func() { found, err = client.Discover(t.Context(), c[0]) }))
			require.NoError(t, err)
			assert.Empty(t, found)

			for _, addr := range c[3:] {
				require.NoError(t, w.node(addr, peer.Config{}).SetStatus([]byte(addr)))
			}
			ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second)
			defer cancel()
			assert.Equal(t, 3*time.Second, timed(func() { found, err = client.Discover(ctx, c[0]) }))
			require.NoError(t, err)
			var statuses []string
			for _, s := range found {
				statuses = append(statuses, string(s.Status))
				up, err := client.Dial(t.Context(), s.String())
				require.NoError(t, err)
				assert.Equal(t, string(s.Status), up.String())
			}
			assert.ElementsMatch(t, c[3:], statuses)
		})
	}
}
