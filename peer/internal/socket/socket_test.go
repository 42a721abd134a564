package socket

import (
	"bytes"
	"errors"
	"net"
	"net/netip"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func loopback(t *testing.T) net.PacketConn {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

// carry requires that batches of count packets, the last of them short, arrive as they were sent.
func carry(t *testing.T, sender *Socket, size, count, batches int) {
	t.Helper()
	receiver := New(loopback(t), 1<<20)
	arrived, served := make(chan []byte, count*batches), make(chan error)
	go func() {
		served <- receiver.Serve(func(packet []byte, from netip.AddrPort) {
			assert.Equal(t, sender.Addr().String(), from.String())
			arrived <- bytes.Clone(packet)
		})
	}()
	defer func() {
		assert.NoError(t, receiver.Close())
		assert.ErrorIs(t, <-served, net.ErrClosed)
	}()

	for n := range batches {
		batch := make([]byte, size*count-size/8)
		for i := range batch {
			batch[i] = byte(n + i%251)
		}
		sender.Send(batch, size, netip.MustParseAddrPort(receiver.Addr().String()))
		for want := range slices.Chunk(batch, size) {
			select {
			case got := <-arrived:
				require.Equal(t, want, got)
			case <-time.After(time.Minute):
				require.FailNow(t, "a packet is missing")
			}
		}
	}
}

// The first batches earn the receiver its offload, and the rest use it.
func TestBatchesArriveAsPackets(t *testing.T) {
	s := New(loopback(t), 1<<20)
	offload := s.segmented.Load()
	carry(t, s, 1200, bulkPackets/2, 6)
	assert.Equal(t, offload, s.segmented.Load())
}

func TestBatchThatOffloadRefusesGoesOneByOne(t *testing.T) {
	s := New(loopback(t), 1<<20)
	offload := s.segmented.Load()
	carry(t, s, 16, 150, 2) // more segments than Linux takes
	assert.Equal(t, offload, s.segmented.Load(), "other batches keep it")
}

type countingConn struct {
	*net.UDPConn
	writes int
}

func (c *countingConn) WriteTo(b []byte, to net.Addr) (int, error) {
	c.writes++
	return c.UDPConn.WriteTo(b, to)
}

func TestWrapperSeesEachPacket(t *testing.T) {
	udp, _ := loopback(t).(*net.UDPConn)
	conn := &countingConn{UDPConn: udp}
	carry(t, New(conn, 1<<20), 1200, 10, 1)
	assert.Equal(t, 10, conn.writes)
}

// A failingConn fails so many reads, and is then closed.
type failingConn struct {
	net.PacketConn
	reads int
	err   error
}

func (c *failingConn) ReadFrom([]byte) (int, net.Addr, error) {
	if c.reads--; c.reads < 0 {
		return 0, nil, net.ErrClosed
	}
	return 0, nil, &net.OpError{Op: "read", Err: c.err}
}

// Windows fails the read of a packet that is larger than the buffer, and anybody can send those.
func TestReaderPausesForABrokenSocketButNotForOversizedPackets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		serve := func(err error) time.Duration {
			start := time.Now()
			require.ErrorIs(t, New(&failingConn{reads: 1000, err: err}, 0).Serve(nil), net.ErrClosed)
			return time.Since(start)
		}
		assert.Positive(t, serve(errors.New("broken")))
		assert.Zero(t, serve(errTooLarge))
	})
}
