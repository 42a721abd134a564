package netsim

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/netip"
)

// Any stands for every host.
const Any = "*"

const (
	firstEphemeralPort = 49152
	ephemeralPorts     = 1<<16 - firstEphemeralPort
)

// A route is a direction between two hosts. The zero Addr stands for Any.
type route struct{ from, to netip.Addr }

func parseRoute(from, to string) route { return route{parseHost(from), parseHost(to)} }

func (r route) reversed() route { return route{r.to, r.from} }

// patterns lists the routes that cover r, the most specific first.
func (r route) patterns() [4]route {
	return [4]route{r, {to: r.to}, {from: r.from}, {}}
}

func parseHost(host string) netip.Addr {
	if host == Any {
		return netip.Addr{}
	}
	if ap, err := netip.ParseAddrPort(host); err == nil {
		return canonical(ap).Addr()
	}
	ip, err := netip.ParseAddr(host)
	if err != nil {
		panic(fmt.Sprintf("netsim: host %q is neither an IP address nor Any", host))
	}
	return ip.Unmap().WithZone("")
}

// canonical gives each address one spelling: a net.UDPAddr often holds an IPv4
// address in its IPv6 form.
func canonical(ap netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(ap.Addr().Unmap().WithZone(""), ap.Port())
}

func isBroadcast(ip netip.Addr) bool {
	return ip == netip.AddrFrom4([4]byte{255, 255, 255, 255}) || ip == netip.IPv6LinkLocalAllNodes()
}

// headerSize returns the bytes that IP and UDP add to a packet.
func headerSize(ip netip.Addr) int {
	if ip.Is4() {
		return 20 + 8
	}
	return 40 + 8
}

// maxPayload returns the most that a UDP packet can hold. The 16-bit length
// counts the IP header in version 4, and not in version 6.
func maxPayload(ip netip.Addr) int {
	if ip.Is4() {
		return 65535 - 20 - 8
	}
	return 65535 - 8
}

// stream returns the random numbers that belong to a seed and a pair of ends.
func stream(seed uint64, from, to fmt.Stringer) *rand.Rand {
	h := fnv.New64a()
	_, _ = fmt.Fprint(h, seed, from, to) // a hash never fails to write
	return rand.New(rand.NewPCG(h.Sum64(), seed))
}
