package sender

import (
	"cmp"
	"slices"

	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/interest"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/replica/internal/schema"
)

// A batchWriter turns a plan into a batch: all that one client is told reliably
// at one version. It records in the client's views what that has been told.
type batchWriter struct {
	feed    *feed
	version uint64
	bits    bitio.Writer
	ops     int  // in bits so far, apart from the time
	timed   bool // it tells the time

	op        protocol.Op
	body      bitio.Writer
	spawns    []uint64 // for each spawn so far, the serial that gives its place among the steps
	announced int      // how many of those have been given their place
	leaving   []*model.Node
	moving    []*model.Node
}

// write appends the batch to the client's stream, and returns its size.
func (b *batchWriter) write(p *plan, steps []step) int {
	f, clock := p.feed, &p.feed.hub.clock
	b.feed, b.version, b.ops, b.spawns, b.announced = f, clock.Version, 0, b.spawns[:0], 0
	b.bits.Reset()
	clock.Write(&b.bits)
	b.timed = f.version != protocol.V1 && f.ledger.timeTold != clock.Tick+1
	if b.timed {
		(&protocol.Op{Kind: protocol.OpTime, Time: clock.now}).Write(&b.bits)
	}

	slices.SortFunc(p.entering, model.BySerial)
	for _, n := range p.entering {
		b.spawn(n, n.Serial)
	}
	for _, s := range steps {
		b.step(s)
	}
	b.correctPlaces(p.syncing)
	for _, n := range p.syncing {
		b.node(n, len(steps) > 0)
	}
	if p.synced {
		b.emit(protocol.Op{Kind: protocol.OpSynced})
		f.ledger.syncedAt = b.version
	}
	return b.finish()
}

func (b *batchWriter) finish() int {
	f, h := b.feed, b.feed.hub
	for _, n := range b.leaving {
		for _, o := range n.Objects {
			f.ledger.retire(f.views.Remove(o))
		}
	}
	b.leaving, b.feed = interest.Empty(b.leaving), nil
	if b.ops == 0 {
		return 0
	}
	(&protocol.Op{Kind: protocol.OpEnd}).Write(&b.bits)
	batch := b.bits.Bytes()
	h.counts.ReliableBytes += uint64(len(batch))
	f.ledger.add(&h.clock, len(batch))
	if b.timed {
		f.ledger.timeTold = h.clock.Tick + 1
	}
	f.stream.add(batch)
	f.updates.sentNews(h.clock.now)
	f.markBusy()
	return len(batch)
}

func (b *batchWriter) emit(op protocol.Op) {
	op.Write(&b.bits)
	b.ops++
}

// handleOf returns o's handle, after telling it to the client if need be.
func (b *batchWriter) handleOf(o *model.Object) uint64 {
	views := &b.feed.views
	v, handle := views.Of(o)
	if !v.Unbound {
		return uint64(handle)
	}
	members := b.op.Members[:0]
	for _, member := range o.Node.Objects {
		bound, handle := views.Of(member)
		bound.Unbound = false
		b.fence(handle, b.version)
		members = append(members, protocol.Member{Handle: uint64(handle)})
	}
	b.op.Members = members
	b.emit(protocol.Op{Kind: protocol.OpBind, Index: o.Node.Load.Index, Members: members})
	return uint64(handle)
}

// fence keeps an object's updates from overtaking a batch.
func (b *batchWriter) fence(handle uint32, batch uint64) {
	f := b.feed
	f.views.At(handle).Fence = batch
	f.views.Fenced.Add(int(handle))
	f.ledger.needed = max(f.ledger.needed, batch)
}

// spawn writes the spawn of n, after those of its parents, if it is entering and has not had one.
func (b *batchWriter) spawn(n *model.Node, serial uint64) {
	f := b.feed
	if n == nil || f.preloaded(n) {
		return
	}
	head := f.views.Head(n)
	if head.Placed != 0 {
		return
	}
	head.Owner, head.Parent, head.Placed = model.IDOf(n.Owner), n.Parent, b.version
	b.spawn(n.Parent, serial)
	members := b.op.Members[:0]
	for _, o := range n.Objects {
		_, handle := f.views.Of(o)
		b.fence(handle, b.version)
		members = append(members, protocol.Member{Handle: uint64(handle), Type: f.client.Edition.Index(o.Type), ID: o.ID})
	}
	b.op.Members = members
	var data []byte
	n.World.Protect(func() { data = n.World.Game.Save(n, f.client) })
	b.emit(protocol.Op{Kind: protocol.OpSpawn, Members: members, Owner: head.Owner, Simulated: n.Simulated, Parent: b.refTo(n.Parent), Data: data})
	b.spawns = append(b.spawns, serial)
}

