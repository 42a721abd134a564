package peer

import (
	"net/netip"
	"slices"
)

// A roster holds the accepted connections. The peer's lock guards it.
type roster struct {
	byAddr  map[netip.AddrPort][]*Conn
	perHost map[netip.Prefix]int
	total   int
}

func (r *roster) add(c *Conn, addr netip.AddrPort) {
	if r.byAddr == nil {
		r.byAddr, r.perHost = map[netip.AddrPort][]*Conn{}, map[netip.Prefix]int{}
	}
	r.byAddr[addr] = append(r.byAddr[addr], c)
	r.perHost[hostOf(addr)]++
	r.total++
	c.listedAt = addr
}

// remove reports whether c was there.
func (r *roster) remove(c *Conn) bool {
	addr := c.listedAt
	if !addr.IsValid() {
		return false
	}
	if r.byAddr[addr] = slices.DeleteFunc(r.byAddr[addr], func(o *Conn) bool { return o == c }); len(r.byAddr[addr]) == 0 {
		delete(r.byAddr, addr)
	}
	host := hostOf(addr)
	if r.perHost[host]--; r.perHost[host] == 0 {
		delete(r.perHost, host)
	}
	r.total--
	c.listedAt = netip.AddrPort{}
	return true
}

func (r *roster) removeEnded(addr netip.AddrPort) {
	for _, c := range slices.Clone(r.byAddr[addr]) {
		if c.hasEnded() {
			r.remove(c)
		}
	}
}
