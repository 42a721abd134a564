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
	hasConditions := slices.ContainsFunc(n.Objects, func(o *model.Object) bool { return len(o.Type.Conditions) > 0 })
	return arriving || head.Stepped || head.Stale || hasConditions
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
