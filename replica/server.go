package replica

import (
	"slices"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/bitset"
	"github.com/farcall/farcall/replica/internal/grid"
	"github.com/farcall/farcall/replica/internal/shadow"
	"github.com/farcall/farcall/rpc3"
)

// A server is the authoritative half of a World.
type server struct {
	world *World
	start time.Time
	// version orders everything that is sent. It rises before each scan, and
	// between any two batches for one client.
	version uint64
	tick    uint64
	now     time.Time     // of the latest Tick
	elapsed time.Duration // between the last two

	feeds    slots[feed]
	dirty    []bitset.Set // by feed; side by side, as each change visits many
	byConn   map[*peer.Conn]*feed
	lastID   uint64
	departed []*feed
	touched  []*feed // those with a batch to commit

	nodes       slots[Node]
	grid        *grid.Grid
	awake       []awake   // what Tick scans
	polled      []*Node   // those with a predicate
	unreviewed  []*Node   // those whose relevance or state Tick must look at
	conditional []*object // those with a custom condition

	countUntil time.Time // traffic is counted while somebody looks at it
	counting   bool

	// Scratch space.
	shared, personal, packet, batch, values bitio.Writer
	picks                                   []pick
	referrers                               []*object
	delta                                   shadow.Delta
	payload                                 []byte
	payloadArgs                             []any // a pointer to payload, boxed once
	sendAll                                 func()
}

// slots gives each thing a small number, for use in bit sets and the grid.
type slots[T any] struct {
	list []*T
	free []int
}

func (s *slots[T]) add(x *T) int {
	if last := len(s.free) - 1; last >= 0 {
		slot := s.free[last]
		s.free, s.list[slot] = s.free[:last], x
		return slot
	}
	s.list = append(s.list, x)
	return len(s.list) - 1
}

func (s *slots[T]) remove(slot int) { s.list[slot], s.free = nil, append(s.free, slot) }

// NewServer returns the authoritative world of r, which must be Polled. Every
// connection of r whose other end has a client world becomes its client.
func NewServer(r *rpc3.RPC, cfg Config) (*World, error) {
	w, err := newWorld(r, cfg)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	s := &server{world: w, start: now, now: now, version: loadVersion, lastID: hostID, byConn: map[*peer.Conn]*feed{}}
	s.grid = grid.New(w.cfg.CellSize, w.cfg.Hysteresis, func(view, point int) {
		if f := s.feeds.list[view]; f.state == streaming {
			f.flipped = append(f.flipped, point)
		}
	})
	s.payloadArgs, s.sendAll = []any{&s.payload}, s.send
	w.server, w.local, w.host.synced = s, w.host, true

	if r.Registered(callJoin) {
		return nil, errors.New("replica: this RPC already has a server world")
	}
	if err := errors.Join(r.Register(callJoin, s.onJoin, rpc3.Guard(s.mayJoin)), r.Register(callAck, s.onAck)); err != nil {
		return nil, err
	}
	r.OnConnect(func(conn *peer.Conn) { s.feedOf(conn) })
	r.OnDisconnect(func(conn *peer.Conn, _ error) {
		if f := s.byConn[conn]; f != nil {
			s.depart(f)
		}
	})
	// A client that connected earlier may have asked to join while nobody listened.
	for _, conn := range r.Conns() {
		f := s.feedOf(conn)
		f.check(f.ordered.Call(callInvite))
	}
	return w, nil
}

func (s *server) feedOf(conn *peer.Conn) *feed {
	f := s.byConn[conn]
	if f == nil {
		s.lastID++
		f = &feed{server: s, link: newLink(s.world.rpc, conn)}
		f.client = &Client{world: s.world, id: s.lastID, conn: conn, feed: f}
		f.slot, s.byConn[conn] = s.feeds.add(f), f
		if f.slot == len(s.dirty) {
			s.dirty = append(s.dirty, nil)
		}
		if conn.Context().Err() != nil {
			s.depart(f) // its OnDisconnect may have run already
		}
	}
	return f
}

// depart leaves the rest to Tick, so that OnDisconnect listeners can still hand the client's nodes to another.
func (s *server) depart(f *feed) {
	if !f.departed {
		f.departed, f.state = true, stopped
		s.departed = append(s.departed, f)
	}
}

