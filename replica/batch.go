package replica

import (
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/replica/internal/shadow"
)

// A batch is all that one client is told reliably at one version. It is planned
// first, so that every node in it has a handle before any value refers to one.

// spawnCost is about the bytes that an object takes to spawn, beside its values.
const spawnCost = 14

func (f *feed) touch() {
	if !f.touched {
		f.touched, f.server.touched = true, append(f.server.touched, f)
	}
}

// sync plans to bring n, of which the client has views, up to date; or to take it away.
func (f *feed) sync(n *Node) {
	if v, _ := f.viewOf(n.head()); !v.queued {
		v.queued, f.syncing = true, append(f.syncing, n)
		f.touch()
	}
}

// destroy plans to tell the client that a load-time node is gone.
func (f *feed) destroy(n *Node) {
	if f.preloaded(n) {
		f.destroyed = append(f.destroyed, n.loadIndex)
		f.touch()
	}
}

// enter plans to bring n, which is wanted, and its parents to the client. It returns about what that costs.
func (f *feed) enter(n *Node) (bytes int) {
	if n == nil || f.has(n) {
		return 0
	}
	s, preloaded := f.server, f.preloaded(n)
	bytes = f.enter(n.parent) + 1
	if !n.scanned {
		s.scan(n)
	}
	s.referrers = s.referrers[:0]
	for _, o := range n.objects {
		switch v, _ := f.viewOf(o); {
		case v != nil:
			v.paused, v.resuming, v.stale = false, true, n.restated
			bytes += o.shadow.Size(v.base)
		case preloaded:
			f.watch(view{object: o, base: n.load.version, since: s.version, audience: schema.Present, stale: n.restated, unbound: true, resuming: true})
			bytes += o.shadow.Size(n.load.version)
		default:
			f.watch(view{object: o, since: s.version})
			bytes += o.shadow.Size(0) + spawnCost
			s.referrers = s.world.referrersOf(s.referrers, o.id)
		}
	}
	if !preloaded {
		f.entering = append(f.entering, n)
	}
	f.sync(n)
	for _, o := range s.referrers {
		if f.has(o.node) {
			f.sync(o.node)
		}
	}
	return bytes
}

// complete adds to the plan the parents that its nodes need.
func (f *feed) complete(review bool) {
	for done := 0; done < len(f.syncing); { // it grows meanwhile
		n := f.syncing[done]
		done++
		if review {
			f.wants(n)
		}
		if n.gone || !f.wanted.Has(n.slot) {
			continue
		}
		f.enter(n.parent)
		// Were an ancestor's new parent left out, the client's hierarchy could have a cycle.
		for p := n.parent; p != nil; p = p.parent {
			if v, _ := f.viewOf(p.head()); v != nil && v.stale {
				f.sync(p)
			}
		}
	}
}

// commit writes the planned batch to f.out, and returns its size.
func (f *feed) commit(review bool) int {
	if !f.touched {
		return 0
	}
	s, w := f.server, &f.server.batch
	f.complete(review)
	w.Reset()
	s.writeClock(w)
	empty, retired := w.Len(), len(f.retired)
	for _, n := range f.entering {
		f.writeSpawn(w, n)
	}
	for _, n := range f.syncing {
		f.writeNode(w, n)
	}
	for _, n := range f.syncing {
		if n.gone || !f.wanted.Has(n.slot) && !f.preloaded(n) {
			f.writeLeave(w, n)
		}
	}
	for _, index := range f.destroyed {
		opDestroy.write(w)
		w.Count(uint64(index))
	}
	if f.owesSynced() {
		opSynced.write(w)
		f.syncedAt = s.version
	}
	clear(f.entering)
	clear(f.syncing)
	f.touched, f.entering, f.syncing, f.destroyed = false, f.entering[:0], f.syncing[:0], f.destroyed[:0]
	if w.Len() == empty {
		return 0
	}
	opEnd.write(w)
	size := len(w.Bytes())
	s.world.counts.ReliableBytes += uint64(size)
	f.out, f.lastBatch, f.inTransit = append(f.out, w.Bytes()...), s.version, f.inTransit+size
	f.unconfirmed = append(f.unconfirmed, sentBatch{version: s.version, at: s.now, bytes: size, retired: len(f.retired) - retired})
	return size
}

func (f *feed) owesSynced() bool { return f.syncedAt == 0 && f.state == streaming && f.initial == 0 }

func (s *server) writeClock(w *bitio.Writer) {
	w.Varint(s.tick)
	w.Varint(s.version - s.tick)
}

