package replica

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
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
	world     *World
	objects   []*object // the head first
	serial    uint64
	kind      Kind
	authority bool
	gone      bool

	parent   *Node
	children []*Node
	place    int // in parent.children

	owner        *Client
	ownsOwner    bool // the owner was set, and does not follow the parent's
	outliveOwner bool
	simulated    bool // the owner's role is SimulatedProxy too

	loadIndex int
	load      *loadState // of a load-time node, once loading has ended

	// On a server.
	slot       int
	ownerOnly  bool
	onGrid     bool
	predicate  func(*Client) bool
	polled     bool // in server.polled
	unreviewed bool // in server.unreviewed
	restated   bool // its owner or parent has changed since it was spawned or loaded
	scanned    bool
	priority   float32
	dormant    bool
	interval   time.Duration
	due        time.Time
	dueAt      uint64 // the version at which it was last due
}

func (n *Node) isGone() bool { return n.gone }

// hide takes n out of the world's listing.
func (n *Node) hide() {
	if !n.gone {
		n.gone = true
		n.world.nodes.dropped()
	}
}

func (n *Node) head() *object { return n.objects[0] }

// NodeOf returns the node that obj is the head or an item of, or nil if it is not spawned.
func NodeOf(obj netid.Networked) *Node {
	if o := objectOf(obj); o != nil {
		return o.node
	}
	return nil
}

// World returns the world that n was spawned in.
func (n *Node) World() *World { return n.world }

// Head returns the object that n was spawned with.
func (n *Node) Head() netid.Networked { return n.head().value }

// Items returns n's other objects, in the server's order.
func (n *Node) Items() []netid.Networked {
	items := make([]netid.Networked, 0, len(n.objects)-1)
	for _, o := range n.objects[1:] {
		items = append(items, o.value)
	}
	return items
}

// Kind returns how n came to be.
func (n *Node) Kind() Kind { return n.kind }

// Role returns this machine's standing toward n.
func (n *Node) Role() Role {
	switch {
	case n.authority:
		return Authority
	case n.owner == n.world.local && !n.simulated:
		return AutonomousProxy
	default:
		return SimulatedProxy
	}
}

// Owner returns the client who may make n's server calls, or nil.
func (n *Node) Owner() *Client { return n.owner }

// Parent returns the node above n, or nil.
func (n *Node) Parent() *Node { return n.parent }

// Children returns the nodes directly below n, in no particular order.
func (n *Node) Children() []*Node { return slices.Clone(n.children) }

// Despawned reports whether n has left the world. It is true for nil, which
// is what [NodeOf] returns from then on.
func (n *Node) Despawned() bool { return n == nil || n.gone }

// mayChange reports why this machine cannot change n's structure.
func (n *Node) mayChange() error {
	switch {
	case n.Despawned():
		return fmt.Errorf("replica: the node is despawned: %w", errors.ObjectDoesNotExist)
	case !n.authority && n.load != nil, !n.authority && n.kind == RunTimeNode:
		return fmt.Errorf("replica: only the server can change this node: %w", errors.Forbidden)
	}
	return nil
}

func (w *World) checkOwner(c *Client) error {
	switch {
	case c != nil && c.world != w:
		return errors.New("replica: the owner is a client of another world")
	case c != nil && c.gone:
		return errors.New("replica: the owner has disconnected")
	}
	return nil
}

// SetOwner gives n to c, or to nobody if c is nil. The nodes below n follow,
// unless their own owner was set.
func (n *Node) SetOwner(c *Client) error {
	if err := n.mayChange(); err != nil {
		return err
	}
	if err := n.world.checkOwner(c); err != nil {
		return err
	}
	n.ownsOwner = true
	n.world.run(n.passOwner(c, nil))
	return nil
}

// passOwner appends the callbacks that the change calls for.
func (n *Node) passOwner(c *Client, events []event) []event {
	if n.owner == c || !n.authority {
		return events
	}
	events = append(events, event{kind: ownerChanged, node: n, oldOwner: n.owner})
	n.owner = c
	n.restate()
	for _, child := range n.children {
		if !child.ownsOwner {
			events = child.passOwner(c, events)
		}
	}
	return events
}

// SetParent puts n below parent, or at the top if parent is nil. n is then
// relevant only where its parent is, is despawned with it, and has its owner
// unless n's own was set. A cycle is an error, and so is a depth above 256.
func (n *Node) SetParent(parent *Node) error {
	if err := n.mayChange(); err != nil {
		return err
	}
	if err := n.checkParent(parent); err != nil {
		return err
	}
	if parent == n.parent {
		return nil
	}
	events := []event{{kind: moved, node: n, oldParent: n.parent}}
	n.attach(parent)
	n.restate()
	if parent != nil && !n.ownsOwner {
		events = n.passOwner(parent.owner, events)
	}
	n.world.run(events)
	return nil
}

