// Package socket reads and writes a peer's packets, with the fewest system
// calls that the platform allows, and rides out its transient errors.
package socket

import (
	"errors"
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	smallBuffer = 2 << 10
	largeBuffer = 64 << 10
	// Receive offload needs the large buffer, so a socket earns it with this
	// many large packets in a row.
	bulkPackets = 32
	bulkSize    = 1000

	// After this many failed reads in a row, the reader pauses between attempts.
	patientErrors = 64
	errorPause    = 10 * time.Millisecond
	// errTooLarge is Windows' WSAEMSGSIZE.
	errTooLarge = syscall.Errno(10040)
)

// A Socket wraps a packet conn whose addresses are IP addresses with a port.
// It is safe for concurrent use.
type Socket struct {
	conn net.PacketConn
	// udp is set only for the very type: a wrapper that embeds one must not be bypassed.
	udp       *net.UDPConn
	segmented atomic.Bool
	closed    atomic.Bool
}

// New wraps conn, and asks the system for buffers of the size, which it may cap.
func New(conn net.PacketConn, buffers int) *Socket {
	s := &Socket{conn: conn}
	if udp, ok := conn.(*net.UDPConn); ok {
		s.udp = udp
		_ = udp.SetReadBuffer(buffers) // smaller buffers only mean earlier loss
		_ = udp.SetWriteBuffer(buffers)
		s.segmented.Store(canSegment(udp))
	}
	return s
}

// Addr returns the local address.
func (s *Socket) Addr() net.Addr { return s.conn.LocalAddr() }

// Close closes the conn, which ends Serve.
func (s *Socket) Close() error {
	s.closed.Store(true)
	return s.conn.Close()
}

// Write sends one packet.
func (s *Socket) Write(packet []byte, to netip.AddrPort) (err error) {
	if s.udp != nil {
		_, err = s.udp.WriteToUDPAddrPort(packet, to)
	} else {
		_, err = s.conn.WriteTo(packet, net.UDPAddrFromAddrPort(to))
	}
	return err
}

// Send sends packets that lie back to back, all of one size but the last. A
// packet that cannot be sent is lost, like any other.
func (s *Socket) Send(packets []byte, size int, to netip.AddrPort) {
	if len(packets) > size && s.segmented.Load() {
		sent, supported := writeSegments(s.udp, packets, size, to)
		if sent {
			return
		}
		if !supported {
			s.segmented.Store(false)
		}
	}
	for len(packets) > 0 {
		n := min(size, len(packets))
		_ = s.Write(packets[:n], to)
		packets = packets[n:]
	}
}

// Serve hands each packet to receive, which may change it but not keep it. It
// returns once the conn is closed, by Close or by anybody else.
func (s *Socket) Serve(receive func(packet []byte, from netip.AddrPort)) error {
	buf := make([]byte, smallBuffer)
	var control []byte // not nil once receive offload is on
	bulk, failures := 0, 0
	for {
		n, size, from, err := s.read(buf, control)
		if err != nil {
			if s.closed.Load() || errors.Is(err, net.ErrClosed) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) {
				return err
			}
			// The rest are about one packet. Windows, for one, fails a read
			// because a port that we wrote to was unreachable, or because the
			// packet was too large, which must not let its sender slow us down.
			if errors.Is(err, errTooLarge) {
				failures = 0
			} else if failures++; failures > patientErrors {
				time.Sleep(errorPause)
			}
			continue
		}
		failures = 0
		if !from.IsValid() {
			continue
		}
		from = Canonical(from)
		for packets := buf[:n]; len(packets) > 0; {
			end := min(size, len(packets))
			receive(packets[:end:end], from)
			packets = packets[end:]
		}
		if bulk++; n < bulkSize {
			bulk = 0
		} else if bulk == bulkPackets && control == nil && s.udp != nil {
			if control = coalesce(s.udp); control != nil {
				buf = make([]byte, largeBuffer)
			}
		}
	}
}

// read reads n bytes, which are packets of the size.
func (s *Socket) read(buf, control []byte) (n, size int, from netip.AddrPort, err error) {
	switch {
	case control != nil:
		return readSegments(s.udp, buf, control)
	case s.udp != nil:
		n, from, err = s.udp.ReadFromUDPAddrPort(buf)
		return n, n, from, err
	}
	n, addr, err := s.conn.ReadFrom(buf)
	if udp, ok := addr.(*net.UDPAddr); ok {
		from = udp.AddrPort()
	} else if addr != nil {
		from, _ = netip.ParseAddrPort(addr.String())
	}
	return n, n, from, err
}

// Canonical gives an IPv4 address one form, whichever kind of socket saw it.
func Canonical(a netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(a.Addr().Unmap(), a.Port())
}
