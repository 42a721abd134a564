package rpc3

import (
	"sync"
	"sync/atomic"
)

// Batch holds back the one-way calls made while fn runs, on any goroutine, and
// sends them when it returns, so that a frame's calls share packets. A call of
// [peer.Immediate] priority, or a request, goes at once, and takes along what
// precedes it on its channel. Batches may nest or overlap: what is held goes
// when the last one ends, or after 64 have.
func (r *RPC) Batch(fn func()) {
	r.batch.begin()
	defer r.batch.end()
	fn()
}

// maxOverlap is how many batches may end without sending. It lets batches nest,
// yet keeps goroutines whose batches always overlap from holding calls for good.
const maxOverlap = 64

type batch struct {
	open atomic.Int32

	mu      sync.Mutex
	held    []*session
	skipped int
}

func (b *batch) isOpen() bool { return b.open.Load() > 0 }

func (b *batch) begin() { b.open.Add(1) }

func (b *batch) end() {
	last := b.open.Add(-1) == 0
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.skipped++; last || b.skipped >= maxOverlap {
		b.flush()
	}
}

// hold notes that s has a held call.
func (b *batch) hold(s *session) {
	if s.held.Swap(true) {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.held = append(b.held, s)
	if !b.isOpen() { // it ended while the call was being queued
		b.flush()
	}
}

func (b *batch) flush() {
	for _, s := range b.held {
		s.held.Store(false)
		s.conn.Flush()
	}
	clear(b.held)
	b.held, b.skipped = b.held[:0], 0
}
