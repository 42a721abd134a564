package netsim_test

import (
	"net"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
)

// withConn runs f in virtual time, with one socket on a perfect network.
func withConn(t *testing.T, f func(t *testing.T, n *netsim.Network, c *netsim.Conn)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := netsim.New(1, netsim.Link{})
		f(t, n, listen(t, n, "10.0.0.1:1"))
	})
}

// startRead returns once a read is waiting.
func startRead(c *netsim.Conn) <-chan error {
	done := make(chan error, 1)
	go func() {
		_, _, err := c.ReadFrom(nil)
		done <- err
	}()
	synctest.Wait()
	return done
}

func TestWriteCopiesAndReadTruncates(t *testing.T) {
	withConn(t, func(t *testing.T, _ *netsim.Network, c *netsim.Conn) {
		buf := []byte("hello")
		_, err := c.WriteTo(buf, &net.UDPAddr{IP: net.IPv4(10, 0, 0, 1), Port: 1})
		require.NoError(t, err)
		clear(buf)
		size, from, err := c.ReadFrom(buf[:4])
		require.NoError(t, err)
		assert.Equal(t, "hell", string(buf[:size]))
		assert.Equal(t, c.LocalAddr(), from)
	})
}

func TestWritesThatNoSocketCouldSendFail(t *testing.T) {
	withConn(t, func(t *testing.T, n *netsim.Network, c *netsim.Conn) {
		_, err := c.WriteTo(make([]byte, 65508), c.LocalAddr())
		require.ErrorIs(t, err, syscall.EMSGSIZE)
		_, err = c.WriteTo(nil, (*net.UDPAddr)(nil))
		require.ErrorIs(t, err, syscall.EDESTADDRREQ)
		_, err = c.WriteTo(nil, &net.TCPAddr{})
		require.ErrorContains(t, err, "*net.TCPAddr")
		_, err = c.WriteTo(nil, &net.UDPAddr{IP: net.IPv6loopback, Port: 1})
		require.ErrorContains(t, err, "IPv6")
		assert.Zero(t, n.Stats())
	})
}

func TestAFullReceiveQueueKeepsTheOldestInOrder(t *testing.T) {
	withConn(t, func(t *testing.T, n *netsim.Network, c *netsim.Conn) {
		for i := range 9000 {
			_, err := c.WriteTo([]byte{byte(i), byte(i >> 8)}, c.LocalAddr())
			require.NoError(t, err)
		}
		assert.EqualValues(t, 9000-8192, n.Stats().Overflowed)
		buf := make([]byte, 2)
		for i := range 8192 {
			_, _, err := c.ReadFrom(buf)
			require.NoError(t, err)
			require.Equal(t, i, int(buf[0])|int(buf[1])<<8)
		}
	})
}

func TestDeadlinesApplyToWaitingReadsAndCanBeLifted(t *testing.T) {
	withConn(t, func(t *testing.T, _ *netsim.Network, c *netsim.Conn) {
		start, read := time.Now(), startRead(c)
		require.NoError(t, c.SetReadDeadline(start.Add(time.Second)))
		require.NoError(t, c.SetDeadline(start.Add(2*time.Second)))
		err := <-read
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		assert.True(t, os.IsTimeout(err))
		assert.Equal(t, 2*time.Second, time.Since(start))
		_, err = c.WriteTo(nil, c.LocalAddr())
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)

		require.NoError(t, c.SetReadDeadline(time.Time{}))
		require.NoError(t, c.SetWriteDeadline(time.Time{}))
		read = startRead(c)
		_, err = c.WriteTo(nil, c.LocalAddr())
		require.NoError(t, err)
		require.NoError(t, <-read)

		read = startRead(c)
		require.NoError(t, c.SetReadDeadline(start))
		require.ErrorIs(t, <-read, os.ErrDeadlineExceeded)
	})
}

func TestCloseFailsEveryReaderAndLaterUse(t *testing.T) {
	withConn(t, func(t *testing.T, _ *netsim.Network, c *netsim.Conn) {
		first, second := startRead(c), startRead(c)
		require.NoError(t, c.Close())
		_, writeErr := c.WriteTo(nil, c.LocalAddr())
		for _, err := range []error{<-first, <-second, writeErr, c.Close(), c.Rebind("10.0.0.1:2"), c.SetDeadline(time.Time{})} {
			assert.ErrorIs(t, err, net.ErrClosed)
		}
	})
}
