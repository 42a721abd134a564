package peer

import (
	"context"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/peer/internal/handshake"
)

// hostCounts counts things by the host that they come from.
type hostCounts map[netip.Prefix]int

func (h *hostCounts) add(addr netip.AddrPort, n int) {
	if *h == nil {
		*h = hostCounts{}
	}
	host := hostOf(addr)
	if (*h)[host] += n; (*h)[host] == 0 {
		delete(*h, host)
	}
}

// A roster holds the accepted connections. The peer's lock guards it.
type roster struct {
	byAddr  map[netip.AddrPort][]*Conn
	perHost hostCounts
	total   int
}

func (r *roster) add(c *Conn, addr netip.AddrPort) {
	if r.byAddr == nil {
		r.byAddr = map[netip.AddrPort][]*Conn{}
	}
	r.byAddr[addr] = append(r.byAddr[addr], c)
	r.perHost.add(addr, 1)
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
	r.perHost.add(addr, -1)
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

// attemptGrace is how long a handshake is safe from others that have no better claim.
const attemptGrace = time.Second

type attemptKey struct {
	from  netip.AddrPort
	nonce uint64
}

// An attempt is a handshake that is being accepted.
type attempt struct {
	key      attemptKey
	began    time.Time
	exchange *handshake.Exchange
	cancel   context.CancelFunc
	keyed    atomic.Bool // the DTLS exchange is done
}

// attempts holds the handshakes. The peer's lock guards it.
type attempts struct {
	byKey   map[attemptKey]*attempt
	order   []*attempt // oldest first
	perHost hostCounts
}

func (t *attempts) add(a *attempt) {
	if t.byKey == nil {
		t.byKey = map[attemptKey]*attempt{}
	}
	t.byKey[a.key] = a
	t.order = append(t.order, a)
	t.perHost.add(a.key.from, 1)
}

func (t *attempts) remove(a *attempt) {
	if i := slices.Index(t.order, a); i >= 0 {
		t.order = slices.Delete(t.order, i, i+1)
		delete(t.byKey, a.key)
		t.perHost.add(a.key.from, -1)
	}
}

// makeRoom reports whether a handshake from an address may start. If the table
// is full, it ends the oldest one that is overdue, or whose host has more than
// the newcomer's. So a flood pushes out its own handshakes first.
func (t *attempts) makeRoom(from netip.AddrPort, limit int) bool {
	if len(t.order) < limit {
		return true
	}
	own, most := t.perHost[hostOf(from)], 0
	for _, n := range t.perHost {
		most = max(most, n)
	}
	for _, a := range t.order {
		if t.perHost[hostOf(a.key.from)] < most {
			continue
		}
		// A host that has just the one may be a real client, half-way through.
		if time.Since(a.began) >= attemptGrace || most > own && (most > 1 || !a.keyed.Load()) {
			a.cancel()
			t.remove(a)
			return true
		}
		if most <= own {
			break
		}
	}
	return false
}
