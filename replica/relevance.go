package replica

import (
	"container/heap"
	"reflect"
	"slices"

	"github.com/farcall/farcall/replica/internal/schema"
)

// review brings each client's set of wanted nodes up to date.
func (s *server) review() {
	s.polled = slices.DeleteFunc(s.polled, func(n *Node) bool {
		n.polled = !n.gone && n.predicate != nil
		return !n.polled
	})
	s.unreviewed = slices.DeleteFunc(s.unreviewed, (*Node).isGone)
	for _, f := range s.feeds.list {
		switch {
		case f == nil:
		case f.state == welcomed:
			f.begin()
		case f.state == streaming:
			f.reviewAll(s.unreviewed)
			f.reviewAll(s.polled)
			for _, slot := range f.flipped {
				if n := s.nodes.list[slot]; n != nil {
					f.review(n)
				}
			}
			f.flipped = f.flipped[:0]
		}
	}
	for _, n := range s.unreviewed {
		n.unreviewed = false
		for _, w := range n.head().watchers {
			if f := s.feeds.list[w.slot]; f.state == streaming && f.views[w.handle].stale {
				f.sync(n)
			}
		}
	}
	clear(s.unreviewed)
	s.unreviewed = s.unreviewed[:0]
}

// checkConditions finds the clients for which a custom condition has changed.
func (s *server) checkConditions() {
	s.conditional = slices.DeleteFunc(s.conditional, (*object).isGone)
	for _, o := range s.conditional {
		for _, w := range o.watchers {
			f := s.feeds.list[w.slot]
			if v := &f.views[w.handle]; f.state == streaming && f.entitlement(v) != v.audience {
				f.sync(o.node)
			}
		}
	}
}

// passes reports whether n is relevant to the client, leaving its parent aside.
func (f *feed) passes(n *Node) bool {
	if n.kind == LoadTimeNode && n.load == nil {
		return false // it is still being loaded
	}
	if n.owner != f.client && (n.ownerOnly || n.onGrid && !f.server.grid.Near(f.slot, n.slot)) {
		return false
	}
	return n.predicate == nil || f.server.world.holds(func() bool { return n.predicate(f.client) })
}

// isRelevant works out n's relevance and changes nothing.
func (f *feed) isRelevant(n *Node) bool {
	return n == nil || f.passes(n) && f.isRelevant(n.parent)
}

func (f *feed) reviewAll(nodes []*Node) {
	for _, n := range nodes {
		f.review(n)
	}
}

// review decides whether n is wanted, given what has been decided of its parent.
func (f *feed) review(n *Node) {
	wanted := (n.parent == nil || f.wanted.Has(n.parent.slot)) && f.passes(n)
	if wanted == f.wanted.Has(n.slot) {
		return
	}
	f.wanted.Put(n.slot, wanted)
	if wanted {
		f.await(n)
	} else if f.has(n) {
		f.sync(n)
	}
	f.reviewAll(n.children)
}

// wants reviews n from the top of its hierarchy down.
func (f *feed) wants(n *Node) bool {
	if n.parent != nil {
		f.wants(n.parent)
	}
	f.review(n)
	return f.wanted.Has(n.slot)
}

// audience returns the conditions that the client meets for o.
func (f *feed) audience(o *object) schema.Audience {
	a := schema.Present | schema.NotOwner | schema.Simulated
	if n := o.node; n.owner == f.client && n.simulated {
		a = schema.Present | schema.Owner | schema.Simulated
	} else if n.owner == f.client {
		a = schema.Present | schema.Owner | schema.Autonomous
	}
	for i, condition := range o.typ.Conditions {
		args := []reflect.Value{reflect.ValueOf(o.value), reflect.ValueOf(f.client)}
		if f.server.world.holds(func() bool { return condition.Call(args)[0].Bool() }) {
			a |= schema.FirstCustom << i
		}
	}
	return a
}

// entitlement is the audience, which can only shrink while the view is paused.
func (f *feed) entitlement(v *view) schema.Audience {
	if v.paused {
		return v.audience & f.audience(v.object)
	}
	return f.audience(v.object)
}

// An arrival is a node that waits for room in a client's budget.
type arrival struct {
	node    *Node
	due     float64 // the tick that it began to wait, plus more for a lower priority
	initial bool    // it was relevant when the client joined
}

// patience is the head start, in ticks, that a node of the highest priority has over one of priority 1.
const patience = 30

type arrivals []arrival

func (a arrivals) Len() int      { return len(a) }
func (a arrivals) Swap(i, j int) { a[i], a[j] = a[j], a[i] }
func (a arrivals) Less(i, j int) bool {
	return a[i].due < a[j].due || a[i].due == a[j].due && a[i].node.serial < a[j].node.serial
}

// Push and Pop only make room and take it away: passing an arrival through them would allocate.
func (a *arrivals) Push(any) { *a = (*a)[:len(*a)+1] }
func (a *arrivals) Pop() any {
	last := len(*a) - 1
	(*a)[last], *a = arrival{}, (*a)[:last]
	return nil
}

func (f *feed) await(n *Node) {
	if f.awaited.Has(n.slot) {
		return
	}
	f.awaited.Add(n.slot)
	next := arrival{node: n, due: float64(f.server.tick) + patience/float64(n.priority)}
	f.arrivals = append(f.arrivals, next)[:len(f.arrivals)]
	heap.Push(&f.arrivals, nil)
}

// admit brings waiting nodes to the client until it has spent the bytes.
func (f *feed) admit(bytes int) {
	for len(f.arrivals) > 0 {
		next := f.arrivals[0]
		if n := next.node; !n.gone {
			if f.wanted.Has(n.slot) && !f.has(n) {
				if bytes <= 0 {
					break
				}
				bytes -= f.enter(n)
			}
			f.awaited.Remove(n.slot)
		}
		if next.initial {
			f.initial--
		}
		heap.Pop(&f.arrivals)
	}
	if len(f.arrivals) > 2*f.server.world.nodes.len()+f.initial {
		f.arrivals = slices.DeleteFunc(f.arrivals, func(a arrival) bool { return a.node.gone && !a.initial })
		heap.Init(&f.arrivals)
	}
}
