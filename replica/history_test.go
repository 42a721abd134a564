package replica_test

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/replica"
)

// This file is the simulation's check of events, and of what clients are told about time.

// A happening is a structural callback that some machine has heard.
type happening struct {
	serial int
	text   string
}

// A standing is what a node's callbacks have said of it so far.
type standing struct {
	alive  bool
	owner  uint64
	parent *replica.Node
}

func serialOf(n *replica.Node) int {
	if n == nil {
		return 0
	}
	return n.Head().(*actor).Serial
}

func (a *actor) hear(n *replica.Node, format string, args ...any) {
	s := simulationOf(n.World())
	s.happenings[n.World()] = append(s.happenings[n.World()], happening{a.Serial, fmt.Sprintf(format, args...)})
}

func (a *actor) born(n *replica.Node) {
	a.sim().check(!a.standing.alive, "actor %d was spawned twice", a.Serial)
	a.standing = standing{true, n.Owner().ID(), n.Parent()}
	a.hear(n, "spawned")
}

func (a *actor) NodeMoved(n, old *replica.Node) {
	// A child whose parent has left the view is at the top until it is told its new one.
	told := old == a.standing.parent || old == nil && a.standing.parent.Despawned()
	a.sim().check(!a.standing.alive && n.Kind() == replica.LoadTimeNode || a.standing.alive && told && old != n.Parent(),
		"actor %d moved from %d to %d, and was last below %d", a.Serial, serialOf(old), serialOf(n.Parent()), serialOf(a.standing.parent))
	a.standing.parent = n.Parent()
	a.hear(n, "moved from %d to %d", serialOf(old), serialOf(n.Parent()))
}

func (a *actor) NodeOwnerChanged(n *replica.Node, old *replica.Client) {
	// The local client's ID is 0 once it has lost its server, and new if it has lost its place.
	a.sim().check(a.standing.alive && old != n.Owner() && (old.ID() == a.standing.owner || old == n.World().Local() && !old.Synced()),
		"actor %d passed from %d to %d, and last belonged to %d", a.Serial, old.ID(), n.Owner().ID(), a.standing.owner)
	a.standing.owner = n.Owner().ID()
	a.hear(n, "passed from %d to %d", old.ID(), n.Owner().ID())
}

func (a *actor) NodeDestroyed(n *replica.Node) {
	s := simulationOf(n.World())
	s.check(a.standing.alive, "actor %d was destroyed twice, or before it was spawned", a.Serial)
	a.standing.alive = false
	for below := range replica.All[actor](n.World()) {
		s.check(replica.NodeOf(below).Parent() != n, "actor %d outlasted its parent", below.Serial)
	}
	a.hear(n, "destroyed")
	if a.fact != nil {
		return
	}
	p, f := s.playerOf(n.World()), s.factOf(a.Serial)
	switch ending := n.Ending(); ending {
	case replica.LostServer:
		s.check(p.Local().Conn().Context().Err() != nil, "actor %d lost a server that is still there", a.Serial)
	case replica.Despawned:
		s.check(f.node.Despawned(), "actor %d is said to be despawned, and is not", a.Serial)
	case replica.Removed:
		s.check(p.old || !p.Local().Synced(), "the client is not told why actor %d ended", a.Serial)
	default:
		s.check(ending == replica.LeftView && !p.old && f.missedBy[p], "actor %d ended as %v, though it was always relevant", a.Serial, ending)
	}
}

func (s *simulation) playerOf(w *replica.World) *player {
	return s.players[slices.IndexFunc(s.players, func(p *player) bool { return p.World == w })]
}

func (s *simulation) factOf(serial int) *fact {
	return s.facts[slices.IndexFunc(s.facts, func(f *fact) bool { return f.actor.Serial == serial })]
}

// watchRelevance records which nodes are not relevant to which players at this moment.
func (s *simulation) watchRelevance() {
	for _, f := range s.live() {
		for _, p := range s.players {
			if p.session == nil || !f.relevant(p) {
				f.missedBy[p] = true
			}
		}
		if parent := f.node.Parent(); parent != nil {
			f.parents = append(f.parents, parent.Head().(*actor).fact)
		}
		for above := f.node; above != nil; above = above.Parent() {
			f.newestAbove = max(f.newestAbove, serialOf(above))
		}
	}
}

