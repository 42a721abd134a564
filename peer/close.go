package peer

import (
	"cmp"
	"time"

	"github.com/farcall/farcall/peer/internal/handshake"
)

// A manner is how a connection ends. A later, higher one cuts a lower one short.
type manner int32

const (
	gracefully manner = 1 + iota // deliver what is queued, then say goodbye
	abruptly                     // only say goodbye
	silently                     // the other end is gone
)

const (
	// stallTimeout is how long a closing connection waits for anything to arrive.
	stallTimeout = 2 * time.Second
	// The goodbye is repeated for goodbyeTries round trips, within these bounds.
	goodbyeTries   = 12
	minGoodbyeWait = 250 * time.Millisecond
	maxGoodbyeWait = 2 * time.Second
)

// Close ends the connection and returns at once. What is queued is still
// delivered, for up to [Config.CloseTimeout]. Closing again does no harm.
func (c *Conn) Close() error { return c.CloseWithReason("") }

// CloseWithReason is like Close. The other end finds the reason, cut to 1,000
// bytes, in the [CloseError] that is its cause.
func (c *Conn) CloseWithReason(reason string) error {
	c.end(&CloseError{Err: ErrClosed, Reason: reason}, gracefully)
	return nil
}

// Abort ends the connection at once, and drops what is queued. cause becomes
// its cause here. The other end is told the text, and the kind if cause wraps
// one such as [ErrTooSlow] or [ErrBanned].
func (c *Conn) Abort(cause error) { c.end(cmp.Or(cause, ErrClosed), abruptly) }

func (c *Conn) end(cause error, how manner) {
	c.endWith(cause, goodbyeOf(cause, handshake.CodeClosed), how)
}

// endWith never blocks, and takes none of the peer's locks.
func (c *Conn) endWith(cause error, goodbye handshake.Goodbye, how manner) {
	c.endMu.Lock()
	defer c.endMu.Unlock()
	if how == abruptly {
		c.deaf.Store(true)
	}
	c.manner.Store(max(c.manner.Load(), int32(how)))
	if c.cause == nil {
		c.cause, c.goodbye = cause, goodbye
		c.sender.Close()
		close(c.ended)
		if how != silently { // otherwise what has arrived is delivered first
			c.cancel(cause)
		}
	}
	c.signal()
}

func (c *Conn) hasEnded() bool { return c.manner.Load() != 0 }

// teardown runs once, after end, on the goroutine that owns the sending side.
func (c *Conn) teardown() {
	<-c.ended
	p := c.peer
	if c.ctx.Err() == nil {
		c.lanes.Close()
	}
	p.mu.Lock()
	delete(p.conns, c)
	p.accepted.remove(c)
	p.mu.Unlock()
	c.cancel(c.cause)

	c.inboundMu.Lock()
	c.muted = true
	c.inboundMu.Unlock()
	if c.receiver != nil {
		c.receiver.Closed(c.cause)
	}

	c.linger()
	c.sender.Discard()
	if manner(c.manner.Load()) != silently {
		wait := min(max(goodbyeTries*c.link.Patience(), minGoodbyeWait), maxGoodbyeWait)
		c.waitFor(c.link.Announce(c.goodbye.Notice()), wait, abruptly)
	}
	c.link.Close()
	c.lanes.Close()
	c.inboundMu.Lock()
	c.deaf.Store(true)
	c.frames.Discard() // the application may keep c for long
	c.inboundMu.Unlock()
	p.forget(c.localID)
}

// linger delivers what is queued, while the end is graceful and there is progress.
func (c *Conn) linger() {
	if manner(c.manner.Load()) != gracefully {
		return
	}
	deadline := time.Now().Add(c.peer.cfg.CloseTimeout)
	stall := max(stallTimeout, 8*c.link.Patience())
	// A goodbye that overtook the welcome would read as a refusal.
	if c.welcomed != nil && !c.waitFor(c.welcomed, min(stall, time.Until(deadline)), gracefully) {
		return
	}
	progress, progressAt := c.lanes.Progress(), time.Now()
	timer := time.NewTimer(stall)
	defer timer.Stop()
	for manner(c.manner.Load()) == gracefully {
		c.write()
		queued := c.sender.Depths()
		if c.lanes.Drained() && queued.Channels+queued.Control == 0 {
			return
		}
		if now := c.lanes.Progress(); now != progress {
			progress, progressAt = now, time.Now()
		}
		wait := min(time.Until(deadline), stall-time.Since(progressAt))
		if wait <= 0 {
			return
		}
		timer.Reset(wait)
		select {
		case <-c.wake:
		case <-timer.C:
		}
	}
}

// waitFor reports whether done closed in time, and before the manner rose above while.
func (c *Conn) waitFor(done <-chan struct{}, wait time.Duration, while manner) bool {
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for manner(c.manner.Load()) <= while {
		select {
		case <-done:
			return true
		case <-timer.C:
			return false
		case <-c.wake:
		}
	}
	return false
}
