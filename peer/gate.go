package peer

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// A gate holds a peer's connections, on all carriers, and enforces the bans and
// the limits on their number. It is safe for concurrent use.
type gate struct {
	listens              bool
	maxConns, maxPerAddr int

	mu       sync.RWMutex
	shut     bool           // no more connections are made
	conns    map[*Conn]bool // all that have a carrier; true from admission until the end
	accepted roster
	bans     banList
}

// track takes a connection that has not been greeted, and forget lets go of one that has been torn down.
func (g *gate) track(c *Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.conns == nil {
		g.conns = map[*Conn]bool{}
	}
	g.conns[c] = false
}

func (g *gate) forget(c *Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.conns, c)
}

// all returns the connections that are not yet admitted, and those that are closing, too.
func (g *gate) all() []*Conn {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return slices.Collect(maps.Keys(g.conns))
}

// open returns the open connections, oldest first.
func (g *gate) open() []*Conn {
	var conns []*Conn
	g.mu.RLock()
	for c, admitted := range g.conns {
		if admitted && !c.closer.hasEnded() {
			conns = append(conns, c)
		}
	}
	g.mu.RUnlock()
	for _, c := range conns {
		<-c.opened // so that the handler knows each, and each that it knows is here
	}
	slices.SortFunc(conns, func(a, b *Conn) int { return cmp.Compare(a.id, b.id) })
	return conns
}

func (g *gate) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut = true
}

// screen returns why an address may not begin a handshake, or nil.
func (g *gate) screen(addr netip.AddrPort) error {
	g.mu.RLock()
	defer g.mu.RUnlock()
	err := g.refusal(addr)
	if errors.Is(err, ErrFull) && len(g.accepted.byAddr[addr]) > 0 {
		return nil // it may be about to replace its own connection
	}
	return err
}

// refusal returns why an address may not connect now, or nil. It needs g.mu held.
func (g *gate) refusal(addr netip.AddrPort) error {
	perAddr := g.maxPerAddr
	if perAddr == 0 && !addr.Addr().IsLoopback() {
		perAddr = defaultConnsPerAddr
	}
	switch {
	case !g.listens || g.shut:
		return ErrNotAccepting
	case g.bans.has(addr.Addr()):
		return ErrBanned
	case len(g.accepted.seats) >= g.maxConns, perAddr > 0 && g.accepted.perHost[hostOf(addr)] >= perAddr:
		return ErrFull
	}
	return nil
}

// enterDialled makes c one of the peer's open connections.
func (g *gate) enterDialled(c *Conn) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shut {
		return ErrClosed
	}
	c.id, g.conns[c] = lastConnID.Add(1), true
	return nil
}

// enterAccepted is like enterDialled, if there is room. instance tells the dialler's process from any before it.
func (g *gate) enterAccepted(c *Conn, instance uint64) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shut {
		return ErrNotAccepting
	}
	if c.closer.hasEnded() {
		return c.closer.sendError()
	}
	addr := c.carrier.Remote() // under the lock, so that moved hears of any later change
	// Only now, with the handshake complete, has a dialler earned the right to replace a connection.
	for _, old := range slices.Clone(g.accepted.byAddr[addr]) {
		if g.accepted.seats[old].instance != instance && old.ownsAddress() && c.ownsAddress() {
			old.closer.end(&CloseError{Err: ErrReset, Reason: "another peer has connected from its address"}, silent)
		}
		if old.closer.hasEnded() {
			g.accepted.remove(old)
		}
	}
	if err := g.refusal(addr); err != nil {
		return err
	}
	g.accepted.add(c, seat{addr, instance})
	c.id, g.conns[c] = lastConnID.Add(1), true
	return nil
}

// leave frees the place of a connection that has ended.
func (g *gate) leave(c *Conn) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.conns[c] = false
	g.accepted.remove(c)
}

// moved holds an accepted connection's new address to the rules that its first had to meet.
func (g *gate) moved(c *Conn, to netip.AddrPort) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	old, accepted := g.accepted.remove(c)
	if !accepted {
		return nil
	}
	err := g.refusal(to)
	g.accepted.add(c, seat{to, old.instance})
	if errors.Is(err, ErrNotAccepting) {
		return nil // a shutdown lets those that it has go on
	}
	return err
}

func (g *gate) ban(prefix netip.Prefix, d time.Duration) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.bans.add(prefix, d)
	for c, seat := range g.accepted.seats {
		if prefix.Contains(seat.addr.Addr().WithZone("")) {
			c.Abort(ErrBanned)
		}
	}
}

func (g *gate) unban(prefix netip.Prefix) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.bans.until, prefix)
}

func (g *gate) banned(ip netip.Addr) bool {
	g.mu.RLock()
	defer g.mu.RUnlock()
	return g.bans.has(ip)
}

// A roster holds the accepted connections by address.
type roster struct {
	seats   map[*Conn]seat
	byAddr  map[netip.AddrPort][]*Conn
	perHost map[netip.Prefix]int
}

type seat struct {
	addr     netip.AddrPort
	instance uint64
}

func (r *roster) add(c *Conn, s seat) {
	if r.seats == nil {
		*r = roster{map[*Conn]seat{}, map[netip.AddrPort][]*Conn{}, map[netip.Prefix]int{}}
	}
	r.seats[c] = s
	r.byAddr[s.addr] = append(r.byAddr[s.addr], c)
	r.perHost[hostOf(s.addr)]++
}

// remove returns c's seat, if it had one.
func (r *roster) remove(c *Conn) (seat, bool) {
	s, ok := r.seats[c]
	if !ok {
		return s, false
	}
	delete(r.seats, c)
	r.byAddr[s.addr] = slices.DeleteFunc(r.byAddr[s.addr], func(other *Conn) bool { return other == c })
	if len(r.byAddr[s.addr]) == 0 {
		delete(r.byAddr, s.addr)
	}
	host := hostOf(s.addr)
	r.perHost[host]--
	if r.perHost[host] == 0 {
		delete(r.perHost, host)
	}
	return s, true
}
