// Package names lets a small index stand for a function's name.
//
// The sender numbers names as it first uses them, once for all connections. A
// name travels beside its index until the other end is known to have it.
package names

import (
	"maps"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/internal/warm"
)

// A table is full at either limit. Later names always travel in full.
const (
	MaxIndex = 2047
	MaxBytes = 64 << 10
)

// A Table gives names their indexes. It is safe for concurrent use.
type Table struct {
	// Every call reads the map and few add to it, so an addition replaces it with a copy.
	indexes atomic.Pointer[map[string]uint32]

	mu    sync.Mutex
	bytes int
}

// Index returns the name's index, or 0 if the table had no room for it.
func (t *Table) Index(name string) uint32 {
	if index := t.all()[name]; index != 0 {
		return index
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.all()
	if index := old[name]; index != 0 || len(old) == MaxIndex || t.bytes+len(name) > MaxBytes {
		return index
	}
	indexes := make(map[string]uint32, len(old)+1)
	maps.Copy(indexes, old)
	indexes[name] = uint32(len(old) + 1)
	t.bytes += len(name)
	t.indexes.Store(&indexes)
	return indexes[name]
}

func (t *Table) all() map[string]uint32 {
	if indexes := t.indexes.Load(); indexes != nil {
		return *indexes
	}
	return nil
}

const pageSize = 64

// Confirmed is the member of a set that says that the other end has the name.
// It is apart from the channels: a name that is queued on all has arrived on none.
const Confirmed = 1 << 63

// Known records, for one connection, the channels on which an ordered call can
// do without each name. It is safe for concurrent use.
type Known struct {
	pages [(MaxIndex + 1) / pageSize]atomic.Pointer[[pageSize]atomic.Uint64]
}

// Channels returns the set for an index. That of index 0 is empty.
func (k *Known) Channels(index uint32) uint64 {
	if page := k.pages[index/pageSize].Load(); page != nil {
		return page[index%pageSize].Load()
	}
	return 0
}

// Add adds to the set for an index. It ignores one that no Table gives.
func (k *Known) Add(index uint64, channels uint64) {
	if index == 0 || index > MaxIndex {
		return
	}
	slot := &k.pages[index/pageSize]
	if slot.Load() == nil {
		slot.CompareAndSwap(nil, new([pageSize]atomic.Uint64))
	}
	slot.Load()[index%pageSize].Or(channels)
}

// Bound holds what the other end's indexes stand for, as the receiver's T. It
// is for one goroutine at a time.
type Bound[T any] struct {
	values []*T
	bytes  int
}

// Get returns what an index stands for, or nil.
func (b *Bound[T]) Get(index uint32) *T {
	if uint64(index) < uint64(len(b.values)) {
		return b.values[index]
	}
	return nil
}

// Bind binds a free index, for a name of the length. It reports whether a Table could have given it.
func (b *Bound[T]) Bind(index uint32, length int, v *T) bool {
	b.bytes += length
	if index > MaxIndex || b.bytes > MaxBytes {
		return false
	}
	if missing := int(index) + 1 - len(b.values); missing > 0 {
		b.values = append(b.values, make([]*T, missing)...)
	}
	b.values[index] = v
	return true
}

// Survey lists the table. The values are left out, as most of them are rarely called.
func (b *Bound[T]) Survey(list *warm.List) { warm.AddSlice(list, b.values, len(b.values)) }