func (s *server) sweep() {
	departed := s.departed
	s.departed = nil
	for _, f := range departed {
		f.clear()
		s.grid.Look(f.slot, 0, 0, -1)
		s.feeds.remove(f.slot)
		delete(s.byConn, f.conn)
		f.client.gone = true
	}
	orphaned := func(n *Node) bool { return n.owner != nil && n.owner.gone }
	for n := range s.world.nodes.all() {
		// A node that has its owner from its parent shares its parent's fate.
		if !orphaned(n) || !n.ownsOwner && n.parent != nil {
			continue
		}
		if n.outliveOwner {
			s.world.run(n.passOwner(nil, nil))
		} else {
			n.Despawn()
		}
	}
}

func (s *server) spawn(n *Node, x, y float64) {
	n.slot = s.nodes.add(n)
	if n.onGrid {
		s.grid.Move(n.slot, x, y)
	}
	for _, o := range n.objects {
		if len(o.typ.Conditions) > 0 {
			s.conditional = append(s.conditional, o)
		}
	}
	s.wake(n)
	s.reconsider(n)
}

// reconsider has the next Tick decide anew to whom n is relevant.
func (s *server) reconsider(n *Node) {
	if !n.unreviewed {
		n.unreviewed, s.unreviewed = true, append(s.unreviewed, n)
	}
	if n.predicate != nil && !n.polled {
		n.polled, s.polled = true, append(s.polled, n)
	}
}

// restate notes that n has a new owner or parent.
func (s *server) restate(n *Node) {
	n.restated = true
	for _, w := range n.head().watchers {
		s.feeds.list[w.slot].views[w.handle].stale = true
	}
	s.wake(n)
	s.reconsider(n)
}

// despawn tells the clients that have the nodes, which come children first.
func (s *server) despawn(nodes []*Node) {
	s.version++
	for _, n := range nodes {
		if len(n.head().watchers) > 0 {
			s.scan(n)
		}
		n.hide()
		for _, w := range n.head().watchers {
			if f := s.feeds.list[w.slot]; f.state != stopped {
				f.sync(n)
			}
		}
		for _, f := range s.feeds.list {
			if n.load != nil && f != nil && f.state != stopped {
				f.destroy(n)
			}
		}
	}
	s.commit(true)
	for _, n := range nodes {
		for _, f := range s.feeds.list {
			if f != nil {
				f.wanted.Remove(n.slot)
				f.awaited.Remove(n.slot)
			}
		}
		for _, o := range n.objects {
			s.unlist(o)
		}
		s.grid.Remove(n.slot)
		s.nodes.remove(n.slot)
	}
}

// commit writes the batches that have been planned at this version. Outside
// Tick, relevance may be out of date, and is decided again.
func (s *server) commit(review bool) {
	for _, f := range s.touched {
		f.commit(review)
	}
	clear(s.touched)
	s.touched = s.touched[:0]
}

func (s *server) step() {
	now := time.Now()
	s.now, s.elapsed, s.counting = now, now.Sub(s.now), now.Before(s.countUntil)
	if len(s.departed) > 0 {
		s.sweep()
	}
	s.tick++
	s.version++
	s.scanAwake()
	s.review()
	s.checkConditions()
	s.world.rpc.Batch(s.sendAll)
}

func (s *server) send() {
	s.shared.Reset()
	counts := &s.world.counts
	counts.Clients = 0
	for _, f := range s.feeds.list {
		if f != nil && f.state == streaming {
			counts.Clients++
			if f.step(); f.overBudget || len(f.arrivals) > 0 {
				counts.OverBudget++
			}
		}
	}
	// What was too large for an update goes in a second batch.
	if s.touched = slices.DeleteFunc(s.touched, func(f *feed) bool { return !f.touched }); len(s.touched) == 0 {
		return
	}
	s.version++
	for _, f := range s.touched {
		f.commit(false)
		f.flush()
	}
	s.commit(false)
}

// idsOf returns the IDs of the nodes' objects.
func idsOf(nodes ...*Node) []netid.ID {
	var ids []netid.ID
	for _, n := range nodes {
		for _, o := range n.objects {
			ids = append(ids, o.id)
		}
	}
	return ids
}
