package rpc3

import (
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/fifo"
	"github.com/farcall/farcall/internal/workers"
	"github.com/farcall/farcall/peer"
)

const (
	// These bound the failure reports that wait for OnError: one connection's, and
	// all connections' beyond the first few of each.
	maxFailures, maxTotalFailures, assuredFailures = 16 << 10, 64 << 10, 16
)

var eventPool fifo.Pool[func()]

// events runs a connection's listeners and receipts, one at a time and in
// order. The session's lock guards it.
type events struct {
	queue    fifo.Queue[func()]
	running  bool
	failures int
}

// post needs s.mu held. heard, if not nil, reports whether the event has a listener.
func (s *session) post(heard func() bool, event func()) {
	if s.rpc.cfg.Polled {
		s.rpc.polling.pushEvent(workers.Func(event), heard)
		return
	}
	s.events.queue.Push(event)
	if !s.events.running {
		s.events.running = true
		s.rpc.workers.Go(workers.Func(s.runEvents))
	}
}

func (s *session) runEvents() {
	finished := false
	defer func() {
		if !finished { // a listener ended the goroutine
			s.rpc.workers.Go(workers.Func(s.runEvents))
		}
	}()
	s.mu.Lock()
	for s.events.queue.Len() > 0 {
		event := s.events.queue.Pop()
		s.mu.Unlock()
		event()
		s.mu.Lock()
	}
	s.events.running, finished = false, true
	s.mu.Unlock()
}

func (s *session) connected() {
	r := s.rpc
	s.mu.Lock()
	defer s.mu.Unlock()
	if !r.cfg.Polled && !r.onConnect.any() {
		s.greeted.Store(true)
		return
	}
	s.greeted.Store(r.cfg.Polled) // Poll keeps the order by itself
	s.post(r.onConnect.any, func() {
		defer s.greet()
		for _, fn := range r.onConnect.all() {
			r.protect("an OnConnect listener", s, func() { (*fn)(s.conn) })
		}
	})
}

// greet lets the connection's calls run.
func (s *session) greet() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.greeted.Swap(true) {
		for c := range s.eachChannel {
			c.wake(c.queue.Len())
		}
		for _, q := range s.requests.early {
			s.rpc.start(q)
		}
		s.requests.early = nil
	}
}

// invoking precedes a blocking request. If an OnConnect listener makes one, the
// other end may need its own calls run before it can answer. A dialler's
// request may well come from the goroutine that dialled, so there only nested
// requests pass.
func (s *session) invoking() {
	if !s.greeted.Load() && !s.conn.Dialled() {
		s.greet()
	}
}

// failed takes the other end's report that a one-way call failed. It needs s.mu held.
func (s *session) failed(failure *errors.Remote) {
	if n := s.events.failures; n >= maxFailures || n >= assuredFailures && s.rpc.failures.Load() >= maxTotalFailures {
		s.rpc.log.warn("farcall: call failed, and too many wait for OnError", s, "error", failure.Error())
		return
	}
	s.events.failures++
	s.rpc.failures.Add(1)
	s.post(nil, func() {
		s.rpc.failures.Add(-1)
		s.mu.Lock()
		s.events.failures--
		s.mu.Unlock()
		s.rpc.report(s, failure)
	})
}

// receipt adapts a user's receipt to the peer, which must not be held up.
func (s *session) receipt(fn func(*peer.Conn, bool)) func(arrived bool) {
	return func(arrived bool) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.post(nil, func() { s.rpc.protect("a receipt", s, func() { fn(s.conn, arrived) }) })
	}
}
