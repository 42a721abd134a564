package peer

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/peer/internal/handshake"
)

// A closeMode is how a connection ends. A later, higher one cuts a lower one short.
type closeMode int32

const (
	graceful closeMode = 1 + iota // deliver what is queued, then say goodbye
	abrupt                        // only say goodbye
	silent                        // the other end is gone
)

const (
	// stallTimeout is how long a closing connection waits for anything to arrive.
	stallTimeout = 2 * time.Second
	// The goodbye is repeated for goodbyeTries round trips, within these bounds.
	goodbyeTries   = 12
	minGoodbyeWait = 250 * time.Millisecond
	maxGoodbyeWait = 2 * time.Second
)

// A closer ends a connection. end records why and how; teardown then does the
// waiting, on a goroutine of its own.
type closer struct {
	conn   *Conn
	mode   atomic.Int32 // 0 while open; it only ever rises
	ctx    context.Context
	cancel context.CancelCauseFunc
	ended  chan struct{} // closes once cause and goodbye are set
	news   chan struct{} // wakes teardown

	runningBefore atomic.Bool // becomes true under mu

	mu      sync.Mutex
	started bool                // end starts teardown; until then the handshake does
	before  []func()            // to run before a graceful end
	after   []func(cause error) // to run at any end
	cause   error               // the first one
	goodbye handshake.Goodbye   // what to tell the other end
}

func (cl *closer) init(c *Conn) {
	cl.conn, cl.ended, cl.news = c, make(chan struct{}), make(chan struct{}, 1)
	cl.ctx, cl.cancel = context.WithCancelCause(context.Background())
}

func (cl *closer) hasEnded() bool { return cl.mode.Load() != 0 }

func (cl *closer) atMost(m closeMode) bool { return closeMode(cl.mode.Load()) <= m }

// start takes over the duty to tear the connection down.
func (cl *closer) start() {
	p := cl.conn.peer
	p.running.Add(1)
	p.writers.Hold()
	cl.mu.Lock()
	defer cl.mu.Unlock()
	cl.started = true
	if cl.cause != nil {
		go cl.finish()
	}
}

// finish undoes start.
func (cl *closer) finish() {
	cl.teardown()
	cl.conn.peer.writers.Drop()
	cl.conn.peer.running.Done()
}

func (cl *closer) beforeClose(fn func()) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.cause == nil {
		cl.before = append(cl.before, fn)
	}
}

// onEnd has fn run, under the lock, when the connection ends or if it has.
func (cl *closer) onEnd(fn func(cause error)) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if cl.cause == nil {
		cl.after = append(cl.after, fn)
	} else {
		fn(cl.cause)
	}
}

// runBefore runs what beforeClose was given. It returns false if another close is
// doing so. That one will end the connection, once they have sent their last messages.
func (cl *closer) runBefore() bool {
	cl.mu.Lock()
	if cl.runningBefore.Load() {
		cl.mu.Unlock()
		return false
	}
	before := cl.before
	cl.before = nil
	if len(before) > 0 {
		cl.runningBefore.Store(true)
		defer cl.runningBefore.Store(false)
	}
	cl.mu.Unlock()
	for _, fn := range before {
		fn()
	}
	return true
}

// close ends the connection in good order, and those that it carries.
func (cl *closer) close(cause error) {
	if !cl.runBefore() {
		return
	}
	if !cl.hasEnded() {
		for _, inner := range cl.conn.nest.close() {
			inner.closer.close(cause)
		}
	}
	cl.end(cause, graceful)
}

func (cl *closer) end(cause error, mode closeMode) {
	cl.endWith(cause, goodbyeOf(cause, handshake.CodeClosed), mode)
}

