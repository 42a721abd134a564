package replica

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/identity"
	"github.com/farcall/farcall/netid"
)

// A SpawnOption sets something about a new node.
type SpawnOption func(*spawning)

type spawning struct {
	*Node
	values  []netid.Networked
	x, y    float64
	runTime bool
}

// WithItems adds objects that share the head's lifetime, owner and relevancy.
func WithItems(items ...netid.Networked) SpawnOption {
	return func(s *spawning) { s.values = append(s.values, items...) }
}

// OwnedBy gives the node to c. By default it has its parent's owner, or none.
// It is despawned when its owner disconnects, unless it is a load-time node or
// has [OutliveOwner].
func OwnedBy(c *Client) SpawnOption {
	return func(s *spawning) { s.owner, s.ownsOwner = c, true }
}

// OutliveOwner makes the node stay, with no owner, when its owner disconnects.
func OutliveOwner() SpawnOption { return func(s *spawning) { s.outliveOwner = true } }

// Simulated makes the owner's role [SimulatedProxy], like everyone else's. That
// suits what a player owns but does not steer, such as a projectile.
func Simulated() SpawnOption { return func(s *spawning) { s.simulated = true } }

// ChildOf puts the node below parent, as [Node.SetParent] does.
func ChildOf(parent *Node) SpawnOption { return func(s *spawning) { s.parent = parent } }

// RelevantTo is [Node.SetRelevance] from the start.
func RelevantTo(relevant func(*Client) bool) SpawnOption {
	return func(s *spawning) { s.predicate = relevant }
}

// OwnerOnly makes the node relevant to nobody but its owner.
func OwnerOnly() SpawnOption { return func(s *spawning) { s.ownerOnly = true } }

// At puts the node on the relevancy grid. It is then relevant to its owner, and
// to the clients whose view ([Client.SetView]) covers the point.
func At(x, y float64) SpawnOption {
	return func(s *spawning) { s.onGrid, s.x, s.y = true, x, y }
}

// RunTime makes a node that is spawned in [World.Load] a run-time node. A client
// that runs the same loading code gets a local node, which is despawned when
// loading ends, to make way for the server's.
func RunTime() SpawnOption { return func(s *spawning) { s.runTime = true } }

// Spawn makes a node of head, a pointer to a struct of a registered type. On a
// server it goes out with the next Tick, or with an earlier call that needs it.
// On a client it is a local node. While it is spawned, do not assign to the
// struct as a whole, as that wipes its netid.Object.
func (w *World) Spawn(head netid.Networked, opts ...SpawnOption) (*Node, error) {
	n := &Node{world: w, priority: 1}
	s := spawning{Node: n, values: []netid.Networked{head}}
	for _, opt := range opts {
		opt(&s)
	}
	parent := n.parent
	n.parent = nil
	switch {
	case w.loading != nil && !s.runTime && (parent == nil || parent.kind == LoadTimeNode):
		n.kind, n.outliveOwner = LoadTimeNode, true
	case w.server == nil:
		n.kind = LocalNode
	}
	n.authority = w.server != nil || n.kind == LocalNode
	if err := errors.Join(w.checkOwner(n.owner), n.checkParent(parent)); err != nil {
		return nil, err
	}
	if err := w.addObjects(n, s.values); err != nil {
		return nil, fmt.Errorf("replica: spawn: %w", err)
	}
	if parent != nil && !n.ownsOwner {
		n.owner = parent.owner
	}
	if !n.authority {
		n.owner = nil // the server will say
	}
	w.enlist(n, parent)
	if w.loading != nil {
		w.loading.nodes = append(w.loading.nodes, n)
	}
	if w.server != nil {
		w.server.spawn(n, s.x, s.y)
	}
	w.run([]event{{kind: spawned, node: n}})
	return n, nil
}

// typeOf returns the type of value, which is to become part of a node.
func (w *World) typeOf(value netid.Networked) (*objectType, error) {
	t := w.byGo[reflect.TypeOf(value)]
	switch {
	case t == nil:
		return nil, fmt.Errorf("%T is not a pointer to a registered type; call Register first", value)
	case reflect.ValueOf(value).IsNil() || !identity.Usable(value):
		return nil, fmt.Errorf("the %T, or the netid.Object in it, is nil", value)
	case identity.KeeperOf(value) != nil:
		return nil, fmt.Errorf("this %T is already spawned", value)
	}
	return t, nil
}

// addObjects adds all of the values to the world, or none.
func (w *World) addObjects(n *Node, values []netid.Networked) error {
	for i, value := range values {
		t, err := w.typeOf(value)
		switch {
		case err != nil:
			return err
		case slices.Contains(values[:i], value):
			return fmt.Errorf("this %T is given twice", value)
		case value.NetworkID() != 0 && !w.manages(value):
			return fmt.Errorf("this %T is in another netid.Manager; remove it from that first", value)
		}
		n.objects = append(n.objects, newObject(n, t, value))
	}
	for i, o := range n.objects {
		var id netid.ID
		if n.kind == LoadTimeNode && o.value.NetworkID() == 0 {
			id = firstLoadID + w.loadIDs
			w.loadIDs++
		}
		if err := w.add(o, id); err != nil {
			for _, added := range n.objects[:i] {
				added.hide()
				w.release(added)
			}
			return err
		}
	}
	return nil
}

func (w *World) enlist(n, parent *Node) {
	w.serial++
	n.serial = w.serial
	w.nodes.add(n)
	n.attach(parent)
}

// destroy takes nodes out of the world. They keep their IDs while their callbacks run.
func (w *World) destroy(nodes []*Node) {
	events := make([]event, len(nodes))
	for i, n := range nodes {
		n.hide()
		n.detach()
		for _, o := range n.objects {
			o.hide()
		}
		events[i] = event{kind: destroyed, node: n}
	}
	w.run(events)
	for _, n := range nodes {
		for _, o := range n.objects {
			w.release(o)
		}
	}
}
