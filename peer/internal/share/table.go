package share

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	// MaxOurs limits the shares that this end has opened, and that are not yet gone.
	MaxOurs = 256
	// MaxTheirs limits the other end's. It is higher because a share that has gone
	// there counts here until our last notice has been acknowledged.
	MaxTheirs = 4 * MaxOurs
)

var (
	// ErrTooMany means that one end has opened more shares than it may.
	ErrTooMany = errors.New("too many rooms on one connection")
	// ErrClosed means that the carrier has been closed.
	ErrClosed = errors.New("the carrier is closed")
)

// A table holds a carrier's shares by number. The end that dialled the carrier
// gives its shares the even numbers. It is safe for concurrent use.
type table struct {
	notices atomic.Int32 // of all shares, that have not arrived
	// The bundles that wait for Start, in our shares and in the other end's.
	earlyOurs, earlyTheirs atomic.Int32
	// latest is the share that was found last, as most bundles are for the same. It changes under mu.
	latest atomic.Pointer[share]

	mu     sync.Mutex
	shares map[uint64]*share
	next   uint64 // our next number
	ours   int
	closed bool
}

func (t *table) init(dialled bool) {
	if !dialled {
		t.next = 1
	}
}

// isOurs needs the lock held.
func (t *table) isOurs(number uint64) bool { return number%2 == t.next%2 }

func (t *table) addOurs(s *share) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ours == MaxOurs || t.next > maxNumber {
		return ErrTooMany
	}
	s.inbox.held, s.inbox.maxHeld = &t.earlyOurs, maxEarlyOurs
	if err := t.add(s, t.next); err != nil {
		return err
	}
	t.ours++
	t.next += 2
	return nil
}

// checkTheirs returns why the other end may not open a share, or nil.
func (t *table) checkTheirs(number uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.isOurs(number) || t.shares[number] != nil:
		return errMalformed
	case len(t.shares)-t.ours >= MaxTheirs:
		return ErrTooMany
	}
	return nil
}

func (t *table) addTheirs(s *share, number uint64) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	s.inbox.held, s.inbox.maxHeld = &t.earlyTheirs, maxEarlyTheirs
	return t.add(s, number)
}

// add needs the lock held.
func (t *table) add(s *share, number uint64) error {
	if t.closed {
		return ErrClosed
	}
	if t.shares == nil {
		t.shares = map[uint64]*share{}
	}
	s.number, s.prefix = number, prefix(markFrames, number)
	t.shares[number] = s
	return nil
}

func (t *table) find(number uint64) *share {
	if s := t.latest.Load(); s != nil && s.number == number {
		return s
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.shares[number]
	t.latest.Store(s)
	return s
}

func (t *table) all() []*share {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(t.shares))
}

// remove may be called again.
func (t *table) remove(s *share) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.shares[s.number] != s {
		return
	}
	delete(t.shares, s.number)
	t.latest.Store(nil)
	if t.isOurs(s.number) {
		t.ours--
	}
}

func (t *table) close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed, t.shares, t.ours = true, nil, 0
	t.latest.Store(nil)
}
