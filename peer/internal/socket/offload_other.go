//go:build !linux

package socket

import (
	"errors"
	"net"
	"net/netip"
)

// Only Linux has offload here. Elsewhere the first two say no, and the others are never reached.

func canSegment(*net.UDPConn) bool { return false }

func coalesce(*net.UDPConn) []byte { return nil }

func writeSegments(*net.UDPConn, []byte, int, netip.AddrPort) (sent, supported bool) {
	return false, false
}

func readSegments(*net.UDPConn, []byte, []byte) (n, size int, from netip.AddrPort, err error) {
	return 0, 0, netip.AddrPort{}, errors.ErrUnsupported
}