// reshuffle starts from a settled game, and makes many structural changes in each
// of a few frames. The function that it returns checks, once the game has settled
// again, that each player has heard what the server has, in the same order.
func (s *simulation) reshuffle() (verify func()) {
	clear(s.happenings)
	for _, f := range s.facts {
		f.missedBy, f.parents, f.newestAbove = map[*player]bool{}, nil, 0
	}
	s.net.SetLink(cleanLink)
	old, overBudget := s.counter, s.server.Stats().OverBudget
	for range 4 {
		s.frame(func() {
			s.watchRelevance()
			known := s.live() // a node arrives as it is at the end of its first frame, so new ones are left alone
			for range 6 {
				s.shuffle(slices.DeleteFunc(slices.Clone(known), func(f *fact) bool { return f.node.Despawned() }))
				s.watchRelevance()
			}
		})
	}
	s.net.SetLink(s.link)
	short := s.server.Stats().OverBudget > overBudget
	return func() {
		for _, p := range s.players {
			if p.connected() {
				s.requireSameHappenings(p, old, short)
			}
		}
	}
}

func (s *simulation) shuffle(facts []*fact) {
	if len(facts) == 0 {
		return
	}
	pick := func() *fact { return facts[s.rand.IntN(len(facts))] }
	f := pick()
	s.do(
		func() { require.NoError(s.t, f.node.SetOwner(s.pickPlayer().session)) },
		func() { require.NoError(s.t, f.node.SetOwner(s.pickPlayer().session)) },
		func() { require.NoError(s.t, f.node.SetParent(nil)) },
		func() { _ = f.node.SetParent(pick().node) }, // a cycle is refused, and changes nothing
		func() { _ = f.node.SetParent(pick().node) },
		func() { s.add(&actor{Serial: s.next()}) },
		func() { s.do(func() { s.despawn(f) }, func() { s.command(f, "ObeyAll") }) },
	)
}

// requireSameHappenings compares the events of the nodes that were relevant to p
// throughout, as were all their parents. Those with a serial above old are new.
func (s *simulation) requireSameHappenings(p *player, old int, shortBudget bool) {
	left := func(h happening) bool {
		f := s.factOf(h.serial)
		if f.missedBy[p] || slices.ContainsFunc(f.parents, func(parent *fact) bool { return parent.missedBy[p] }) {
			return true
		}
		// A short budget holds a new node back, and version 1 cannot say when one was spawned.
		// A client that lacks a node cannot follow the moves below it either.
		return (p.old || shortBudget) && max(f.actor.Serial, f.newestAbove) > old
	}
	want := slices.DeleteFunc(slices.Clone(s.happenings[s.server.World]), left)
	have := slices.DeleteFunc(slices.Clone(s.happenings[p.World]), left)
	require.Equal(s.t, fmt.Sprint(want), fmt.Sprint(have), "the events that player %d heard", p.index)
	s.eventsSeen += len(want)
}

// recordStamps follows each of the server's ticks.
func (s *simulation) recordStamps() {
	for _, f := range s.live() {
		f.stampAt[s.server.ServerTick()] = f.actor.Stamp
		f.lazy = f.lazy || f.dormant || f.paced
	}
}

// checkStamps holds what a client says of an object's age to the server's history.
func (s *simulation) checkStamps(p *player, a *actor) {
	f := s.factOf(a.Serial)
	if f.lazy || replica.NodeOf(a).Kind() == replica.LoadTimeNode {
		return
	}
	from, through := p.Stamps(a)
	s.check(from.Tick <= through.Tick && through.Tick <= s.server.ServerTick(), "actor %d is from tick %d through %d", a.Serial, from.Tick, through.Tick)
	s.check(a.Stamp >= f.stampAt[through.Tick], "actor %d is said to be unchanged through tick %d, and was not", a.Serial, through.Tick)
	if next, ok := f.stampAt[from.Tick+1]; ok { // a call may have sent some of the next tick's changes
		s.check(a.Stamp <= next, "actor %d has values from after tick %d", a.Serial, from.Tick)
	}
	if through.Tick > from.Tick {
		s.restsSeen++
	}
}