func (n *Node) checkParent(parent *Node) error {
	switch {
	case parent == nil:
		return nil
	case parent.world != n.world || parent.gone:
		return fmt.Errorf("replica: the parent is not spawned in this world: %w", errors.ObjectDoesNotExist)
	case n.kind == LoadTimeNode && n.load == nil && parent.kind != LoadTimeNode:
		return errors.New("replica: while loading, a load-time node can only be put below another")
	}
	depth := n.height()
	for p := parent; p != nil && depth <= maxDepth; p = p.parent {
		if p == n {
			return errors.New("replica: that parent would make a cycle")
		}
		depth++
	}
	if depth > maxDepth {
		return fmt.Errorf("replica: the hierarchy would be more than %d deep", maxDepth)
	}
	return nil
}

func (n *Node) height() (height int) {
	for _, child := range n.children {
		height = max(height, child.height())
	}
	return height + 1
}

// detach takes n out of its parent's children.
func (n *Node) detach() {
	p := n.parent
	if p == nil || n.place >= len(p.children) || p.children[n.place] != n {
		return
	}
	last := len(p.children) - 1
	p.children[n.place] = p.children[last]
	p.children[n.place].place = n.place
	p.children[last] = nil
	p.children = p.children[:last]
}

func (n *Node) attach(parent *Node) {
	n.detach()
	if n.parent = parent; parent != nil {
		n.place = len(parent.children)
		parent.children = append(parent.children, n)
	}
}

// served returns the server that sends n, or nil if none does.
func (n *Node) served() *server {
	if n.Despawned() {
		return nil
	}
	return n.world.server
}

func (n *Node) restate() {
	if s := n.served(); s != nil {
		s.restate(n)
	}
}

// SetRelevance limits n to the clients for which relevant is true, beside what
// [OwnerOnly], [At] and its parent ask. nil lifts the limit. The function runs
// for each client in each Tick, so use the grid for large numbers. It must not
// change the world.
func (n *Node) SetRelevance(relevant func(*Client) bool) {
	if s := n.served(); s != nil {
		n.predicate = relevant
		s.reconsider(n)
	}
}

// MoveTo puts n on the relevancy grid, as [At] does, or moves it there.
func (n *Node) MoveTo(x, y float64) {
	if s := n.served(); s != nil {
		if !n.onGrid {
			n.onGrid = true
			s.reconsider(n)
		}
		s.grid.Move(n.slot, x, y)
	}
}

// SetPriority weighs n against other nodes when a client's budget is short: one
// with twice the priority waits about half as long. The default is 1. It is kept
// between 0.001 and 1,000, so that nothing starves.
func (n *Node) SetPriority(priority float64) {
	if n.Despawned() {
		return
	}
	if n.priority = 0.001; priority > 0.001 {
		n.priority = float32(min(priority, 1000))
	}
}

// SetInterval makes Tick look for changes in n at most once in the interval.
// The default, 0, is every Tick.
func (n *Node) SetInterval(interval time.Duration) {
	if s := n.served(); s != nil {
		n.interval, n.due = interval, time.Time{}
		s.wake(n)
	}
}

// SetDormant puts n to sleep, or wakes it. The next Tick is the last that looks
// for changes in a dormant node. Putting it to sleep again sends the changes so
// far, and so do a reliable call, a new owner or parent, and despawning.
func (n *Node) SetDormant(dormant bool) {
	if s := n.served(); s != nil {
		n.dormant = dormant
		s.wake(n)
	}
}

// Despawn removes n and the nodes below it. Clients that have them are sent
// their last values first. A client can despawn only its local nodes. It does
// nothing if n is despawned or nil, so NodeOf(obj).Despawn() may run twice.
func (n *Node) Despawn() {
	if n.Despawned() {
		return
	}
	if err := n.mayChange(); err != nil {
		n.world.log(slog.LevelWarn, "replica: Despawn was ignored", "type", n.head().typ.Name, "error", err)
		return
	}
	nodes := n.subtree(nil)
	if s := n.world.server; s != nil {
		s.despawn(nodes)
	}
	n.world.destroy(nodes)
}

// subtree appends n and all below it, children first.
func (n *Node) subtree(nodes []*Node) []*Node {
	for _, child := range n.children {
		nodes = child.subtree(nodes)
	}
	return append(nodes, n)
}
