package replica

import (
	"fmt"
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica/internal/model"
)

// A Role is a machine's standing toward a node.
type Role uint8

// The roles.
const (
	// SimulatedProxy: a client has a copy of somebody else's node.
	SimulatedProxy Role = iota
	// AutonomousProxy: a client has a copy of a node that it owns and controls.
	AutonomousProxy
	// Authority: the node is the server's own, or a client's local one.
	Authority
)

func (r Role) String() string { return enumText(r, "simulated proxy", "autonomous proxy", "authority") }

// A Kind says how a node came to be.
type Kind uint8

// The kinds.
const (
	// RunTimeNode: the server spawned it, and clients are sent it.
	RunTimeNode Kind = iota
	// LoadTimeNode: both ends spawned it, in [World.Load].
	LoadTimeNode
	// LocalNode: a client spawned it, and the server never hears of it.
	LocalNode
)

func (k Kind) String() string { return enumText(k, "run-time", "load-time", "local") }

// An Ending says why a node has left a machine's world.
type Ending uint8

// The endings. A node that goes because one above it does has the same.
const (
	// NotEnded: the node is still in the world.
	NotEnded Ending = iota
	// Despawned: the node has been despawned, by the server if it was the server's.
	Despawned
	// LeftView: the server has the node still, but it is no longer relevant to this client.
	LeftView
	// LostServer: the client's connection has ended.
	LostServer
	// Removed: the node was despawned or left the view, and the client cannot tell which. That is so
	// with a server of wire version 1, and for a node that went before the client had joined or while it was away.
	Removed
)

func (e Ending) String() string {
	return enumText(e, "not ended", "despawned", "left the view", "lost its server", "removed")
}

func enumText[T ~uint8](v T, names ...string) string {
	if int(v) < len(names) {
		return names[v]
	}
	return fmt.Sprint(uint8(v))
}

// A Node is a head and its items: objects with one lifetime, owner and
// relevancy. The methods that tune what a server sends do nothing on a client,
// so both can run the same code. Those that change a node treat nil as a despawned one.
type Node struct {
	model *model.Node
	world *World
}

// unwrap returns nil for nil.
func (n *Node) unwrap() *model.Node {
	if n == nil {
		return nil
	}
	return n.model
}

// NodeOf returns the node that obj is the head or an item of, or nil if it is not spawned.
func NodeOf(obj netid.Networked) *Node {
	if o := model.ObjectOf(obj); o != nil {
		return nodeOf(o.Node)
	}
	return nil
}

// World returns the world that n was spawned in.
func (n *Node) World() *World { return n.world }

// Head returns the object that n was spawned with.
func (n *Node) Head() netid.Networked { return n.model.Head().Value }

// Items returns n's other objects, in the server's order.
func (n *Node) Items() []netid.Networked {
	items := make([]netid.Networked, 0, len(n.model.Objects)-1)
	for _, o := range n.model.Objects[1:] {
		items = append(items, o.Value)
	}
	return items
}

// Kind returns how n came to be.
func (n *Node) Kind() Kind { return Kind(n.model.Kind) }

// Role returns this machine's standing toward n.
func (n *Node) Role() Role {
	switch m := n.model; {
	case m.Authority:
		return Authority
	case m.Owner == m.World.Local && !m.Simulated:
		return AutonomousProxy
	default:
		return SimulatedProxy
	}
}

// Owner returns the client who may make n's server calls, or nil.
func (n *Node) Owner() *Client { return clientOf(n.model.Owner) }

// Parent returns the node above n, or nil.
func (n *Node) Parent() *Node { return nodeOf(n.model.Parent) }

// Children returns the nodes directly below n, in no particular order.
func (n *Node) Children() []*Node {
	var children []*Node
	for _, child := range n.model.Children {
		children = append(children, nodeOf(child))
	}
	return children
}

// Despawned reports whether n has left the world. It is true for nil, which
// is what [NodeOf] returns from then on.
func (n *Node) Despawned() bool { return n == nil || n.model.Gone() }

// Ending returns why n has left the world. NodeDestroyed can ask. It is [Removed]
// for nil, which is what [NodeOf] returns once a node has left.
func (n *Node) Ending() Ending {
	if n == nil {
		return Removed
	}
	return Ending(n.model.Ending)
}

// SetOwner gives n to c, or to nobody if c is nil. The nodes below n follow,
// unless their own owner was set.
func (n *Node) SetOwner(c *Client) error {
	if n == nil {
		return model.ErrDespawned
	}
	return n.model.SetOwner(c.unwrap())
}

// SetParent puts n below parent, or at the top if parent is nil. n is then
// relevant only where its parent is, and is despawned with it. Unless n's own
// owner was set, it has its parent's, and none at the top. A cycle is an error,
// and so is a depth above 256.
func (n *Node) SetParent(parent *Node) error {
	if n == nil {
		return model.ErrDespawned
	}
	return n.model.SetParent(parent.unwrap())
}

// served reports whether a server sends n.
func (n *Node) served() bool { return !n.Despawned() && n.world.server != nil }

// SetRelevance limits n to the clients for which relevant is true, beside what
// [OwnerOnly], [At] and its parent ask. nil lifts the limit. The function runs
// for each client in each Tick, so use the grid for large numbers. It must not
// change the world.
func (n *Node) SetRelevance(relevant func(*Client) bool) {
	if n.served() {
		n.world.server.Tuner().SetRelevance(n.model, predicateOf(relevant))
	}
}

// MoveTo puts n on the relevancy grid, as [At] does, or moves it there.
func (n *Node) MoveTo(x, y float64) {
	if n.served() {
		n.world.server.Tuner().Move(n.model, x, y)
	}
}

const minPriority, maxPriority = 0.001, 1000

// SetPriority weighs n against other nodes when a client's budget is short: one
// with twice the priority waits about half as long. The default is 1. It is kept
// between 0.001 and 1,000, so that nothing starves.
func (n *Node) SetPriority(priority float64) {
	if !(priority > minPriority) { // NaN too
		priority = minPriority
	}
	if n.served() {
		n.world.server.Tuner().SetPriority(n.model, float32(min(priority, maxPriority)))
	}
}

// SetInterval makes Tick look for changes in n at most once in the interval.
// The default, 0, is every Tick.
func (n *Node) SetInterval(interval time.Duration) {
	if n.served() {
		n.world.server.Tuner().SetInterval(n.model, interval)
	}
}

// SetDormant puts n to sleep, or wakes it. The next Tick is the last that looks
// for changes in a dormant node. Putting it to sleep again sends the changes so
// far, and so do a reliable call, a new owner or parent, and despawning.
func (n *Node) SetDormant(dormant bool) {
	if n.served() {
		n.world.server.Tuner().SetDormant(n.model, dormant)
	}
}

// Despawn removes n and the nodes below it. Clients that have them are sent
// their last values first. A client can despawn only its local nodes. It does
// nothing if n is despawned or nil, so NodeOf(obj).Despawn() may run twice.
func (n *Node) Despawn() {
	if n != nil {
		n.model.Despawn()
	}
}
