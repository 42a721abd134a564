package inspect

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
)

const (
	nodesPerTick = 500
	maxNodes     = 100_000
	// A request reads for surveyFor. Once there is a whole outline, the game
	// loop is then left alone for surveyRest.
	surveyFor  = 250 * time.Millisecond
	surveyRest = 500 * time.Millisecond
	maxSummary = 160
)

// A node is what an outline keeps of one.
type node struct {
	ID         netid.ID `json:",string"`
	Parent     netid.ID `json:",string,omitempty"`
	Owner      uint64   `json:",string,omitempty"`
	OwnerConn  uint64   `json:",string,omitempty"`
	OwnerName  string   `json:",omitempty"`
	Type, Kind string
	Dormant    bool
	Items      int
	Summary    string // the start of its head's values

	text     nodeText
	age      int // 0 for the newest in its outline
	position int // the highest offset at which the world can have it now
}

func nodeOf(state replica.NodeState) node {
	head := state.Objects[0]
	summary := valueWriter{limit: maxSummary}
	summary.list("", "", len(head.Fields), func(i int) { summary.member(head.Fields[i].Name, head.Fields[i].Value) })
	n := node{
		ID: head.ID, Parent: state.Parent, Owner: state.Owner, Type: printable(head.Type, maxLabel), Kind: state.Kind.String(),
		Dormant: state.Dormant, Items: len(state.Objects) - 1, Summary: summary.text(),
	}
	if state.OwnerConn != nil {
		n.OwnerConn, n.OwnerName = state.OwnerConn.ID(), nameOf(state.OwnerConn)
	} else if state.Owner != 0 {
		n.OwnerName = fmt.Sprint("client ", state.Owner)
	}
	return n
}

// An outline lists a world's nodes, with little of their values.
type outline struct {
	nodes []*node            // newest first
	byID  map[netid.ID]*node // items too
	index index
	begun time.Time
}

// A survey makes outlines, a few nodes in each Tick, so that a large world's
// loop is never held up for long.
//
// A world lists its nodes oldest first, so despawning moves a node only toward
// the front. By reading from the back, a survey may meet a node twice, but
// misses none that was there when it began.
type survey struct {
	whole, partial *outline
	unread         int // how many nodes are in front of those in partial
	pausedAt       time.Time
}

// outline returns the last whole outline, or until there is one, what there is of the first.
func (s *survey) outline() *outline {
	switch {
	case s.whole != nil:
		return s.whole
	case s.partial != nil:
		return s.partial
	}
	return &outline{begun: time.Now()}
}

// advanceSurvey is for use inside visit.
func (w *worldWatch) advanceSurvey(ctx context.Context) {
	s := &w.survey
	if s.whole != nil && time.Since(s.pausedAt) < surveyRest {
		return
	}
	if s.partial == nil {
		s.partial = &outline{byID: map[netid.ID]*node{}, begun: time.Now()}
		s.unread = min(w.world.Stats().Nodes+nodesPerTick/5, maxNodes) // with a margin for what is spawned meanwhile
	}
	defer func() { s.pausedAt = time.Now() }()
	for start := time.Now(); s.unread > 0; {
		if time.Since(start) >= surveyFor {
			return
		}
		offset := max(0, s.unread-nodesPerTick)
		snapshot, ok := w.read(ctx, replica.Query{Offset: offset, Limit: s.unread - offset})
		if !ok {
			return
		}
		for i, state := range slices.Backward(snapshot.Nodes) {
			s.partial.add(state, offset+i)
		}
		s.unread = min(offset, snapshot.Total)
	}
	s.whole, s.partial = s.partial, nil
}

func (o *outline) add(state replica.NodeState, position int) {
	if o.byID[state.Objects[0].ID] != nil {
		return
	}
	n := nodeOf(state)
	n.age, n.position, n.text = len(o.nodes), position, o.index.textOf(state)
	o.nodes = append(o.nodes, &n)
	for _, object := range state.Objects {
		o.byID[object.ID] = &n
	}
}

// fetch reads a node of the outline afresh, by searching toward the front from
// where it last was. It is for use inside visit.
func (w *worldWatch) fetch(ctx context.Context, n *node, explain *peer.Conn) (*nodeDetail, bool) {
	for size := 8; n.position >= 0; size = min(8*size, nodesPerTick) {
		offset := max(0, n.position+1-size)
		snapshot, ok := w.read(ctx, replica.Query{Offset: offset, Limit: n.position + 1 - offset, Explain: explain})
		if !ok {
			break
		}
		n.position = min(offset, snapshot.Total) - 1
		for i, state := range slices.Backward(snapshot.Nodes) {
			switch met := w.survey.outline().byID[state.Objects[0].ID]; {
			case met == n:
				n.position = offset + i
				return w.survey.outline().detail(state, snapshot.unmet, explain != nil), true
			case met != nil && met.age > n.age:
				n.position = -1 // it would have come before this one, so it is despawned
				return nil, false
			}
		}
	}
	return nil, false
}
