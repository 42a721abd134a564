package frame

import (
	"errors"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/transport"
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
	// offerQueue is what the scheduler calls the offers.
	offerQueue = queueCount
)

const (
	maxSmallControl = 2 << 20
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
	ready  uint64 // queues with a released entry
	held   uint64 // queues with a held one
	depths Depths
	small  int           // the part of depths.Control that is in smallControl
	apart  int           // the part of depths.Channels that is in queues with a limit of their own
	room   chan struct{} // closed when space is freed; nil unless somebody waits
	lost   []func(bool)  // receipts of expired messages

	granting  uint32 // channels whose grant is to be sent
	fragments uint64
	offers    offers
	receipts  receipts
	scheduler scheduler

	queues [queueCount]*queue
	grants [Channels]uint64
}

// NewSender returns a Sender that holds messages costing up to limit, and as
// much again in large control messages. Unreliable ones expire after ttl.
func NewSender(limit int, ttl time.Duration) *Sender {
	return &Sender{limit: limit, ttl: ttl, start: time.Now()}
}

// now is never 0, which stands for "not set".
func (s *Sender) now() time.Duration { return time.Since(s.start) + 1 }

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
	q := s.queue(index)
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

// queue returns a queue, which it makes if need be.
func (s *Sender) queue(index int) *queue {
	if s.queues[index] == nil {
		s.queues[index] = &queue{entries: entryPool.Queue()}
	}
	return s.queues[index]
}

// SetLimit gives a channel a limit of its own, above 0, in place of a share of the sender's.
func (s *Sender) SetLimit(channel uint8, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q := s.queue(int(channel))
	if q.limit == 0 {
		s.apart += q.cost
	}
	q.limit = limit
}

// Offer queues a copy of an unreliable message that skips its channel's queue.
// It is not counted against any limit.
func (s *Sender) Offer(channel uint8, msg []byte, tag uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		s.receipts.fates = append(s.receipts.fates, transport.Fate{Tag: tag, Outcome: transport.Withdrawn})
		return
	}
	s.offers.add(channel, msg, tag)
}

// Collect takes back the offers that have not left, and appends each fate that is new.
func (s *Sender) Collect(into []transport.Fate) []transport.Fate {
	s.mu.Lock()
	defer s.mu.Unlock()
	into = append(into, s.receipts.fates...)
	s.receipts.fates = s.receipts.fates[:0]
	return s.offers.withdraw(into)
}

// OffersSent returns the bytes of offers that left between the last two calls of Collect.
func (s *Sender) OffersSent() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offers.left
}

// Settle takes the fate of a bundle that Fill gave a ticket, and calls its receipts.
func (s *Sender) Settle(ticket carrier.Ticket, arrived bool) {
	s.mu.Lock()
	funcs := s.receipts.settle(ticket, arrived)
	s.mu.Unlock()
	tell(funcs, arrived)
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
		if !mode.reliable() && !within(s.depths.Unreliable, s.limit/2) {
			return false
		}
		if q := s.queues[channel]; q != nil && q.limit > 0 {
			return within(q.cost, q.limit)
		}
		return within(s.depths.Channels-s.apart, s.limitFor(channel, size))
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
	if q.limit > 0 {
		s.apart += n
	}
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
	q.released--
	q.doomed = max(q.doomed-1, 0)
	if q.released == 0 {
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
		if e.expires == 0 || e.expires > now && q.doomed == 0 {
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

// Drop closes s, drops what is queued, and reports its receipts as lost.
func (s *Sender) Drop() {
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
	s.receipts.fates = s.offers.withdraw(s.receipts.fates)
	s.mu.Unlock()
	tell(lost, false)
}

// Discard is like Drop, and gives up on what is in flight too.
func (s *Sender) Discard() {
	s.Drop()
	s.mu.Lock()
	lost := s.receipts.abandon()
	s.mu.Unlock()
	tell(lost, false)
}

func tell(receipts []func(arrived bool), arrived bool) {
	for _, receipt := range receipts {
		receipt(arrived)
	}
}
