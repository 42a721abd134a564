package sender

import (
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/interest"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/replica/internal/schema"
)

// A pick is an entry that one client needs.
type pick struct {
	handle uint32
	body
	source source
	fenced bool
}

// A source says which buffer a body is in.
type source uint8

const (
	shared   source = iota // scanner.entries
	cached                 // picker.cache
	personal               // picker.personal
)

// A picker chooses the entries of one client after another, and finds or encodes their bodies.
type picker struct {
	hub      *hub
	cache    cache
	counts   model.Counts
	personal bitio.Writer
	picks    []pick
	handles  []uint32
	warmed   int
	stalled  bool // the client at hand would only skip fenced entries, as its batches are not getting through
}

// choose returns the entries that fit the budget, and at least one if there is
// any. If all fit they are in the order of their handles, and otherwise in that of their urgency.
func (p *picker) choose(f *feed, budget int) (picks []pick, all bool) {
	u := &f.updates
	p.personal.Reset()
	p.stalled = f.ledger.needed > f.ledger.confirmed && !u.mayProbe() && f.backlog.stalled()
	if u.waiting.len == 0 && p.takeAll(f, budget) {
		clear(*f.views.Dirty())
		return p.picks, true
	}
	u.enqueue()
	p.picks = p.picks[:0]
	for bits := 0; u.waiting.len > 0 && bits/8 < budget; {
		bits += p.take(f, u.dequeue())
	}
	return p.picks, false
}

// takeAll picks every dirty handle, unless it finds that they do not fit.
func (p *picker) takeAll(f *feed, budget int) bool {
	p.picks = p.picks[:0]
	// No entry is shorter than its overhead, so the rest of a long list would not fit.
	p.handles = f.views.Dirty().AppendTo(p.handles[:0], 8*budget/protocol.EntryOverhead+1)
	p.warmed = warmEntries(f, p.handles)
	bits := 0
	for _, handle := range p.handles {
		bits += p.take(f, handle)
		if bits/8 > budget {
			return false
		}
	}
	return len(p.handles) <= 8*budget/protocol.EntryOverhead
}

// take picks the entry of a handle if it has one to send, and returns about its bits.
func (p *picker) take(f *feed, handle uint32) int {
	if !f.views.Irregular.Has(int(handle)) && !f.views.Fenced.Has(int(handle)) {
		if bits, ok := p.takeEncoded(f, handle); ok {
			return bits
		}
	}
	return p.takeIrregular(f, handle)
}

// takeEncoded picks an entry that has been encoded already, if one serves a regular handle.
func (p *picker) takeEncoded(f *feed, handle uint32) (bits int, ok bool) {
	baseline := &f.views.Baselines[handle]
	next := pick{handle: handle}
	if e := &p.hub.scanner.entries.byObject[baseline.Object]; e.version == p.hub.clock.Version && e.from <= baseline.Base {
		next.body = e.body
	} else if e := p.cache.find(baseline.Object, readers{audience: regular}, baseline.Base); e != nil && e.newest > baseline.Sent {
		next.body, next.source = e.body, cached
	} else {
		return 0, false
	}
	if int(next.bits) > f.updates.maxEntry {
		return 0, false
	}
	p.picks = append(p.picks, next)
	return int(next.bits) + protocol.EntryOverhead, true
}

// regular stands in the cache for a bystander's audience, which can then be looked up without the view.
const regular schema.Audience = 0

// audienceKey returns what stands for a view's audience in the cache.
func audienceKey(v *interest.View) schema.Audience {
	if v.Audience == interest.Bystander&v.Object.Type.Tests|schema.Present {
		return regular
	}
	return v.Audience
}

// takeIrregular is take for a handle that needs more than its baseline to decide.
func (p *picker) takeIrregular(f *feed, handle uint32) int {
	u, v := &f.updates, f.views.At(handle)
	fenced := v.Fence > f.ledger.confirmed
	switch {
	case v.Object == nil || v.Paused || v.Oversize:
		return 0
	case fenced && p.stalled:
		u.parked.Add(int(handle))
		return 0
	case !fenced && f.regular(v):
		f.views.Irregular.Remove(int(handle))
		f.views.Fenced.Remove(int(handle))
		if bits, ok := p.takeEncoded(f, handle); ok {
			return bits
		}
	}
	next, newest := p.find(f, handle)
	switch {
	case newest <= f.views.Baselines[handle].Sent:
		return 0
	case v.Unbound || int(next.bits) > u.maxEntry:
		v.Oversize = true
		f.views.Irregular.Add(int(handle))
		u.unfit = append(u.unfit, handle)
		return 0
	}
	if fenced {
		next.fenced, u.probedAt = true, p.hub.clock.now
	}
	p.picks = append(p.picks, next)
	return int(next.bits) + protocol.EntryOverhead
}

// find finds or writes the body for a view, and returns too the version of its newest field.
func (p *picker) find(f *feed, handle uint32) (pick, uint64) {
	v, baseline := f.views.At(handle), &f.views.Baselines[handle]
	key := readers{audienceKey(v), f.form(v.Object)}
	if e := p.cache.find(baseline.Object, key, baseline.Base); e != nil {
		return pick{handle: handle, body: e.body, source: cached}, e.newest
	}
	w := &p.personal
	w.Align()
	start, delta := w.Len(), f.delta(handle)
	sum := v.Object.Shadow.Write(w, &delta)
	p.counts.Encoded++
	written := body{uint32(start / 8), uint32(w.Len() - start)}
	if !sum.Personal && written.bits <= 8*protocol.MaxUpdate && len(p.hub.watchers.Of(int(baseline.Object))) > 1 {
		p.cache.add(baseline.Object, key, sum, w.Bytes()[written.offset:], written.bits)
	}
	return pick{handle: handle, body: written, source: personal}, sum.Newest
}

// buffers returns the bodies of each source, until the next client's entries are chosen.
func (p *picker) buffers() [3][]byte {
	return [...][]byte{shared: p.hub.scanner.entries.bodies.Bytes(), cached: p.cache.bodies.Bytes(), personal: p.personal.Bytes()}
}
