package lag

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
)

var bad = Link{Delay: 50 * time.Millisecond, Loss: 0.2}

// Of so many round trips, 36% meet a loss. The margin is over six standard deviations.
const trips, unlucky, margin = 1000, 360, 100

func TestDatagramsAreDelayedAndLostBothWays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := netsim.New(1, netsim.Link{})
		socket, err := network.Listen("10.0.0.1:1")
		require.NoError(t, err)
		server := newPacketConn(socket, bad)
		defer server.Close()
		go func() {
			buffer := make([]byte, 1)
			for _, from, err := server.ReadFrom(buffer); err == nil; _, from, err = server.ReadFrom(buffer) {
				_, _ = server.WriteTo(buffer, from)
			}
		}()
		client, err := network.Listen("10.0.0.2:1")
		require.NoError(t, err)
		defer client.Close()

		lost := 0
		for range trips {
			start := time.Now()
			_, err := client.WriteTo([]byte{1}, server.LocalAddr())
			require.NoError(t, err)
			require.NoError(t, client.SetReadDeadline(start.Add(time.Second)))
			if _, _, err := client.ReadFrom(make([]byte, 1)); err != nil {
				lost++
			} else {
				require.Equal(t, 2*bad.Delay, time.Since(start))
			}
		}
		assert.InDelta(t, unlucky, lost, margin)
	})
}

// oneConn is a listener that accepts the same connection each time.
type oneConn struct {
	net.Listener
	conn net.Conn
}

func (l oneConn) Accept() (net.Conn, error) { return l.conn, nil }

func TestAStreamLosesNothingButIsHeldUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, accepted := net.Pipe()
		defer client.Close()
		server, err := listener{oneConn{conn: accepted}, bad}.Accept()
		require.NoError(t, err)
		go func() {
			defer server.Close()
			_, _ = io.Copy(server, server)
		}()

		took := map[time.Duration]int{}
		for i := range trips {
			start, echo := time.Now(), make([]byte, 1)
			_, err := client.Write([]byte{byte(i)})
			require.NoError(t, err)
			_, err = client.Read(echo)
			require.NoError(t, err)
			require.Equal(t, byte(i), echo[0])
			took[time.Since(start)]++
		}
		assert.InDelta(t, trips-unlucky, took[2*bad.Delay], margin)
		assert.Equal(t, trips, took[2*bad.Delay]+took[4*bad.Delay]+took[6*bad.Delay])
	})
}
