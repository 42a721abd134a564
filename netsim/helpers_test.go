package netsim_test

import (
	"encoding/binary"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
)

const ms = time.Millisecond

// A socket is a Conn that sends numbered packets and notes those that arrive.
type socket struct {
	*netsim.Conn
	t    *testing.T
	size int
	next int
	got  []arrival
}

type arrival struct {
	number int
	from   netip.AddrPort
	sent   time.Time
	took   time.Duration
}

func listen(t *testing.T, n *netsim.Network, addr string) *netsim.Conn {
	t.Helper()
	c, err := n.Listen(addr)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close() })
	return c
}

func open(t *testing.T, n *netsim.Network, addr string) *socket {
	t.Helper()
	s := &socket{Conn: listen(t, n, addr), t: t, size: 12}
	go func() {
		buf := make([]byte, 2000)
		for {
			_, from, err := s.ReadFromUDPAddrPort(buf)
			if err != nil {
				return
			}
			sent := time.Unix(0, int64(binary.BigEndian.Uint64(buf[4:])))
			s.got = append(s.got, arrival{int(binary.BigEndian.Uint32(buf)), from, sent, time.Since(sent)})
		}
	}()
	return s
}

// withPair runs f in virtual time, with sockets on the hosts 10.0.0.1 and 10.0.0.2.
func withPair(t *testing.T, link netsim.Link, f func(t *testing.T, n *netsim.Network, a, b *socket)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		n := netsim.New(1, link)
		f(t, n, open(t, n, "10.0.0.1:1"), open(t, n, "10.0.0.2:1"))
	})
}

func (s *socket) addr() netip.AddrPort { return s.LocalAddr().(*net.UDPAddr).AddrPort() }

// send sends count packets, and lets gap pass after each.
func (s *socket) send(to netip.AddrPort, count int, gap time.Duration) {
	buf := make([]byte, s.size)
	for range count {
		binary.BigEndian.PutUint32(buf, uint32(s.next))
		binary.BigEndian.PutUint64(buf[4:], uint64(time.Now().UnixNano()))
		s.next++
		if _, err := s.WriteToUDPAddrPort(buf, to); err != nil {
			s.t.Error(err)
		}
		time.Sleep(gap)
	}
}

// arrivals lets the network empty, and returns what came since the last call.
func (s *socket) arrivals() []arrival {
	time.Sleep(time.Minute)
	synctest.Wait()
	got := s.got
	s.got = nil
	return got
}

func (s *socket) numbers() []int {
	var numbers []int
	for _, a := range s.arrivals() {
		numbers = append(numbers, a.number)
	}
	return numbers
}

func (s *socket) delays() []time.Duration {
	var delays []time.Duration
	for _, a := range s.arrivals() {
		delays = append(delays, a.took)
	}
	return delays
}
