package sender

import (
	"github.com/farcall/farcall/replica/internal/interest"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/replica/internal/schema"
)

const (
	// About the bytes that an object takes in a batch, beside its values.
	spawnCost   = 14
	refreshCost = 4
	// maxEarlySpawns is the most new nodes that go out before their Tick, only to keep their place among other events.
	maxEarlySpawns = 256
)

// A plan is what a client's next batch will say. A batch is planned before it is
// written, so that every node in it has a handle before any value refers to one.
type plan struct {
	feed     *feed
	entering []*model.Node // the nodes that it spawns
	syncing  []*model.Node // those that it brings up to date, the entering ones included
	steps    []step        // in the order in which the server heard them
	removals bool          // some step takes a node away
	synced   bool          // it tells the client that it has all that it joined with
	newest   uint64        // the serial up to which new nodes have been considered before their Tick
}

// A step is a structural event that a client is to hear.
type step struct {
	kind   model.EventKind // Destroyed stands for any removal
	node   *model.Node
	after  uint64      // the serial of the last node that had been spawned
	owner  uint64      // the new one
	parent *model.Node // the new one
}

// change plans to tell the client of a new owner or parent.
func (p *plan) change(e model.Event) {
	f, n := p.feed, e.Node
	f.views.Head(n).Stepped = true
	p.steps = append(p.steps, step{kind: e.Kind, node: n, after: n.World.Serial, owner: model.IDOf(n.Owner), parent: n.Parent})
	f.markBusy()
}

// remove plans to take n away, if it has been despawned, or is still not wanted by then.
func (p *plan) remove(n *model.Node) {
	p.steps = append(p.steps, step{kind: model.Destroyed, node: n, after: n.World.Serial})
	p.removals = true
	p.feed.markBusy()
}

// sync plans to bring n up to date, if the client has it.
func (p *plan) sync(n *model.Node) {
	if v := p.feed.views.Head(n); v != nil && !v.Planned {
		v.Planned = true
		p.syncing = append(p.syncing, n)
	}
}

// refresh is sync for a node that the client has, and returns about what it costs.
func (p *plan) refresh(n *model.Node) (bytes int) {
	p.sync(n)
	views := &p.feed.views
	for _, o := range n.Objects {
		v, handle := views.Of(o)
		base := max(views.Baselines[handle].Base, v.Synced)
		if v.Audience != v.Told || len(o.Type.Conditions) > 0 {
			base = 0 // it may be shown whole fields
		}
		bytes += o.Shadow.Size(base) + refreshCost
	}
	return bytes
}

// enter plans to bring n, which is wanted, and its parents to the client. It returns about what that costs.
func (p *plan) enter(n *model.Node) (bytes int) {
	f := p.feed
	if n == nil || f.views.Has(n) {
		return 0
	}
	bytes = p.enter(n.Parent) + 1
	f.hub.scanner.scanIfNew(n)
	if f.preloaded(n) {
		bytes += p.resume(n)
		p.sync(n)
		return bytes
	}
	var referrers []*model.Object
	for _, o := range n.Objects {
		f.views.Add(interest.View{Object: o, Since: f.hub.clock.Version}, 0)
		bytes += o.Shadow.Size(0) + spawnCost
		referrers = n.World.References.Referrers(referrers, o.ID)
	}
	p.entering = append(p.entering, n)
	p.sync(n)
	for _, o := range referrers {
		if v, _ := f.views.Of(o); v != nil && !v.Paused && !o.Gone() {
			v.Refill = true
			p.sync(o.Node)
		}
	}
	return bytes
}

// resume has a load-time node sent its changes, for the first time or again.
func (p *plan) resume(n *model.Node) (bytes int) {
	f := p.feed
	for _, o := range n.Objects {
		if v, _ := f.views.Of(o); v == nil {
			base := n.Load.Version
			if f.verified.Form(o.Type) != nil {
				base = 0 // it may have loaded other optional values
			}
			f.views.Add(interest.View{
				Object: o, Since: f.hub.clock.Version, Told: schema.Present, Audience: schema.Present,
				Unbound: true, Place: interest.Place{Parent: n.World.Table.ParentOf(n)},
			}, base)
		}
		v, handle := f.views.Of(o)
		v.Paused, v.Resuming = false, true
		bytes += o.Shadow.Size(f.views.Baselines[handle].Base)
	}
	return bytes
}

