package web

import (
	"fmt"
	"net"
	"net/netip"
)

// publicAddr applies [Config.PublicAddr] to the peer's own address.
func publicAddr(given string, local net.Addr) (netip.AddrPort, error) {
	own, _ := netip.ParseAddrPort(local.String()) // a packet conn may have another kind of address
	ip, port := own.Addr(), own.Port()
	if given == "" {
		if !ip.IsValid() || ip.IsUnspecified() {
			ip = machineIP()
		}
		return netip.AddrPortFrom(ip.Unmap().WithZone(""), port), nil
	}
	ip, err := netip.ParseAddr(given)
	if err != nil {
		var both netip.AddrPort
		both, err = netip.ParseAddrPort(given)
		ip, port = both.Addr(), both.Port()
	}
	if err != nil || ip.IsUnspecified() || ip.Zone() != "" || port == 0 {
		return own, fmt.Errorf(`Config.PublicAddr is %q; want "IP" or "IP:port", as not all browsers look up a name for WebRTC`, given)
	}
	return netip.AddrPortFrom(ip.Unmap(), port), nil
}

// machineIP returns the IPv4 address of the first interface that has one. Loopback
// is the last resort, as Firefox sends it no WebRTC.
func machineIP() netip.Addr {
	interfaces, _ := net.Interfaces()
	for _, i := range interfaces {
		if i.Flags&net.FlagRunning == 0 {
			continue
		}
		addrs, _ := i.Addrs()
		for _, addr := range addrs {
			prefix, _ := netip.ParsePrefix(addr.String())
			if ip := prefix.Addr(); ip.Is4() && ip.IsGlobalUnicast() {
				return ip
			}
		}
	}
	return netip.AddrFrom4([4]byte{127, 0, 0, 1})
}
