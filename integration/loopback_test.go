package integration_test

import (
	"bytes"
	"context"
	"net"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func TestCallsCrossRealSockets(t *testing.T) {
	for name, c := range map[string]struct{ listen, dial string }{
		"IPv4": {"127.0.0.1", "127.0.0.1"}, "IPv6": {"::1", "::1"}, "host name": {"127.0.0.1", "localhost"},
	} {
		t.Run(name, func(t *testing.T) {
			serving, calling := rpc3.New(rpc3.Config{}), rpc3.New(rpc3.Config{})
			numbers, gone := record[int](serving, "Number"), make(chan error, 1)
			serving.OnDisconnect(func(_ *peer.Conn, cause error) { gone <- cause })
			serving.MustRegister("Relay", func(ctx context.Context, from *rpc3.Caller, data []byte) ([]byte, error) {
				return rpc3.Invoke[[]byte](ctx, serving.To(from.Conn()), "Upper", data)
			})
			calling.MustRegister("Upper", bytes.ToUpper)

			server, err := peer.Listen(net.JoinHostPort(c.listen, "0"), serving, peer.Config{})
			if err != nil && name == "IPv6" {
				t.Skip("no IPv6 loopback:", err)
			}
			require.NoError(t, err)
			defer server.Close()
			client, err := peer.Client(calling, peer.Config{})
			require.NoError(t, err)
			defer client.Close()
			_, port, err := net.SplitHostPort(server.Addr().String())
			require.NoError(t, err)
			conn, err := client.Dial(t.Context(), net.JoinHostPort(c.dial, port)+"#"+server.Fingerprint())
			require.NoError(t, err)

			got := invoke[[]byte](t, calling.To(conn), "Relay", bytes.Repeat([]byte("ab"), 100_000))
			assert.True(t, bytes.Equal(bytes.Repeat([]byte("AB"), 100_000), got))
			for i := range 10_000 {
				require.NoError(t, calling.Call("Number", i))
			}
			require.NoError(t, client.Close())
			assert.ErrorIs(t, <-gone, peer.ErrClosedByRemote)
			assert.Equal(t, upTo(10_000), numbers.all())
		})
	}
}
