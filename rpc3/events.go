package rpc3

import (
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/executor"
)

// These bound the failure reports that wait for OnError: one connection's, and
// all connections' beyond the first few of each.
const maxFailures, maxTotalFailures, assuredFailures = 16 << 10, 64 << 10, 16

// events turns what happens to one connection into calls of listeners and
// receipts, which run one at a time and in order. It is safe for concurrent use.
type events struct {
	listeners *connListeners
	observers *rpchook.Observers
	conn      *peer.Conn
	log       *logger
	group     *executor.Group

	failures atomic.Int64 // reports that wait to run
}

func (e *events) connected() executor.Event {
	return executor.Event{Heard: e.listeners.onConnect.any, Run: func() {
		for _, fn := range e.listeners.onConnect.all() {
			e.log.protect("an OnConnect listener", func() { (*fn)(e.conn) })
		}
	}}
}

func (e *events) disconnected(cause error) executor.Event {
	return executor.Event{Heard: e.listeners.onDisconnect.any, Run: func() {
		for _, fn := range e.listeners.onDisconnect.all() {
			e.log.protect("an OnDisconnect listener", func() { (*fn)(e.conn, cause) })
		}
	}}
}

func (e *events) draining() executor.Event {
	return executor.Event{Heard: e.listeners.onDraining.any, Run: func() {
		for _, fn := range e.listeners.onDraining.all() {
			e.log.protect("an OnDraining listener", func() { (*fn)(e.conn) })
		}
	}}
}

// failed takes the other end's report that a one-way call of ours failed.
func (e *events) failed(failure *errors.Remote) {
	e.observers.FailedLater(rpchook.Failure{Name: failure.Function, Outgoing: true, Err: failure})
	total := &e.listeners.failures
	if own := e.failures.Load(); own >= maxFailures || own >= assuredFailures && total.Load() >= maxTotalFailures {
		e.log.warn("farcall: call failed, and too many wait for OnError", "error", failure.Error())
		return
	}
	e.failures.Add(1)
	total.Add(1)
	e.group.Post(executor.Event{Run: func() {
		e.failures.Add(-1)
		total.Add(-1)
		e.listeners.report(e.log, failure)
	}})
}

// receipt adapts a user's receipt to the peer, which must not be held up.
func (e *events) receipt(fn func(*peer.Conn, bool)) func(arrived bool) {
	return func(arrived bool) {
		e.group.Post(executor.Event{Run: func() {
			e.log.protect("a receipt", func() { fn(e.conn, arrived) })
		}})
	}
}