// endWith never blocks, and may be called under the gate's lock or from a receiver.
func (cl *closer) endWith(cause error, goodbye handshake.Goodbye, mode closeMode) {
	c := cl.conn
	cl.mu.Lock()
	defer cl.mu.Unlock()
	if mode == abrupt {
		c.inbound.ignoring.Store(true)
		c.nest.end(cause, abrupt)
	}
	if mode != graceful {
		c.writer.Stop()
	}
	cl.mode.Store(max(cl.mode.Load(), int32(mode)))
	cl.poke()
	if cl.cause != nil {
		return
	}
	cl.cause, cl.goodbye, cl.before = cause, goodbye, nil
	c.sender.Close()
	for _, fn := range cl.after {
		fn(cause)
	}
	cl.after = nil
	close(cl.ended)
	if mode != silent { // otherwise what has arrived is delivered first
		cl.cancel(cause)
	}
	if cl.started {
		go cl.finish()
	}
}

// poke has a teardown that is waiting look again.
func (cl *closer) poke() {
	if cl.hasEnded() {
		offer(cl.news, struct{}{})
	}
}

// sendError is what sending fails with once the connection has ended.
func (cl *closer) sendError() error {
	<-cl.ended
	if errors.Is(cl.cause, ErrClosed) {
		return cl.cause
	}
	return fmt.Errorf("%w: %w", ErrClosed, cl.cause)
}

// teardown runs once, after end.
func (cl *closer) teardown() {
	c := cl.conn
	<-cl.ended
	if !cl.atMost(abrupt) {
		c.carrier.Close()
		c.nest.end(cl.cause, silent)
	}
	c.peer.gate.leave(c)
	cl.cancel(cl.cause)
	c.inbound.drain(cl.cause)

	if cl.atMost(graceful) {
		cl.linger()
	}
	c.writer.Stop()
	if cl.atMost(abrupt) {
		c.sender.Drop()
		cl.sayGoodbye()
	}
	c.carrier.Close()
	c.nest.end(cl.cause, silent)
	c.sender.Discard()
	c.inbound.discard()
	c.peer.gate.forget(c)
	if c.home != nil {
		c.home.detours.remove(c)
	}
	if inner := c.inner; inner != nil {
		inner.outer.nest.remove(c)
		inner.outer.closer.poke()
		close(inner.gone)
	}
}

func (cl *closer) sayGoodbye() {
	c := cl.conn
	arrived := c.carrier.Announce(cl.goodbye.Notice())
	if c.inner == nil { // a share goes on sending its notices after it has closed
		cl.await(arrived, min(max(goodbyeTries*c.carrier.Stats().ProbeTimeout, minGoodbyeWait), maxGoodbyeWait), abrupt)
	}
}

// linger waits for what is queued to arrive, while the end is graceful and there is progress.
func (cl *closer) linger() {
	c := cl.conn
	deadline := time.Now().Add(c.peer.cfg.CloseTimeout)
	stall := max(stallTimeout, 8*c.carrier.Stats().ProbeTimeout)
	c.writer.Wake() // for what was held
	// A goodbye that overtook the welcome would read as a refusal.
	if sent := c.greeting.sentWelcome; sent != nil && !cl.await(sent, min(stall, time.Until(deadline)), graceful) {
		return
	}
	_, progress := c.carrier.Drained()
	progressAt := time.Now()
	timer := time.NewTimer(stall)
	defer timer.Stop()
	for cl.atMost(graceful) {
		// A message moves from the queue through the writer to the carrier, so they are asked in that order.
		alone := len(c.nest.all()) == 0
		queued := c.sender.Depths()
		idle := c.writer.Idle(cl.poke)
		drained, latest := c.carrier.Drained()
		if alone && queued.Channels+queued.Control == 0 && idle && drained {
			return
		}
		if latest != progress {
			progress, progressAt = latest, time.Now()
		}
		wait := min(time.Until(deadline), stall-time.Since(progressAt))
		if wait <= 0 {
			return
		}
		timer.Reset(wait)
		select {
		case <-cl.news:
		case <-timer.C:
		}
	}
}

// await reports whether done closed in time, and before the mode rose above while.
func (cl *closer) await(done <-chan struct{}, wait time.Duration, while closeMode) bool {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for cl.atMost(while) {
		select {
		case <-done:
			return true
		case <-timer.C:
			return false
		case <-cl.news:
		}
	}
	return false
}
