package frame

import (
	"bytes"
	"time"

	"github.com/farcall/farcall/internal/fifo"
)

// maxSlab is the most memory that small entries share.
const maxSlab = 4 << 10

type entry struct {
	data     []byte
	receipt  func(bool)
	expires  time.Duration // 0 for what was sent as reliable
	mode     Mode
	priority uint8
	shared   bool
}

var entryPool fifo.Pool[entry]

// A queue is one channel's messages, in the order in which they leave.
type queue struct {
	entries    fifo.Queue[entry]
	cost       int
	limit      int // its own, if not 0, in place of a share of the sender's
	released   int // entries at the front that are not held
	doomed     int // entries at the front that, if unreliable, count as expired
	priorities [Priorities]int32
	slab       []byte // backs small entries

	next           position
	spent, granted uint64 // credit
	// The front entry, once part of it has left.
	offset   int
	fragment uint64
}

// priority is that of the most urgent entry, which lends it to those in its way.
func (q *queue) priority() int {
	for p, n := range q.priorities[:Priorities-1] {
		if n > 0 {
			return p
		}
	}
	return Priorities - 1
}

func (q *queue) keep(data []byte) []byte {
	if len(data) > MaxUnreliable {
		return bytes.Clone(data)
	}
	if q.entries.Len() == 0 {
		q.slab = q.slab[:0]
	}
	if len(data) > cap(q.slab)-len(q.slab) {
		q.slab = make([]byte, 0, min(2*(cap(q.slab)+len(data)), maxSlab))
	}
	start := len(q.slab)
	q.slab = append(q.slab, data...)
	return q.slab[start:]
}

// starved reports whether the front entry lacks credit.
func (q *queue) starved() bool {
	return q.spent-q.granted >= Window && q.offset == 0 && q.entries.Front().mode.reliable()
}

// spend reserves credit for a whole message.
func (q *queue) spend(e *entry) {
	if e.mode.reliable() && e.mode != Control {
		q.spent += uint64(cost(len(e.data)))
	}
}
