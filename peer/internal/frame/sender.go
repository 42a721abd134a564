package frame

import (
	"bytes"
	"errors"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/fifo"
)

// The errors of [Sender.Push].
var (
	ErrFull   = errors.New("queue full")
	ErrClosed = errors.New("sender closed")
)

// Control messages have two queues, so that a large reply holds up no small one.
const (
	smallControl = Channels + iota
	largeControl
	queueCount
)

const (
	maxSmallControl = 2 << 20
	maxSlab         = 4 << 10
	// One part in so many of the limit is the reserve. A channel may use it only
	// while it holds under half as much, so that a full one fails no other's message.
	reserveParts = 16
)

// A Message is something to send.
type Message struct {
	Data     []byte
	Mode     Mode
	Priority uint8
	Channel  uint8
	Shared   bool // Data never changes, so it need not be copied
	Hold     bool // wait for Release, or for a later message on the channel
	Receipt  func(arrived bool)
}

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
	released   int // entries at the front that are not held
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

// Depths are the costs of what is queued.
type Depths struct {
	Channels   int
	Unreliable int // part of Channels
	Shared     int // part of Channels
	Control    int
	Expired    uint64 // messages
}

// A Sender queues one connection's messages. It is safe for concurrent use.
type Sender struct {
	limit int
	ttl   time.Duration
	start time.Time

	mu     sync.Mutex
	closed bool
	queues [queueCount]*queue
	ready  uint64 // queues with a released entry
	held   uint64 // queues with a held one
	depths Depths
	small  int           // the part of depths.Control that is in smallControl
	room   chan struct{} // closed when space is freed; nil unless somebody waits
	lost   []func(bool)  // receipts of expired messages

	grants   [Channels]uint64
	granting uint32 // channels whose grant is to be sent

	fragments uint64
	scheduler scheduler
	hazards   hazards
}

// NewSender returns a Sender that holds messages costing up to limit, and as
// much again in large control messages. Unreliable ones expire after ttl.
func NewSender(limit int, ttl time.Duration) *Sender {
	return &Sender{limit: limit, ttl: ttl, start: time.Now()}
}

func (s *Sender) now() time.Duration { return time.Since(s.start) }

// Push queues m, and returns the cost of all that is queued.
func (s *Sender) Push(m *Message) (queued int, err error) {
	e := entry{data: m.Data, receipt: m.Receipt, mode: m.Mode, priority: m.Priority}
	index := int(m.Channel)
	large := len(m.Data) > MaxUnreliable
	switch {
	case m.Mode == Control && large:
		index = largeControl
	case m.Mode == Control:
		index, e.priority = smallControl, 0
	case !m.Mode.reliable():
		e.expires = s.now() + s.ttl
		if large {
			e.mode -= Unreliable - Reliable
		}
	}
	e.shared = large && m.Shared && m.Mode != Control

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return 0, ErrClosed
	}
	if !s.fits(m.Mode, m.Channel, len(m.Data)) {
		return 0, ErrFull
	}
	q := s.queues[index]
	if q == nil {
		q = &queue{entries: entryPool.Queue()}
		s.queues[index] = q
	}
	if !large || !m.Shared {
		e.data = q.keep(m.Data)
	}
	q.entries.Push(e)
	q.priorities[e.priority]++
	s.account(q, &e, cost(len(e.data)))
	if m.Hold {
		s.held |= 1 << index
	} else {
		s.release(index)
	}
	return s.depths.Channels + s.depths.Control, nil
}

// limitFor returns what all channels may hold once one has taken a message of the size.
func (s *Sender) limitFor(channel uint8, size int) int {
	held := cost(size)
	if q := s.queues[channel]; q != nil {
		held += q.cost
	}
	if held <= s.limit/(2*reserveParts) {
		return s.limit
	}
	return s.limit - s.limit/reserveParts
}