// commit writes the batch of a Tick, which has reviewed every node, and returns its size.
func (p *plan) commit() int {
	wanted := p.feed.viewer.Wanted
	for _, s := range p.steps {
		p.includeStep(s, wanted)
	}
	for done := 0; done < len(p.syncing); { // it grows meanwhile
		p.includeParents(p.syncing[done], wanted)
		done++
	}
	return p.write(p.steps)
}

// commitEarly writes a batch between ticks, such as the one that a call needs.
// The game may be halfway through setting up other nodes, so steps and new nodes
// are left for the Tick unless the order of events would suffer.
func (p *plan) commitEarly() {
	f := p.feed
	decide := f.viewer.Decide
	withSteps := false
	var steps, synced int
	var horizon uint64
	for done := false; !done; {
		switch {
		case synced < len(p.syncing):
			n := p.syncing[synced]
			synced++
			p.includeParents(n, decide)
			head := f.views.Head(n)
			arriving := head.Told == 0
			withSteps = withSteps || head.Stepped || arriving && len(p.steps) > 0 && p.steps[0].after < n.Serial
			if arriving {
				horizon = max(horizon, n.Serial)
			}
		case steps < len(p.steps) && (withSteps || p.removals):
			horizon = max(horizon, p.steps[steps].after)
			p.includeStep(p.steps[steps], decide)
			steps++
		case p.newest < horizon:
			p.includeNewborn(horizon)
		default:
			done = true
		}
	}
	p.scanRevealed()
	p.write(p.steps[:steps])
}

// includeStep adds the nodes that a step needs.
func (p *plan) includeStep(s step, wanted func(*model.Node) bool) {
	p.sync(s.node)
	if s.kind == model.Moved && s.parent != nil && !s.parent.Gone() && wanted(s.node) && wanted(s.parent) {
		p.enter(s.parent)
	}
}

// includeParents adds the nodes that n needs in order to be where it is.
func (p *plan) includeParents(n *model.Node, wanted func(*model.Node) bool) {
	if n.Gone() || !wanted(n) {
		return
	}
	p.enter(n.Parent)
	// Were an ancestor's new parent left out, the client's hierarchy could have a cycle.
	for above := n.Parent; above != nil; above = above.Parent {
		if v := p.feed.views.Head(above); v != nil && p.misplaced(above, v) {
			p.sync(above)
		}
	}
}

// includeNewborn adds the wanted nodes that have been spawned since the last Tick, up to a serial.
func (p *plan) includeNewborn(serial uint64) {
	f, from := p.feed, p.newest
	p.newest = serial
	if f.version == protocol.V1 || f.state != streaming || f.backlog.behind || len(f.hub.newborn) > maxEarlySpawns {
		return
	}
	for _, n := range f.hub.newborn {
		if from < n.Serial && n.Serial <= serial && !n.Gone() && f.viewer.Decide(n) {
			p.enter(n)
		}
	}
}

// misplaced reports whether the client has n, whose head's view is v, below another parent than its own.
func (p *plan) misplaced(n *model.Node, v *interest.View) bool {
	return !p.believesBelow(v, n.Parent)
}

// believesBelow reports whether the client has the node whose head's view is v below parent.
func (p *plan) believesBelow(v *interest.View, parent *model.Node) bool {
	if v.Parent != parent {
		return false
	}
	if parent == nil || p.feed.preloaded(parent) {
		return true
	}
	above := p.feed.views.Head(parent)
	return above != nil && above.Since <= v.Placed // or else the parent has left since, and the child lost it
}

// write writes the batch, with all of the steps or none, and returns its size.
func (p *plan) write(steps []step) (size int) {
	if len(p.syncing)+len(steps) > 0 || p.synced {
		size = p.feed.hub.batches.write(p, steps)
	}
	p.entering, p.syncing, p.synced = interest.Empty(p.entering), interest.Empty(p.syncing), false
	if len(steps) > 0 {
		p.steps, p.removals = interest.Empty(p.steps), false
	}
	return size
}
