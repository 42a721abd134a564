// Package identity is the state behind netid.Object. It lets the other
// packages of this module learn more about an object than its ID, without
// adding methods to every type that embeds one.
package identity

import (
	"sync"
	"sync/atomic"
)

// A Cell holds the record of the object that it is embedded in. It has no
// exported methods, as they would be promoted to users' types.
type Cell struct {
	// A *Record. Unlike atomic.Pointer, this lets users pass their objects by
	// value without a complaint from go vet.
	record atomic.Value
}

func (c *Cell) identityCell() *Cell { return c }

// A Holder is a pointer to a struct that embeds a [Cell].
type Holder interface{ identityCell() *Cell }

// A Keeper is the replication node that governs an object's state.
type Keeper interface {
	// Authoritative reports whether this machine writes the state that others copy.
	Authoritative() bool
}

// A Record describes one stay of an object in a manager. It is safe for
// concurrent use.
type Record struct {
	ID   uint64
	cell *Cell

	keeper atomic.Pointer[Keeper]

	mu       sync.Mutex
	released bool
	cleanups map[*func()]struct{}
}

// Of returns h's record, or nil if h is in no manager. A copy of an object is
// in none.
func Of(h Holder) *Record {
	cell := h.identityCell()
	if r, _ := cell.record.Load().(*Record); r != nil && r.cell == cell {
		return r
	}
	return nil
}

// Usable reports whether h has a cell: it does not if it embeds a nil pointer.
func Usable(h Holder) (ok bool) {
	defer func() { _ = recover() }() // the promoted method dereferences that pointer
	return h.identityCell() != nil
}

// Claim gives h a record with the ID. It returns nil if h has one already.
func Claim(h Holder, id uint64) *Record {
	cell := h.identityCell()
	old := cell.record.Load()
	if r, _ := old.(*Record); r != nil && r.cell == cell {
		return nil
	}
	r := &Record{ID: id, cell: cell}
	if !cell.record.CompareAndSwap(old, r) {
		return nil
	}
	return r
}

// Restore gives the record back to its object, if an assignment to the whole
// struct has wiped it. The record must not have been released.
func (r *Record) Restore() {
	old := r.cell.record.Load()
	if have, _ := old.(*Record); have == nil || have.cell != r.cell {
		r.cell.record.CompareAndSwap(old, r)
	}
}

// Release takes the record from its object and runs the cleanups.
func (r *Record) Release() {
	r.cell.record.CompareAndSwap(r, (*Record)(nil))
	r.mu.Lock()
	cleanups := r.cleanups
	r.cleanups, r.released = nil, true
	r.mu.Unlock()
	for cleanup := range cleanups {
		(*cleanup)()
	}
}

// OnRelease runs cleanup when the object leaves its manager, or at once if it
// has left.
func (r *Record) OnRelease(cleanup func()) (cancel func()) {
	r.mu.Lock()
	if r.released {
		r.mu.Unlock()
		cleanup()
		return func() {}
	}
	if r.cleanups == nil {
		r.cleanups = map[*func()]struct{}{}
	}
	r.cleanups[&cleanup] = struct{}{}
	r.mu.Unlock()
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.cleanups, &cleanup)
	}
}

// SetKeeper marks the object as replicated.
func (r *Record) SetKeeper(k Keeper) { r.keeper.Store(&k) }

// KeeperOf returns h's keeper, or nil if h is not replicated.
func KeeperOf(h Holder) Keeper {
	if r := Of(h); r != nil {
		if k := r.keeper.Load(); k != nil {
			return *k
		}
	}
	return nil
}
