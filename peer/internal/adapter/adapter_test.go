package adapter

import (
	"net"
	"strconv"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A gatedConn's writes wait until its gate is closed.
type gatedConn struct {
	net.PacketConn
	gate    chan struct{}
	written int
}

func (*gatedConn) LocalAddr() net.Addr { return &net.UDPAddr{} }
func (*gatedConn) Close() error        { return nil }

func (c *gatedConn) WriteTo(b []byte, _ net.Addr) (int, error) {
	<-c.gate
	c.written += len(b)
	return len(b), nil
}

func TestPacketsPastTheBufferAreDroppedAndCloseWritesTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		under := &gatedConn{gate: make(chan struct{})}
		c := New(under, 100_000)
		for range 500 {
			_, err := c.WriteTo(make([]byte, 1000), &net.UDPAddr{IP: net.IPv6loopback, Port: 1})
			require.NoError(t, err)
			synctest.Wait()
		}
		close(under.gate)
		require.NoError(t, c.Close())
		assert.Equal(t, 101_000, under.written, "the buffer, and the packet that was being written")
	})
}

func TestAFloodOfAddressesIsForgottenButNotOneInUse(t *testing.T) {
	inUse := namedAddr{name: "in use"}
	b := newBook(namedAddr{name: "here"})
	idle := b.remember(namedAddr{name: "idle"})
	for i := range 3 * maxRemembered {
		if b.remember(namedAddr{name: strconv.Itoa(i)}); i%1000 == 0 {
			b.remember(inUse)
		}
	}
	assert.LessOrEqual(t, len(b.newer)+len(b.older), 2*maxRemembered)
	assert.Equal(t, inUse, b.find(keyOf(inUse.name), nil))
	assert.Nil(t, b.find(idle, nil))
}