func (b *batchWriter) refTo(parent *model.Node) protocol.Ref {
	if parent == nil {
		return protocol.Ref{}
	}
	return names{b.feed}.refTo(parent.Head())
}

// announce has the client hear the spawns up to the serial before what comes next.
func (b *batchWriter) announce(serial uint64) {
	from := b.announced
	for b.announced < len(b.spawns) && b.spawns[b.announced] <= serial {
		b.announced++
	}
	if b.announced > from && b.feed.version != protocol.V1 {
		b.emit(protocol.Op{Kind: protocol.OpAnnounce, Count: b.announced - from})
	}
}

func (b *batchWriter) step(s step) {
	f, n := b.feed, s.node
	if s.kind == model.Destroyed {
		b.remove(n, s.after)
		return
	}
	head := f.views.Head(n)
	if head == nil || head.Paused || head.Leaving || head.Since == b.version || !f.viewer.Wanted(n) {
		return // the client may not know of the change, or is only now told of the node
	}
	b.announce(s.after)
	if s.kind == model.OwnerChanged {
		b.setOwner(n, s.owner)
	} else if b.canPlace(n, s.parent) {
		b.setParent(n, s.parent)
	}
}

func (b *batchWriter) setOwner(n *model.Node, owner uint64) {
	f := b.feed
	head := f.views.Head(n)
	if head.Owner == owner {
		return
	}
	head.Owner = owner
	handle := b.handleOf(n.Head())
	b.emit(protocol.Op{Kind: protocol.OpOwner, Handle: handle, Owner: owner, Simulated: n.Simulated})
	if f.version == protocol.V1 && f.viewer.Wanted(n) && f.plan.believesBelow(head, n.Parent) && b.canPlace(n, n.Parent) {
		b.emit(protocol.Op{Kind: protocol.OpParent, Handle: handle, Parent: b.refTo(n.Parent)}) // version 1 states both
	}
}

func (b *batchWriter) setParent(n, parent *model.Node) {
	f := b.feed
	head := f.views.Head(n)
	if !f.plan.believesBelow(head, parent) {
		head.Parent, head.Placed = parent, b.version
		b.emit(protocol.Op{Kind: protocol.OpParent, Handle: b.handleOf(n.Head()), Parent: b.refTo(parent)})
	}
}

// canPlace reports whether the client may know of parent, and can put n below
// it. Moves that it was not told of could make that a cycle there.
func (b *batchWriter) canPlace(n, parent *model.Node) bool {
	f := b.feed
	if parent == nil {
		return true
	}
	if above := f.views.Head(parent); above == nil || above.Leaving || !f.viewer.Wanted(parent) {
		return false
	}
	for depth := 0; parent != nil; depth++ {
		if parent == n || depth == model.MaxDepth {
			return false
		}
		switch v := f.views.Head(parent); {
		case v != nil:
			parent = v.Parent
		case f.preloaded(parent):
			parent = n.World.Table.ParentOf(parent)
		default:
			parent = nil
		}
	}
	return true
}

// remove takes away a node that has been despawned, or a run-time node that is not wanted.
func (b *batchWriter) remove(n *model.Node, after uint64) {
	f := b.feed
	head := f.views.Head(n)
	op := protocol.Op{Kind: protocol.OpLeave}
	switch {
	case head != nil && head.Leaving:
		return
	case f.preloaded(n) && n.Gone():
		op = protocol.Op{Kind: protocol.OpDestroy, Index: n.Load.Index}
	case f.preloaded(n) || head == nil || !n.Gone() && f.viewer.Wanted(n):
		return
	default:
		op.Handle = b.handleOf(n.Head())
		if f.version != protocol.V1 && !f.viewer.Wanted(n) {
			op.Kind = protocol.OpHide
		}
	}
	b.announce(after)
	b.emit(op)
	f.ledger.needed = b.version
	if head != nil {
		head.Leaving = true
		b.leaving = append(b.leaving, n)
	}
}

