package replica

import (
	"cmp"
	"slices"

	"github.com/farcall/farcall/netid"
)

// This file changes a client's owners and hierarchy as its server says.

// own returns the client with the ID, and counts one more node as theirs.
func (m *mirror) own(id uint64) *Client {
	switch w := m.world; id {
	case 0:
		return nil
	case hostID:
		return w.host
	case w.local.id:
		return w.local
	}
	if m.owners[id] == nil {
		m.owners[id] = &Client{world: m.world, id: id}
	}
	m.owners[id].owns++
	return m.owners[id]
}

func (m *mirror) disown(c *Client) {
	if c != nil && m.owners[c.id] == c {
		if c.owns--; c.owns == 0 {
			delete(m.owners, c.id)
		}
	}
}

func (m *mirror) setOwner(n *Node, id uint64, simulated bool) {
	old := n.owner
	n.owner, n.simulated = m.own(id), simulated
	if m.disown(old); old == n.owner {
		return
	}
	m.events = append(m.events, event{kind: ownerChanged, node: n, oldOwner: old})
	for _, child := range n.children {
		if !child.ownsOwner {
			m.events = child.passOwner(n.owner, m.events)
		}
	}
}

func (m *mirror) setParent(n, parent *Node) {
	if n.parent != parent {
		m.events = append(m.events, event{kind: moved, node: n, oldParent: n.parent})
		n.attach(parent)
	}
}

// remove destroys nodes of the server's, and the local nodes below them, and clears the pointers to them.
func (m *mirror) remove(nodes []*Node) {
	if len(nodes) == 0 {
		return
	}
	depths := make(map[*Node]int, len(nodes))
	for _, n := range nodes {
		depths[n] = n.depth()
	}
	slices.SortFunc(nodes, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(depths[b], depths[a]), cmp.Compare(a.serial, b.serial))
	})
	nodes = slices.Compact(nodes)
	var doomed []*Node
	for _, n := range nodes {
		for _, child := range slices.Clone(n.children) {
			if child.kind == LocalNode {
				doomed = child.subtree(doomed)
			} else if depths[child] == 0 {
				child.attach(nil) // the server will tell its new parent
			}
		}
		doomed = append(doomed, n)
	}
	m.world.destroy(doomed)
	for _, n := range nodes {
		m.disown(n.owner)
		for _, o := range n.objects {
			m.unbind(o)
		}
	}
	m.clearPointers(idsOf(nodes...))
}

func (m *mirror) unbind(o *object) {
	if o.handle >= 0 {
		m.handles[o.handle], o.handle = binding{}, -1
	}
	for _, cost := range o.costs {
		m.held -= cost
	}
	if o.costs = nil; o.node.kind == RunTimeNode {
		m.held -= o.typ.cost()
	}
}

func (m *mirror) clearPointers(ids []netid.ID) {
	slices.Sort(ids)
	gone := func(id netid.ID) bool { _, found := slices.BinarySearch(ids, id); return found }
	var err error
	for _, o := range m.world.referrersOf(nil, ids...) {
		for i := range o.typ.Fields {
			if o.shadow.Forget(i, gone) {
				err = cmp.Or(err, m.store(o, i, false))
			}
		}
		err = cmp.Or(err, m.track(o))
	}
	if err != nil {
		m.fail(err)
	}
}
