package sender

import (
	"slices"

	"github.com/farcall/farcall/replica/internal/model"
)

// scanRevealed scans the nodes of which a batch between ticks may show the client
// more than before. Their values are as old as the last scan, and a game may well
// have wiped a secret since, just because it was about to hand the node over.
func (p *plan) scanRevealed() {
	h := p.feed.hub
	if h.scanner.tickVersion == h.clock.Version {
		return // the game has not run since the Tick's own scan
	}
	// Other clients may have been told that they have all of the present version.
	next, changed := h.clock.Version+1, false
	for _, n := range p.syncing {
		if !n.Gone() && h.scanner.dueNextTick(n) && p.mayReveal(n) && h.scanner.scanAt(n, next) {
			changed = true
		}
	}
	if changed {
		p.moveTo(next)
	}
}

// mayReveal reports whether the client may be entitled to more of n than at its last batch.
func (p *plan) mayReveal(n *model.Node) bool {
	head := p.feed.views.Head(n)
	arriving := head.Told == 0 || head.Resuming
	handedOver := head.Stepped || head.Stale || head.Owner != model.IDOf(n.Owner) // its event may wait behind a callback
	hasConditions := slices.ContainsFunc(n.Objects, func(o *model.Object) bool { return len(o.Type.Conditions) > 0 })
	return arriving || handedOver || hasConditions
}

// regained takes a node to which the client has lost and regained a right since its
// last batch. The next one must not name the keys that its maps had only meanwhile.
func (f *feed) regained(n *model.Node) {
	for _, o := range n.Objects {
		v, _ := f.views.Of(o)
		v.Resuming = true
	}
}

// restoresRole reports whether an event gives the client back the role that it was last told.
func (f *feed) restoresRole(e model.Event) bool {
	owns := e.Node.Owner == f.client
	involved := e.Kind == model.OwnerChanged && (owns || e.OldOwner == f.client)
	return involved && owns == (f.views.Head(e.Node).Owner == f.client.ID)
}

// moveTo starts a later version, and makes that the one at which the planned nodes arrive.
func (p *plan) moveTo(version uint64) {
	f := p.feed
	for _, n := range p.syncing {
		for _, o := range n.Objects {
			if v, _ := f.views.Of(o); v.Since == f.hub.clock.Version {
				v.Since = version
			}
		}
	}
	f.hub.clock.Version = version
}
