package replica

import (
	"cmp"
	"slices"
	"time"

	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/flight"
	"github.com/farcall/farcall/replica/internal/schema"
)

// An update is an unreliable message with an entry for each of some objects.
// An entry holds every field that has changed since the version that the client
// has acknowledged, so whichever entries arrive, the client's object is one that
// the server once had.

const (
	// minWindow is how many bytes of batches may always await confirmation.
	minWindow = 64 << 10
	// entryOverhead is about the bits that an entry's handle takes.
	entryOverhead = 8
)

// An entry has been encoded in this Tick, and serves all clients with the same
// audience whose base lies between from and to.
type entry struct {
	version, from, to uint64
	newest            uint64
	audience          schema.Audience
	offset, bits      int32 // in server.shared
}

// A pick is an entry that one client needs.
type pick struct {
	object       *object
	cached       uint64 // the version of the object's first entry
	handle       uint32
	offset, bits int32
	personal     bool // it is in server.personal
}

func (f *feed) step() {
	if f.silent() {
		f.stop("the client does not acknowledge what it is sent")
		return
	}
	if f.release(); !f.log.Idle() {
		f.log.Expire(f.server.now, f.conn.RTT(), f)
	}
	if f.owesSynced() {
		f.touch()
	}
	changes := !f.dirty().Empty()
	if f.overBudget = false; !changes && !f.touched && len(f.arrivals) == 0 {
		f.debt = 0
		f.flush()
		return
	}
	budget, window := f.allowance()
	window -= f.inTransit
	share := min(budget, window)
	if changes {
		share = min(share, (budget+1)/2)
	}
	f.admit(share)
	if f.owesSynced() {
		f.touch()
	}
	spent := f.commit(false)
	f.flush()
	// A batch may be far larger than the budget, and must not stop all else from moving.
	spent += f.sendUpdates(max(budget-spent, budget/2), window > 0)
	f.debt = min(max(spent-budget, 0), 2*maxUpdate)
}

// allowance returns the bytes that this Tick may send, and the bytes of batches that may await confirmation.
func (f *feed) allowance() (budget, window int) {
	s, room := f.server, f.conn.Room()
	window = max(4*room, minWindow)
	if room < 2*maxUpdate {
		// The queue may be full of somebody else's transfer. Replication still gets half of the rate.
		turn := min(max(s.elapsed, time.Millisecond), 100*time.Millisecond)
		room = max(room, int(float64(f.conn.Stats().SendRate)*turn.Seconds()/2), 1)
	}
	return min(room, s.world.cfg.Budget) - f.debt, window
}

// sendUpdates sends the changes that fit the budget, and returns the bytes spent.
// Those that need a batch wait unless the window is open.
func (f *feed) sendUpdates(budget int, open bool) int {
	s := f.server
	if f.state != streaming || budget <= 0 {
		f.overBudget = !f.dirty().Empty()
		return 0
	}
	s.personal.Reset()
	candidates := f.gather()
	picks, bits := candidates[:0], 0
	for _, p := range candidates {
		handle := int(p.handle)
		v := &f.views[handle]
		newest := f.findEntry(v, &p)
		if newest <= v.sent {
			f.dirty().Remove(handle)
			continue
		}
		if p.bits > maxEntry && (!open || v.fence > f.confirmed) {
			f.overBudget = true // so that large values do not pile up in the queue
			continue
		}
		picks = append(picks, p)
		bits += int(p.bits) + entryOverhead
	}
	if bits/8 > budget {
		picks = f.choose(picks, budget)
	}
	return f.pack(picks)
}

// gather lists the dirty views. With many clients, nearly every view and object is
// a cache miss. Loops this short let the processor wait for many of them at once.
func (f *feed) gather() []pick {
	picks := f.server.picks[:0]
	for handle := range f.dirty().All() {
		picks = append(picks, pick{handle: uint32(handle)})
	}
	for i := range picks {
		picks[i].object = f.views[picks[i].handle].object
	}
	for i := range picks {
		picks[i].cached = picks[i].object.entries[0].version
	}
	f.server.picks = picks
	return picks
}