func (f *feed) writeSpawn(w *bitio.Writer, n *Node) {
	opSpawn.write(w)
	w.Count(uint64(len(n.objects) - 1))
	for _, o := range n.objects {
		_, handle := f.viewOf(o)
		w.Count(uint64(handle))
		w.Count(uint64(o.typ.index))
		w.Varint(uint64(o.id))
	}
	writeOwner(w, n.owner, n.simulated)
	f.writeParent(w, n)
	var data []byte
	if head, ok := n.Head().(interface{ SaveNode(*Node, *Client) []byte }); ok {
		f.server.world.protect(func() { data = head.SaveNode(n, f.client) })
	}
	w.Blob(data)
}

func writeOwner(w *bitio.Writer, owner *Client, simulated bool) {
	w.Count(owner.ID())
	w.Bool(simulated)
}

func (f *feed) writeParent(w *bitio.Writer, n *Node) {
	if n.parent == nil {
		f.WriteRef(w, 0)
	} else {
		f.WriteRef(w, n.parent.head().id)
	}
}

// open starts an op about an object, after binding its node's handles if need be.
func (f *feed) open(w *bitio.Writer, kind op, o *object) {
	v, handle := f.viewOf(o)
	if v.unbound {
		opBind.write(w)
		w.Count(uint64(o.node.loadIndex))
		for _, member := range o.node.objects {
			bound, handle := f.viewOf(member)
			bound.unbound, bound.fence = false, f.server.version
			w.Count(uint64(handle))
		}
	}
	v.fence = f.server.version
	kind.write(w)
	w.Count(uint64(handle))
}

func (f *feed) writeNode(w *bitio.Writer, n *Node) {
	head, _ := f.viewOf(n.head())
	head.queued = false
	wanted := f.wanted.Has(n.slot) && !head.paused
	switch {
	case !wanted && (n.gone || !f.preloaded(n)):
		return
	case wanted && head.stale && !n.gone:
		f.open(w, opOwner, n.head())
		writeOwner(w, n.owner, n.simulated)
		f.open(w, opParent, n.head())
		f.writeParent(w, n)
	case !wanted && head.audience.Meets(schema.Owner) && n.owner != f.client:
		f.open(w, opOwner, n.head())
		writeOwner(w, nil, false)
	}
	head.stale = false
	for _, o := range n.objects {
		v, handle := f.viewOf(o)
		v.paused = !wanted
		f.dirty().Remove(int(handle))
		f.writeValues(w, v)
	}
}

// writeValues writes what the client lacks of an object, and what it must forget.
func (f *feed) writeValues(w *bitio.Writer, v *view) {
	s, o := f.server, v.object
	had, audience := v.audience, f.entitlement(v)
	lost := func(def *schema.Field) bool {
		return !def.Initial && had.Meets(def.Needs) && !audience.Meets(def.Needs)
	}
	zeroing := false
	for i := range o.typ.Fields {
		zeroing = zeroing || lost(&o.typ.Fields[i])
	}
	d := f.deltaFor(v)
	d.Audience, d.Resuming, d.Reliable = audience, v.resuming, true
	if v.paused {
		d.Audience = 0
	} else {
		v.base, v.sent, v.tick, v.waited, v.resuming = s.version, s.version, s.tick, 0, false
	}
	v.audience = audience
	if s.counting {
		d.Tally = o.typ.traffic
	}
	s.values.Reset()
	if had == 0 {
		v.fence = s.version
	}
	o.shadow.Keep(d)
	if o.shadow.Write(&s.values, d).Newest == 0 && !zeroing {
		return
	}
	f.open(w, opValues, o)
	w.Bool(zeroing)
	for i := 0; zeroing && i < len(o.typ.Fields); i++ {
		w.Bool(lost(&o.typ.Fields[i]))
	}
	w.Append(s.values.Bytes(), s.values.Len())
}

// deltaFor asks for what has changed in a view. The result is valid until the next call.
func (f *feed) deltaFor(v *view) *shadow.Delta {
	s := f.server
	s.delta = shadow.Delta{Version: s.version, Base: v.base, Audience: v.audience, Had: v.audience, Since: v.since, Client: f.slot, Names: f}
	return &s.delta
}

func (f *feed) writeLeave(w *bitio.Writer, n *Node) {
	if !f.preloaded(n) {
		f.open(w, opLeave, n.head())
	}
	for _, o := range n.objects {
		f.retired = append(f.retired, f.unwatch(o))
	}
}