// correctPlaces tells the client the owners and parents that no step has.
// Moving from the top down makes no cycle on the way.
func (b *batchWriter) correctPlaces(nodes []*model.Node) {
	f := b.feed
	for _, n := range nodes {
		head := f.views.Head(n)
		switch {
		case n.Gone() || head.Leaving:
		case head.Paused || !f.viewer.Wanted(n):
			if head.Owner == f.client.ID && n.Owner != f.client {
				b.setOwner(n, 0) // it may not know who has the node now
			}
		case f.plan.misplaced(n, head) || head.Owner != model.IDOf(n.Owner):
			b.moving = append(b.moving, n)
		}
	}
	slices.SortStableFunc(b.moving, func(x, y *model.Node) int { return cmp.Compare(x.Depth(model.MaxDepth), y.Depth(model.MaxDepth)) })
	for _, n := range b.moving {
		b.setParent(n, n.Parent)
		b.setOwner(n, model.IDOf(n.Owner))
	}
	b.moving = interest.Empty(b.moving)
}

// node writes the values of n. A node that is not wanted is sent none, not even its last.
func (b *batchWriter) node(n *model.Node, stepped bool) {
	f := b.feed
	head := f.views.Head(n)
	head.Planned, head.Stale = false, false
	head.Stepped = head.Stepped && !stepped
	wanted := f.viewer.Wanted(n) && !head.Paused
	if !wanted && (n.Gone() || !f.preloaded(n)) {
		return
	}
	for _, o := range n.Objects {
		v, handle := f.views.Of(o)
		v.Paused = !wanted
		b.values(handle)
	}
}

// values writes what the client lacks of an object, and what it must forget.
func (b *batchWriter) values(handle uint32) {
	f := b.feed
	v := f.views.At(handle)
	o, audience := v.Object, v.Final
	if !o.Gone() {
		audience = f.viewer.Audience(o)
	}
	d := f.delta(handle)
	d.Base, d.Audience, d.Resuming, d.Reliable = max(d.Base, v.Synced), audience, v.Resuming, true
	if v.Paused {
		audience &= v.Audience
		d.Audience = 0
	}
	if f.hub.clock.counting() {
		d.Tally = o.Type.Traffic
	}
	b.body.Reset()
	o.Shadow.Keep(&d)
	news := o.Shadow.Write(&b.body, &d).Newest != 0
	zeroed := b.zeroed(o.Type, v.Told, audience)
	written := news || len(zeroed) > 0
	if written {
		b.emit(protocol.Op{Kind: protocol.OpValues, Handle: b.handleOf(o), Zeroed: zeroed})
		b.bits.Append(b.body.Bytes(), b.body.Len())
	}
	if len(zeroed) > 0 {
		f.ledger.needed = b.version
	}
	// If an update could say the same, updates go on as if the batch had not been
	// sent. Then a backlog of calls in front of the batch holds up no values.
	exclusive := audience&^v.Audience != 0 || v.Resuming || v.Refill || v.Oversize || b.body.Len() > f.updates.maxEntry
	v.Told, v.Audience = audience, audience
	f.views.Irregular.Add(int(handle))
	if v.Paused {
		return
	}
	if exclusive {
		b.rebase(handle, written)
	}
	v.Synced, v.Resuming, v.Refill, v.Oversize = b.version, false, false, false
	f.views.Irregular.Put(int(handle), !f.regular(v))
}

// rebase makes this batch the baseline of an object's updates.
func (b *batchWriter) rebase(handle uint32, written bool) {
	f := b.feed
	v, baseline := f.views.At(handle), &f.views.Baselines[handle]
	switch {
	case written:
		b.fence(handle, b.version)
	case v.Synced > baseline.Base: // an earlier batch has what this one did not need to say
		b.fence(handle, max(v.Fence, f.ledger.last))
	}
	baseline.Base, baseline.Sent, baseline.Tick = b.version, b.version, uint32(f.hub.clock.Tick)
	f.views.Dirty().Remove(int(handle))
}

// zeroed says for each field of its edition whether a client loses it, or returns nothing if it loses none.
func (b *batchWriter) zeroed(t *model.Type, had, has schema.Audience) []bool {
	if had&^has == 0 {
		return nil
	}
	lost := b.op.Zeroed[:0]
	for i := range t.Fields {
		if def := &t.Fields[i]; !b.feed.client.Edition.LacksField(t, i) {
			lost = append(lost, !def.Initial && had.Meets(def.Needs) && !has.Meets(def.Needs))
		}
	}
	b.op.Zeroed = lost
	if !slices.Contains(lost, true) {
		return nil
	}
	return lost
}
