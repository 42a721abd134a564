package rpc3

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/tickets"
)

const (
	// longestWait keeps a deadline from overflowing.
	longestWait = time.Duration(math.MaxInt64 / 2)
	// A sweep reads every open request, so the pause before the next grows with their
	// number. Otherwise a remote that never answers would keep a processor sweeping.
	minSweep     = time.Millisecond
	sweepPerOpen = time.Microsecond
)

// A waiter is where one request's outcome is handed over.
type waiter struct {
	done chan outcome
	// expires counts from the session's start. It is 0 if the request's context has the deadline.
	expires time.Duration
	// expected says that the session's convoy counts on it.
	expected bool
}

func (r *RPC) waiter() *waiter {
	if w, ok := r.waiters.Get().(*waiter); ok {
		return w
	}
	return &waiter{done: make(chan outcome, 1)}
}

// dismiss takes back a waiter that has had its outcome.
func (s *session) dismiss(w *waiter) {
	if w.expected {
		w.expected = false
		s.convoy.arrive()
	}
	s.rpc.waiters.Put(w)
}

// pending holds a connection's requests that have no outcome yet. It is safe for concurrent use.
type pending struct {
	session *session

	mu      sync.Mutex
	waiters tickets.Table[waiter]
	// Config.RequestTimeout is the same for all, so one timer serves, and is seldom touched.
	sweep *time.Timer
}

func (p *pending) add(w *waiter) (id uint64, alone bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.expires != 0 && p.sweep == nil && p.session.ctx.Err() == nil {
		p.sweep = time.AfterFunc(w.expires-p.session.now(), p.expire)
	}
	id = p.waiters.Add(w)
	return id, p.waiters.Len() == 1
}

// take removes a request. Whoever takes another's must hand it an outcome.
func (p *pending) take(id uint64) *waiter {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.waiters.Take(id)
}

// giveUp ends a request with a context's error, unless it has an outcome already.
func (p *pending) giveUp(id uint64, err error) {
	if w := p.take(id); w != nil {
		// If even this has no room, the handler's own deadline ends it.
		_ = p.session.answer(&message.Answer{Kind: message.KindCancel, ID: id, Expired: errors.Is(err, context.DeadlineExceeded)})
		w.done <- outcome{err: err}
	}
}

func (p *pending) expire() {
	var expired []uint64
	p.mu.Lock()
	now, next := p.session.now(), time.Duration(math.MaxInt64)
	for id, w := range p.waiters.All() {
		if w.expires > now {
			next = min(next, w.expires)
		} else if w.expires != 0 {
			expired = append(expired, id)
		}
	}
	if p.sweep = nil; next != math.MaxInt64 {
		p.sweep = time.AfterFunc(max(next-now, minSweep, time.Duration(p.waiters.Len())*sweepPerOpen), p.expire)
	}
	p.mu.Unlock()
	for _, id := range expired {
		p.giveUp(id, context.DeadlineExceeded)
	}
}

func (p *pending) failAll(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id := range p.waiters.All() {
		p.waiters.Take(id).done <- outcome{err: err}
	}
	if p.sweep != nil {
		p.sweep.Stop()
	}
}
