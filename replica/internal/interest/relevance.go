// Package interest knows who has what. A [Viewer] decides which nodes one
// client should have, and its [Views] record which objects it does have.
//
// Nodes, objects and clients are known by their slots: small numbers that the
// server gives out and reuses, so that tables are arrays and sets are bits.
package interest

import (
	"slices"

	"github.com/farcall/farcall/replica/internal/bitset"
	"github.com/farcall/farcall/replica/internal/grid"
	"github.com/farcall/farcall/replica/internal/model"
)

// Relevance holds the rules of all nodes, and keeps each viewer's set of wanted
// nodes up to date at a cost in proportion to what changes.
type Relevance struct {
	world   *model.World
	grid    *grid.Grid
	rules   []rule    // by node
	viewers []*Viewer // by client; nil for a free slot

	roots         bitset.Set    // the nodes with no parent that neither the grid nor OwnerOnly limits
	polled        []*model.Node // those with a predicate
	newborn       []*model.Node // new ones that only their owner, and the views near them, can want
	unreviewed    []*model.Node // others whose relevance may have changed for anybody
	withCrossings []*Viewer     // those whose view some node has entered or left
}

type rule struct {
	node       *model.Node // nil for a free slot
	predicate  func(*model.Client) bool
	ownerOnly  bool
	onGrid     bool
	polled     bool
	unreviewed bool
}

// limited reports whether a client must be the owner, or be near, to want the node.
func (r *rule) limited() bool { return r.ownerOnly || r.onGrid }

// NewRelevance returns one whose grid has cells of the size, and the hysteresis.
func NewRelevance(w *model.World, cellSize, hysteresis float64) *Relevance {
	r := &Relevance{world: w}
	r.grid = grid.New(cellSize, hysteresis, r.crossed)
	return r
}

func (r *Relevance) crossed(client, node int) {
	v := r.viewers[client]
	if v == nil || !v.active {
		return
	}
	if len(v.crossed) == 0 {
		r.withCrossings = append(r.withCrossings, v)
	}
	v.crossed = append(v.crossed, node)
}

// Add takes in a node that has been spawned.
func (r *Relevance) Add(n *model.Node, limits model.Rule) {
	r.rules = Grow(r.rules, n.Slot)
	r.rules[n.Slot] = rule{node: n, predicate: limits.Predicate, ownerOnly: limits.OwnerOnly, onGrid: limits.OnGrid}
	if limits.OnGrid {
		r.grid.Move(n.Slot, limits.X, limits.Y)
	}
	if r.rules[n.Slot].limited() && limits.Predicate == nil {
		r.newborn = append(r.newborn, n)
		return
	}
	r.Reconsider(n)
}

// Remove forgets a node that no client has any more.
func (r *Relevance) Remove(n *model.Node) {
	for _, v := range r.viewers {
		if v != nil {
			v.wanted.Remove(n.Slot)
		}
	}
	r.grid.Remove(n.Slot)
	r.roots.Remove(n.Slot)
	r.rules[n.Slot] = rule{}
}

// Reconsider has the next Review decide anew to whom n is relevant.
func (r *Relevance) Reconsider(n *model.Node) {
	rule := &r.rules[n.Slot]
	r.roots.Put(n.Slot, n.Parent == nil && !rule.limited())
	if !rule.unreviewed {
		rule.unreviewed = true
		r.unreviewed = append(r.unreviewed, n)
	}
	if rule.predicate != nil && !rule.polled {
		rule.polled = true
		r.polled = append(r.polled, n)
	}
}

// SetPredicate limits n to the clients for which the predicate is true. nil lifts the limit.
func (r *Relevance) SetPredicate(n *model.Node, predicate func(*model.Client) bool) {
	r.rules[n.Slot].predicate = predicate
	r.Reconsider(n)
}

// Move puts n on the grid, or moves it there.
func (r *Relevance) Move(n *model.Node, x, y float64) {
	if rule := &r.rules[n.Slot]; !rule.onGrid {
		rule.onGrid = true
		r.Reconsider(n)
	}
	r.grid.Move(n.Slot, x, y)
}

// Look sets a client's view of the grid.
func (r *Relevance) Look(c *model.Client, x, y, radius float64) { r.grid.Look(c.Slot, x, y, radius) }

// Pending reports whether some node waits for Review.
func (r *Relevance) Pending() bool { return len(r.unreviewed)+len(r.newborn) > 0 }

// Review brings the wanted nodes of each active viewer up to date.
func (r *Relevance) Review() {
	r.polled = slices.DeleteFunc(r.polled, func(n *model.Node) bool {
		if n.Gone() {
			return true
		}
		rule := &r.rules[n.Slot]
		rule.polled = rule.predicate != nil
		return !rule.polled
	})
	if len(r.unreviewed)+len(r.polled) > 0 {
		for _, v := range r.viewers {
			if v != nil && v.active {
				v.reviewAll(r.unreviewed)
				v.reviewAll(r.polled)
			}
		}
	}
	for _, n := range r.unreviewed {
		if !n.Gone() {
			r.rules[n.Slot].unreviewed = false
		}
	}
	for _, n := range r.newborn {
		if n.Owner != nil && n.Owner.Slot >= 0 && r.viewers[n.Owner.Slot].active {
			r.viewers[n.Owner.Slot].review(n)
		}
	}
	for _, v := range r.withCrossings {
		v.reviewCrossed()
	}
	r.unreviewed, r.newborn, r.withCrossings = Empty(r.unreviewed), Empty(r.newborn), Empty(r.withCrossings)
}

// Grow returns table with room for the slot.
func Grow[T any](table []T, slot int) []T {
	if missing := slot + 1 - len(table); missing > 0 {
		table = append(table, make([]T, missing)...)
	}
	return table
}

// Empty returns list with no elements, and lets go of what they pointed to.
func Empty[T any](list []T) []T {
	clear(list)
	return list[:0]
}
