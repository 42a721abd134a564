package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
)

// Limits on what is shown beside the tree.
const (
	maxValue   = 1000 // bytes
	maxFields  = 256  // of the head and items together
	maxRefs    = 8    // links from one field
	maxChoices = 200  // of clients to explain for
)

type nodesView struct {
	table[treeRow]
	Nodes, Listed  int    // in the world, and in the outline
	Reading        bool   // the first outline is not yet whole
	Capped         bool   // the world has more than an outline takes
	Age            figure // seconds since the outline was begun
	PartlySearched int    // nodes with more values than the filter searches
	Selected       *nodeDetail
	Clients        []choice
}

func (w *watch) nodesView(ctx context.Context, q query) (any, error) {
	order, err := nodeColumns.order(q, "age")
	if err != nil || w.world == nil {
		return nil, err
	}
	var conns []*peer.Conn
	if w.world.isServer { // only a server can explain a field
		conns = w.rpc.Conns()
	}
	explain := find(conns, func(c *peer.Conn) bool { return c.ID() == q.conn })
	var view nodesView
	err = w.world.visit(ctx, func() {
		w.world.advanceSurvey(ctx)
		o := w.world.survey.outline()
		view.table = o.tree(q, order)
		view.Nodes, view.Listed, view.Reading = w.world.world.Stats().Nodes, len(o.nodes), w.world.survey.whole == nil
		view.Capped, view.Age = view.Nodes > maxNodes, seconds(time.Since(o.begun))
		view.PartlySearched = o.index.cut
		if n := o.byID[q.node]; n != nil {
			view.Selected = &nodeDetail{node: *n}
			if detail, ok := w.world.fetch(ctx, n, explain); ok {
				view.Selected = detail
			}
			view.Selected.Despawned = n.position < 0
		}
	})
	for i, c := range conns {
		if i < maxChoices || c == explain || view.Selected != nil && c.ID() == view.Selected.OwnerConn {
			view.Clients = append(view.Clients, choice{c.ID(), nameOf(c)})
		}
	}
	return view, err
}

// A choice is a connection for which fields can be explained.
type choice struct {
	ID   uint64 `json:",string"`
	Name string
}

var nodeColumns = columns[node]{
	"age":   by(func(n *node) int { return -n.age }),
	"type":  by(func(n *node) string { return n.Type }),
	"owner": by(func(n *node) uint64 { return n.Owner }),
}

type treeRow struct {
	node
	Depth, Children int
	Order           int // higher for a newer node
	Collapsed       bool
	Found           string `json:",omitempty"` // what matches the filter, if the row does not show it
	Context         bool   // it does not match the filter, but a node below it does
}

// nest returns the children of each node that matches or is above one that does. The roots are those of nil.
func (o *outline) nest(matched []bool) map[*node][]*node {
	children, nested := map[*node][]*node{}, make([]bool, len(o.nodes))
	for _, n := range slices.Backward(o.nodes) {
		if !matched[n.age] {
			continue
		}
		var path []*node // upward from n, as far as is not nested yet
		parent := n
		for parent != nil && !nested[parent.age] {
			nested[parent.age] = true
			path = append(path, parent)
			parent = o.byID[parent.Parent]
		}
		// Parents that were read in different ticks can form a cycle.
		if slices.Contains(path, parent) {
			parent = nil
		}
		for _, child := range slices.Backward(path) {
			children[parent] = append(children[parent], child)
			parent = child
		}
	}
	return children
}

// tree returns a page of the nodes that match, each below its ancestors. While there is a filter, nothing is collapsed.
func (o *outline) tree(q query, order func(a, b *node) int) table[treeRow] {
	if len(q.words) > 0 {
		q.collapsed = nil
	}
	matched := make([]bool, len(o.nodes)) // by age
	for _, n := range o.nodes {
		matched[n.age] = n.matches(q)
	}
	children := o.nest(matched)

	type place struct {
		*node
		depth int
	}
	var places []place
	var walk func(parent *node, depth int)
	walk = func(parent *node, depth int) {
		slices.SortFunc(children[parent], order)
		for _, n := range children[parent] {
			places = append(places, place{n, depth})
			if !q.collapsed[n.ID] {
				walk(n, depth+1)
			}
		}
	}
	walk(nil, 0)

	visible := pageOf(places, q)
	rows := make([]treeRow, len(visible.Rows))
	for i, p := range visible.Rows {
		rows[i] = treeRow{
			node: *p.node, Depth: p.depth, Children: len(children[p.node]), Order: -p.age,
			Collapsed: q.collapsed[p.ID], Context: !matched[p.age],
		}
		if matched[p.age] {
			rows[i].Found = p.found(q)
		}
	}
	return table[treeRow]{Rows: rows, Offset: visible.Offset, Total: visible.Total, PageSize: pageSize}
}

type nodeDetail struct {
	node
	Despawned bool
	Objects   []objectDetail // none if it is despawned, or the loop has stalled
	Truncated bool
}

type objectDetail struct {
	ID     netid.ID `json:",string"`
	Type   string
	Fields []fieldDetail
}

type fieldDetail struct {
	Name, Value         string
	Refs                []ref    `json:",omitempty"`
	Reason, Explanation string   `json:",omitempty"`
	Unmet               []string `json:",omitempty"` // the options of its tag that hold it back
}

type fieldKey struct {
	object netid.ID
	index  int
}

// A ref is a link to the node that an object is in.
type ref struct {
	ID   netid.ID `json:",string"`
	Type string
}

func (o *outline) detail(state replica.NodeState, unmet map[fieldKey][]string, explained bool) *nodeDetail {
	detail, left := &nodeDetail{node: nodeOf(state)}, maxFields
	for _, object := range state.Objects {
		fields := object.Fields[:min(len(object.Fields), left)]
		detail.Truncated = left == 0 || len(fields) < len(object.Fields)
		if left == 0 {
			break
		}
		left -= max(1, len(fields))
		shown := objectDetail{ID: object.ID, Type: printable(object.Type, maxLabel)}
		for i, field := range fields {
			row := o.fieldDetail(field, explained)
			row.Unmet = unmet[fieldKey{object.ID, i}]
			shown.Fields = append(shown.Fields, row)
		}
		detail.Objects = append(detail.Objects, shown)
	}
	return detail
}

func (o *outline) fieldDetail(field replica.FieldState, explained bool) fieldDetail {
	value := valueWriter{limit: maxValue}
	value.value(field.Value)
	detail := fieldDetail{Name: printable(field.Name, maxLabel), Value: value.text()}
	for _, id := range value.refs {
		if n := o.byID[id]; n != nil && len(detail.Refs) < maxRefs {
			detail.Refs = append(detail.Refs, ref{n.ID, n.Type})
		}
	}
	if explained {
		detail.Reason, detail.Explanation = field.Explanation.Reason.String(), field.Explanation.String()
	}
	return detail
}