// findEntry finds or writes the entry for a view, and returns the version of its newest field.
func (f *feed) findEntry(v *view, p *pick) uint64 {
	s, o := f.server, p.object
	if v.paused {
		return 0
	}
	audience := v.audience & o.tests
	for i := range o.entries {
		if e := &o.entries[i]; e.version == s.version && e.audience == audience && e.from <= v.base && v.base < e.to {
			p.offset, p.bits = e.offset, e.bits
			return e.newest
		}
	}
	w := &s.personal
	w.Align()
	start := w.Len()
	sum := o.shadow.Write(w, f.deltaFor(v))
	p.offset, p.bits, p.personal = int32(start/8), int32(w.Len()-start), true
	if !sum.Personal {
		e := &o.entries[0]
		if p.cached == s.version {
			e = &o.entries[1]
		}
		s.shared.Align()
		*e = entry{version: s.version, from: sum.From, to: sum.To, newest: sum.Newest, audience: audience, offset: int32(s.shared.Len() / 8), bits: p.bits}
		if p.bits <= maxEntry { // a larger one is written again, in a batch
			s.shared.Append(w.Bytes()[p.offset:], int(p.bits))
		}
	}
	return sum.Newest
}

// choose keeps the picks that have waited longest for their priority, and at least one.
func (f *feed) choose(picks []pick, budget int) []pick {
	f.overBudget = true
	for _, p := range picks {
		v := &f.views[p.handle]
		v.waited += v.object.node.priority
	}
	slices.SortFunc(picks, func(a, b pick) int {
		return cmp.Or(cmp.Compare(f.views[b.handle].waited, f.views[a.handle].waited), cmp.Compare(a.handle, b.handle))
	})
	n := 0
	for bits := 0; n < len(picks) && bits/8 < budget; n++ {
		bits += int(picks[n].bits) + entryOverhead
	}
	slices.SortFunc(picks[:n], func(a, b pick) int { return cmp.Compare(a.handle, b.handle) })
	return picks[:n]
}

// pack sends the picks, which are in the order of their handles, and returns the bytes spent.
func (f *feed) pack(picks []pick) (spent int) {
	s, w := f.server, &f.server.packet
	var update *flight.Update
	next, dirty := uint32(0), *f.dirty()
	for _, p := range picks {
		v := &f.views[p.handle]
		if p.bits > maxEntry || v.unbound {
			f.sync(v.object.node)
			spent += int(p.bits) / 8
			continue
		}
		if update != nil && w.Len()+int(p.bits) > maxEntry {
			spent += f.sendUpdate(w)
			update = nil
		}
		if update == nil {
			update, next = f.log.Add(s.version, s.tick, s.now, f), 0
			w.Reset()
			w.Varint(f.log.Last())
			s.writeClock(w)
		}
		source := &s.shared
		if p.personal {
			source = &s.personal
		}
		if body := source.Bytes()[p.offset:]; v.fence <= f.confirmed {
			w.Prefixed(p.handle-next, body, int(p.bits))
		} else {
			w.Count(uint64(p.handle - next))
			w.Bool(true)
			w.Count(s.version - v.fence)
			w.Count(uint64(p.bits))
			w.Append(body, int(p.bits))
		}
		if s.counting {
			f.count(v)
		}
		next, update.Handles = p.handle+1, append(update.Handles, p.handle)
		v.sent, v.waited = s.version, 0
		dirty.Remove(int(p.handle))
	}
	if update != nil {
		spent += f.sendUpdate(w)
	}
	return spent
}

// count adds a view's entry to the traffic of its type.
func (f *feed) count(v *view) {
	d := f.deltaFor(v)
	d.Tally = v.object.typ.traffic
	f.server.values.Reset()
	v.object.shadow.Write(&f.server.values, d)
}

func (f *feed) sendUpdate(w *bitio.Writer) int {
	s := f.server
	s.payload = w.Bytes()
	s.world.counts.Updates++
	s.world.counts.UpdateBytes += uint64(len(s.payload))
	_ = f.loose.Call(callUpdate, s.payloadArgs...) // an update that cannot be queued is one more that was lost
	return len(s.payload)
}

// Applied implements [flight.Listener]. A handle that has been reused since has
// a later base, and is left alone.
func (f *feed) Applied(u *flight.Update) {
	for _, handle := range u.Handles {
		if v := &f.views[handle]; v.base < u.Version {
			v.base, v.sent, v.tick = u.Version, max(v.sent, u.Version), u.Tick
		}
	}
}

// Lost implements [flight.Listener].
func (f *feed) Lost(u *flight.Update) {
	f.server.world.counts.UpdatesLost++
	for _, handle := range u.Handles {
		if v := &f.views[handle]; v.object != nil && v.sent == u.Version && v.base < v.sent {
			v.sent = v.base
			f.dirty().Add(int(handle))
		}
	}
}