// fits reports whether there is room. An empty queue has room for anything.
func (s *Sender) fits(mode Mode, channel uint8, size int) bool {
	within := func(used, limit int) bool { return used == 0 || used+cost(size) <= limit }
	switch {
	case mode == Control && size > MaxUnreliable:
		return within(s.depths.Control-s.small, s.limit)
	case mode == Control:
		return within(s.small, maxSmallControl)
	}
	fits := func() bool {
		// Unreliable messages leave half, so that a flood of them cannot fail a reliable one.
		return within(s.depths.Channels, s.limitFor(channel, size)) && (mode.reliable() || within(s.depths.Unreliable, s.limit/2))
	}
	if fits() {
		return true
	}
	if s.depths.Unreliable > 0 {
		now := s.now()
		for i := range Channels {
			s.expire(i, now)
		}
	}
	return fits()
}

func (s *Sender) account(q *queue, e *entry, n int) {
	q.cost += n
	if e.mode == Control {
		s.depths.Control += n
		if len(e.data) <= MaxUnreliable {
			s.small += n
		}
		return
	}
	s.depths.Channels += n
	if e.expires != 0 {
		s.depths.Unreliable += n
	}
	if e.shared {
		s.depths.Shared += n
	}
}

func (s *Sender) release(index int) {
	q := s.queues[index]
	q.released = q.entries.Len()
	s.ready |= 1 << index
	s.held &^= 1 << index
}

// pop removes a queue's front entry.
func (s *Sender) pop(index int) {
	q := s.queues[index]
	e := q.entries.Pop()
	q.priorities[e.priority]--
	q.offset = 0
	if q.released--; q.released == 0 {
		s.ready &^= 1 << index
	}
	s.account(q, &e, -cost(len(e.data)))
	if s.room != nil {
		close(s.room)
		s.room = nil
	}
}

// expire drops the stale unreliable entries at a queue's front.
func (s *Sender) expire(index int, now time.Duration) {
	for q := s.queues[index]; q != nil && q.released > 0 && q.offset == 0; {
		e := q.entries.Front()
		if e.expires == 0 || e.expires > now {
			return
		}
		if e.receipt != nil {
			s.lost = append(s.lost, e.receipt)
		}
		s.depths.Expired++
		s.pop(index)
	}
}

// Room returns nil if a message would fit now. Otherwise it returns a channel
// that is closed when that may have changed.
func (s *Sender) Room(mode Mode, channel uint8, size int) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed || s.fits(mode, channel, size) {
		return nil
	}
	if s.room == nil {
		s.room = make(chan struct{})
	}
	return s.room
}

// Release lets the held messages go, and reports whether there were any.
func (s *Sender) Release() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.held
	for index := range eachBit(held) {
		s.release(index)
	}
	return held != 0
}

// Grant tells the other end the total cost that has been consumed on a channel.
func (s *Sender) Grant(channel int, total uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.grants[channel] = max(s.grants[channel], total)
	s.granting |= 1 << channel
}

// credit takes the other end's grant, and reports whether it was a possible one.
func (s *Sender) credit(channel int, total uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queues[channel]
	if q == nil || total > q.spent {
		return false
	}
	q.granted = max(q.granted, total)
	return true
}

// Depths returns what is queued.
func (s *Sender) Depths() Depths {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.depths
}

// Close refuses further messages and releases the held ones.
func (s *Sender) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.Release()
}

// Discard closes s, drops what is queued, and reports its receipts as lost.
func (s *Sender) Discard() {
	s.Close()
	s.mu.Lock()
	lost := s.lost
	for index, q := range s.queues {
		for q != nil && q.entries.Len() > 0 {
			if receipt := q.entries.Front().receipt; receipt != nil {
				lost = append(lost, receipt)
			}
			s.pop(index)
		}
	}
	s.lost = nil
	s.mu.Unlock()
	for _, receipt := range lost {
		receipt(false)
	}
}
