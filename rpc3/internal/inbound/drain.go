package inbound

import (
	"math"
	"slices"
	"sync"

	"github.com/farcall/farcall/rpc3/internal/message"
)

// A Drain waits for the running requests of all of a peer's connections, and
// refuses new ones. It is safe for concurrent use.
//
// The requests that were running when it began are the original ones. Their
// handlers may call out and be called back, even by way of other machines. So a
// nested request is admitted if its [Lineage] may include this peer, while an
// original request is running and an original handler waits for a reply. Those
// admitted so are waited for, but keep the way open for no others, which is why a drain ends.
//
// A pool's connection has a grace first, in which its requests are admitted as
// original ones, so that those already on their way are not refused.
type Drain struct {
	idle chan struct{}

	mu      sync.Mutex
	running tally
}

// A tally counts the running requests that a drain waits for.
type tally struct{ all, original int }

// NewDrain begins to drain those of the connections that are not draining yet.
func NewDrain(conns []*Requests) *Drain {
	// Counting one more keeps the drain from ending before all have joined.
	d := &Drain{idle: make(chan struct{}), running: tally{all: 1}}
	for _, r := range conns {
		r.mu.Lock()
		if !r.drain.begun() {
			r.drain.drain = d
			if !r.closed {
				r.drain.add(tally{all: r.running, original: r.running})
				r.drain.beginGrace()
			}
		}
		r.mu.Unlock()
	}
	d.add(tally{all: -1})
	return d
}

// Idle returns a channel that closes when no request is left to wait for.
func (d *Drain) Idle() <-chan struct{} { return d.idle }

func (d *Drain) add(change tally) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.running.all += change.all
	d.running.original += change.original
	if change.all < 0 && d.running.all == 0 {
		close(d.idle)
	}
}

// addNested counts one more request, unless no original one is running.
func (d *Drain) addNested() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.running.original == 0 {
		return false
	}
	d.running.all++
	return true
}

// Drain returns the drain that the connection is part of, or nil.
func (r *Requests) Drain() *Drain {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.drain.drain
}

// Exempt tells a drain not to wait for the request, whose handler waits for the drain.
func (h Handle) Exempt() {
	if h.IsZero() {
		return
	}
	r := h.requests
	r.mu.Lock()
	defer r.mu.Unlock()
	if q := r.cancellable[h.id]; q != nil {
		r.drain.forget(q)
	}
}

// mayBeAwaited reports whether an original handler can be waiting for the request's outcome.
func (r *Requests) mayBeAwaited(call *Call) bool {
	if !call.Control || r.cfg.Shared.nested.Load() == 0 {
		return false
	}
	var head message.Call
	head.Parse(call.Data)
	return Lineage(head.Headers.Find(LineageHeader)).mayInclude(r.cfg.Mark)
}

// SetPooled takes the other end's word that it is a pool, which leaves when told of a shutdown.
func (r *Requests) SetPooled() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.drain.pooled = true
}

// InGrace reports whether a drain has begun, and still admits the connection's requests.
func (r *Requests) InGrace() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.drain.inGrace
}

// StopAdmitting is for when a drain has begun. It ends any grace, refuses the
// requests that wait for room, and returns those that may ever start.
func (r *Requests) StopAdmitting() message.Started {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.drain.inGrace {
		r.drain.inGrace = false
		r.drain.add(tally{all: -1})
	}
	for r.waiting.Len() > 0 {
		r.admit(r.waiting.Front()) // which refuses it
		r.waiting.Pop()
	}
	admitted := slices.Clone(r.admitted)
	admitted.Add(message.RouteOf(true, 0), math.MaxUint64) // nested ones may still be admitted
	return admitted
}

// A drainShare is one connection's part in a drain. The lock of its [Requests] guards it.
type drainShare struct {
	drain   *Drain // nil until one begins
	running tally
	pooled  bool
	inGrace bool // counts as one running request
}

func (s *drainShare) beginGrace() {
	if s.pooled {
		s.inGrace = true
		s.add(tally{all: 1})
	}
}

func (s *drainShare) begun() bool { return s.drain != nil }

// admit reports whether a request may start during the drain, and if so counts it.
func (s *drainShare) admit(mayBeAwaited bool) bool {
	if s.inGrace {
		s.add(tally{all: 1, original: 1})
		return true
	}
	if !mayBeAwaited || !s.drain.addNested() {
		return false
	}
	s.running.all++
	return true
}

func (s *drainShare) add(change tally) {
	s.running.all += change.all
	s.running.original += change.original
	s.drain.add(change)
}

// forget stops waiting for q.
func (s *drainShare) forget(q *Request) {
	if s.running.all == 0 || q.forgotten {
		return
	}
	q.forgotten = true
	if q.original {
		s.add(tally{all: -1, original: -1})
	} else {
		s.add(tally{all: -1})
	}
}

// forgetAll stops waiting for any of the connection's requests.
func (s *drainShare) forgetAll() {
	s.inGrace = false
	if s.running.all > 0 {
		s.add(tally{all: -s.running.all, original: -s.running.original})
	}
}
