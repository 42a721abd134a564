package replica

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/bitset"
	"github.com/farcall/farcall/replica/internal/flight"
	"github.com/farcall/farcall/replica/internal/schema"
)

type feedState uint8

const (
	waiting   feedState = iota // for the client to join; calls are held for it
	welcomed                   // the next Tick starts the stream
	streaming                  //
	stopped                    // it has gone, was refused, or did not join in time
)

// A feed is what a server knows of one client's copy of the world.
type feed struct {
	server *server
	slot   int
	state  feedState
	views  []view // by handle
	log    flight.Log
	link

	client   *Client
	observer bool
	departed bool
	joins    int

	wanted   bitset.Set // the relevant nodes, by slot
	awaited  bitset.Set // those in arrivals
	arrivals arrivals
	flipped  []int // the slots of nodes that have crossed the edge of its view
	initial  int   // how many arrivals it joined with are left
	syncedAt uint64

	// The batch that is being planned.
	touched   bool
	entering  []*Node
	syncing   []*Node
	destroyed []int

	out         []byte     // batches that have not been sent
	held        []heldCall // what waits for it to join, or for room
	heldBytes   int
	lastBatch   uint64
	confirmed   uint64 // the last batch that it has applied
	unconfirmed []sentBatch
	inTransit   int      // their bytes
	retired     []uint32 // handles that are free once their batch is confirmed, oldest first
	free        []uint32

	debt       int // bytes by which the last Tick overdrew its budget
	overBudget bool
}

// A view is what a client has of one object.
type view struct {
	object   *object // nil if the handle is not in use
	base     uint64  // it has, or is reliably getting, all up to this version
	sent     uint64  // all up to this version is on its way, as far as is known
	fence    uint64  // the last batch about the object, which updates must not overtake
	tick     uint64  // that of base
	audience schema.Audience
	waited   float32 // its priority, summed over the ticks that the budget has held it back

	queued   bool // its node is in feed.syncing
	stale    bool // the client has not been told its node's owner or parent
	unbound  bool // the client has not been told the handle of this load-time object
	paused   bool // it is a load-time object that is not relevant
	resuming bool

	// The version at which it came. It is last so that the rest, which each update
	// needs, shares a cache line although Go puts a word before the slice.
	since uint64
}

type sentBatch struct {
	version uint64
	at      time.Time
	bytes   int
	retired int // handles
}

// dirty returns the handles whose object may have news.
func (f *feed) dirty() *bitset.Set { return &f.server.dirty[f.slot] }

// place returns where the client is, or would be, among o's watchers.
func (f *feed) place(o *object) (int, bool) {
	return slices.BinarySearchFunc(o.watchers, int32(f.slot), func(w watcher, slot int32) int { return cmp.Compare(w.slot, slot) })
}

// viewOf returns the client's view of o and its handle, or nil.
func (f *feed) viewOf(o *object) (*view, uint32) {
	i, ok := f.place(o)
	if !ok {
		return nil, 0
	}
	handle := o.watchers[i].handle
	return &f.views[handle], handle
}

// has reports whether the client has n and is being sent its changes.
func (f *feed) has(n *Node) bool {
	v, _ := f.viewOf(n.head())
	return v != nil && !v.paused
}

// preloaded reports whether the client made n itself.
func (f *feed) preloaded(n *Node) bool { return n.load != nil && !f.observer }

func (f *feed) watch(v view) {
	handle := uint32(len(f.views))
	if last := len(f.free) - 1; last >= 0 {
		handle, f.free = f.free[last], f.free[:last]
		f.views[handle] = v
	} else {
		f.views = append(f.views, v)
	}
	i, _ := f.place(v.object)
	v.object.watchers = slices.Insert(v.object.watchers, i, watcher{int32(f.slot), handle})
}

func (f *feed) unwatch(o *object) (handle uint32) {
	i, _ := f.place(o)
	handle = o.watchers[i].handle
	o.watchers = slices.Delete(o.watchers, i, i+1)
	o.shadow.Release(f.slot)
	f.views[handle] = view{}
	f.dirty().Remove(int(handle))
	return handle
}

// clear forgets all that the client has, or was to have.
func (f *feed) clear() {
	for i := range f.views {
		if o := f.views[i].object; o != nil {
			f.unwatch(o)
		}
	}
	*f = feed{server: f.server, slot: f.slot, state: f.state, link: f.link, client: f.client, departed: f.departed, joins: f.joins}
}

// stop disconnects the client.
func (f *feed) stop(reason string) {
	f.state = stopped
	f.server.world.log(slog.LevelWarn, "replica: a client was disconnected", "addr", f.conn.RemoteAddr(), "reason", reason)
	_ = f.conn.CloseWithReason("replica: " + reason) // it fails only if the connection has ended already
}

// check disconnects the client if a reliable call to it has failed, as the stream would have a hole.
func (f *feed) check(err error) {
	switch {
	case err == nil || f.state == stopped:
	case f.conn.Context().Err() != nil:
		f.state = stopped
	default:
		f.stop("the client cannot be sent the world: " + err.Error())
	}
}

// Knows implements [shadow.Namer].
func (f *feed) Knows(id netid.ID) bool {
	w := f.server.world
	o := w.objects[id]
	switch {
	case o == nil:
		_, plain := w.manager.Lookup(id)
		return plain
	case f.preloaded(o.node):
		return !o.node.gone
	}
	return f.has(o.node) && f.wanted.Has(o.node.slot)
}

// handleOf returns the view by whose handle the client knows the object, or nil.
func (f *feed) handleOf(id netid.ID) (*view, uint32) {
	if o := f.server.world.objects[id]; o != nil && !f.preloaded(o.node) && f.wanted.Has(o.node.slot) {
		return f.viewOf(o)
	}
	return nil, 0
}

// ArrivedAfter implements [shadow.Namer].
func (f *feed) ArrivedAfter(id netid.ID, version uint64) bool {
	v, _ := f.handleOf(id)
	return v != nil && v.since > version
}

// WriteRef implements [shadow.Namer].
func (f *feed) WriteRef(w *bitio.Writer, id netid.ID) {
	if v, handle := f.handleOf(id); v != nil {
		w.Bits(refHandle, refBits)
		w.Count(uint64(handle))
		return
	}
	writeRefID(w, id, id != 0 && f.Knows(id))
}
