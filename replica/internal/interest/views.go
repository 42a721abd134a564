package interest

import (
	"cmp"
	"iter"
	"slices"

	"github.com/farcall/farcall/replica/internal/bitset"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/schema"
)

// A Watcher is a client that has an object.
type Watcher struct {
	Client int32
	Handle uint32
}

// Watchers lists, for each object, the clients that have it.
type Watchers struct {
	byObject [][]Watcher  // each in the order of the clients' slots
	dirty    []bitset.Set // by client; side by side, as each change visits many
	spare    []uint64     // room for the sets of clients yet to come
}

// Of returns the watchers of the object in the slot.
func (w *Watchers) Of(object int) []Watcher {
	if object >= len(w.byObject) {
		return nil
	}
	return w.byObject[object]
}

// MarkDirty tells each watcher that the object in the slot has changed.
func (w *Watchers) MarkDirty(object int) {
	for _, watcher := range w.Of(object) {
		w.dirty[watcher.Client].Add(int(watcher.Handle))
	}
}

// A Baseline is what a client has of one object's values. It is all that a tick
// reads of a view in the usual case, so it is small and kept apart.
type Baseline struct {
	Base   uint64 // the client has, or is sure to get, every change up to this version
	Sent   uint64 // every change up to this version is on its way, as far as is known
	Object uint32 // its slot
	Tick   uint32 // the low bits of Base's
}

// A View is the rest of what a client has of one object.
type View struct {
	Object *model.Object // nil if the handle is not in use
	Since  uint64        // the version at which it came
	Fence  uint64        // the last batch that updates of the object must not overtake
	Synced uint64        // the version of the last batch that brought it up to date

	// Told is the conditions that the client met at that batch, and Audience those
	// of them that it has met ever since. Updates carry only what Audience allows.
	Told, Audience schema.Audience
	// Final is the conditions that it met when the node was despawned.
	Final schema.Audience

	Unbound  bool // the client has not been told the handle of this load-time object
	Paused   bool // it is a load-time object that is not relevant
	Resuming bool // since its last batch it has been paused, or the client has for a while had less right to it
	Refill   bool // an object that it points to is arriving
	Oversize bool // its changes do not fit an update, and wait for a batch or the bypass

	Place // on the view of a head
}

// A Place is where a client believes a node to be.
type Place struct {
	Owner  uint64
	Parent *model.Node
	Placed uint64 // the version at which it was told the parent

	Planned bool // the batch at hand will bring the node up to date
	Stepped bool // a change of its owner or parent waits to be told
	Stale   bool // it waits its turn to be brought up to date
	Leaving bool // the batch at hand takes it away
}

// Views holds what one client has, by handle: the small number by which the
// client knows an object.
type Views struct {
	Baselines []Baseline
	// Between them, these have every handle that needs more than its Baseline to be
	// updated, and may have others. Fenced has those for which a confirmation ends that.
	Irregular, Fenced bitset.Set

	watchers *Watchers
	client   int
	list     []View
	free     []uint32
}

// NewViews returns the empty views of the client in the slot.
func (w *Watchers) NewViews(client int) Views {
	w.dirty = Grow(w.dirty, client)
	w.dirty[client] = w.newSet()
	return Views{Irregular: w.newSet(), Fenced: w.newSet(), watchers: w, client: client}
}

// newSet returns an empty set that lies beside other clients' for as long as it is small.
func (w *Watchers) newSet() bitset.Set {
	const words, setsAtOnce = 4, 32
	if len(w.spare) == 0 {
		w.spare = make([]uint64, words*setsAtOnce)
	}
	set := w.spare[:0:words]
	w.spare = w.spare[words:]
	return set
}

// Dirty returns the handles whose object may have news.
func (vs *Views) Dirty() *bitset.Set { return &vs.watchers.dirty[vs.client] }

// At returns the view with the handle. It is valid until the next Add.
func (vs *Views) At(handle uint32) *View { return &vs.list[handle] }

// search returns where the client is, or would be, among o's watchers.
func (vs *Views) search(o *model.Object) (int, bool) {
	return slices.BinarySearchFunc(vs.watchers.Of(o.Slot), int32(vs.client), func(w Watcher, client int32) int {
		return cmp.Compare(w.Client, client)
	})
}

// Of returns the client's view of o and its handle, or nil.
func (vs *Views) Of(o *model.Object) (*View, uint32) {
	i, ok := vs.search(o)
	if !ok {
		return nil, 0
	}
	handle := vs.watchers.byObject[o.Slot][i].Handle
	if vs.list[handle].Object != o {
		return nil, 0 // o was despawned long ago, and another has its slot
	}
	return &vs.list[handle], handle
}

// Head returns the client's view of n's head, or nil.
func (vs *Views) Head(n *model.Node) *View {
	v, _ := vs.Of(n.Head())
	return v
}

// Has reports whether the client has n and is being sent its changes.
func (vs *Views) Has(n *model.Node) bool {
	v := vs.Head(n)
	return v != nil && !v.Paused
}

// Add gives a view a handle. The client has the object's values up to the version base.
func (vs *Views) Add(v View, base uint64) {
	handle := uint32(len(vs.list))
	if last := len(vs.free) - 1; last >= 0 {
		handle, vs.free = vs.free[last], vs.free[:last]
	}
	slot, w := v.Object.Slot, vs.watchers
	vs.list, vs.Baselines = Grow(vs.list, int(handle)), Grow(vs.Baselines, int(handle))
	vs.list[handle] = v
	vs.Baselines[handle] = Baseline{Base: base, Sent: base, Object: uint32(slot)}
	vs.Irregular.Add(int(handle))
	i, _ := vs.search(v.Object)
	w.byObject = Grow(w.byObject, slot)
	w.byObject[slot] = slices.Insert(w.byObject[slot], i, Watcher{int32(vs.client), handle})
}

// Remove forgets the view of o, and returns its handle. That is not used again until it is given to Free.
func (vs *Views) Remove(o *model.Object) uint32 {
	i, _ := vs.search(o)
	watchers := &vs.watchers.byObject[o.Slot]
	handle := (*watchers)[i].Handle
	*watchers = slices.Delete(*watchers, i, i+1)
	o.Shadow.Release(vs.client)
	vs.list[handle], vs.Baselines[handle] = View{}, Baseline{}
	vs.Irregular.Add(int(handle))
	vs.Dirty().Remove(int(handle))
	return handle
}

// Free lets handles be used again.
func (vs *Views) Free(handles []uint32) { vs.free = append(vs.free, handles...) }

// Objects yields those that the client has.
func (vs *Views) Objects() iter.Seq[*model.Object] {
	return func(yield func(*model.Object) bool) {
		for i := range vs.list {
			if o := vs.list[i].Object; o != nil && !yield(o) {
				return
			}
		}
	}
}

// Clear forgets all views.
func (vs *Views) Clear() {
	for o := range vs.Objects() {
		vs.Remove(o)
	}
	*vs = vs.watchers.NewViews(vs.client)
}
