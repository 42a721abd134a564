// Package congestion decides how many bytes a connection may have in flight,
// in both lanes together.
//
// It backs off when the round trip shows a queue forming, because a full queue
// is what delays a game. Loss with no queue is most likely radio noise, and
// costs window only in proportion.
//
// It is plain logic that is handed the time, for one goroutine at a time.
package congestion

import (
	"slices"
	"time"
)

// Windows, in bytes.
const (
	packet        = 1228 // a full one, with its IP and UDP headers
	minWindow     = 3 * packet
	initialWindow = 16 * packet
	noiseFloor    = 32 << 10 // loss that is only noise never shrinks the window below this
	// MaxWindow caps the window.
	MaxWindow = 2 << 20
)

const (
	// queueTarget is the queueing delay that we tolerate, on top of the path's jitter.
	queueTarget = 20 * time.Millisecond
	// Loss beyond maxNoise is a policer or a shallow queue, whatever the delay says.
	maxNoise = 0.4
	// After stuckRounds at the smallest window, the queue is somebody else's, or the route has changed.
	stuckRounds = 3
	// memory is how long a connection counts as congested after it backed off or filled its window.
	memory = time.Second
)

// A Controller holds one direction's window.
type Controller struct {
	window  int
	probing bool // doubling each round trip, until the first sign of a queue

	base    time.Duration    // the round trip with empty queues
	recent  [4]time.Duration // the latest samples
	samples int
	jitter  time.Duration

	// A round lasts from roundStart until a packet sent after it is acknowledged.
	roundStart  time.Duration
	acked, lost int
	limited     bool // the window was full in this round or the last
	filled      bool // ... in this round
	calm, stuck int  // consecutive rounds with no queue; with one, at the smallest window

	backedOff time.Duration // what was sent before this says nothing of the present window
	busyUntil time.Duration
}

// New returns the controller for a new path.
func New() Controller { return Controller{window: initialWindow, probing: true, backedOff: -1} }

// Window returns the bytes that may be in flight.
func (c *Controller) Window() int { return c.window }

// Busy reports whether the path has lately had no capacity to spare.
func (c *Controller) Busy(now time.Duration) bool { return now < c.busyUntil }

// Filled notes that the window held something back. Only then does it grow.
func (c *Controller) Filled(now time.Duration) {
	c.limited, c.filled, c.busyUntil = true, true, now+memory
}

// Sample takes a round-trip time, of a packet sent at sentAt.
func (c *Controller) Sample(rtt, jitter, sentAt, now time.Duration) {
	if c.samples == 0 || rtt < c.base {
		c.base = rtt
	}
	c.recent[c.samples%len(c.recent)] = rtt
	c.samples++
	c.jitter = jitter
	if sentAt > c.backedOff && c.queue() > queueTarget+2*c.jitter {
		c.backOff(now)
	}
}

// Acked takes an acknowledged packet.
func (c *Controller) Acked(size int, sentAt, now time.Duration) {
	c.acked += size
	if c.probing && c.limited {
		c.window = min(c.window+size, MaxWindow)
	}
	if sentAt >= c.roundStart {
		c.endRound(now)
	}
}

// Lost takes a lost packet.
func (c *Controller) Lost(size int, sentAt, now time.Duration) {
	if sentAt <= c.backedOff {
		return
	}
	c.lost += size
	if c.queue() > c.base/8+2*c.jitter+time.Millisecond {
		c.backOff(now)
	}
}

// delay is the present round trip: the least of the latest samples, so that
// one late acknowledgement means nothing.
func (c *Controller) delay() time.Duration {
	if c.samples == 0 {
		return 0
	}
	return slices.Min(c.recent[:min(c.samples, len(c.recent))])
}

func (c *Controller) queue() time.Duration { return c.delay() - c.base }

// backOff shrinks the window by enough to empty the queue, so that a
// connection that joins later can measure the same base.
func (c *Controller) backOff(now time.Duration) {
	if c.window == minWindow {
		if c.stuck++; c.stuck >= stuckRounds {
			c.base, c.stuck = c.delay(), 0
		}
	}
	factor := min(max(0.95*float64(c.base)/float64(c.delay()), 0.5), 0.85)
	c.window = max(int(float64(c.window)*factor), minWindow)
	c.probing, c.calm = false, 0
	c.backedOff, c.busyUntil = now, now+memory
	c.roundStart, c.acked, c.lost = now+1, 0, 0
	c.limited, c.filled = false, false
}

func (c *Controller) endRound(now time.Duration) {
	if c.lost > 0 && c.limited {
		loss := float64(c.lost) / float64(c.lost+c.acked)
		floor := min(c.window, noiseFloor)
		if loss > maxNoise {
			floor = minWindow
		}
		c.window = max(int(float64(c.window)*(1-loss/2)), floor)
		c.probing = c.probing && c.window < noiseFloor && loss <= maxNoise
		c.calm = 0
	}
	if c.limited && !c.probing && c.queue() <= queueTarget+2*c.jitter {
		// The step depends on time alone, not on the window, so that
		// connections which share a queue converge on equal shares.
		c.window = min(c.window+packet+packet*c.calm/2, MaxWindow)
		c.calm = min(c.calm+1, 128)
		c.stuck = 0
	}
	c.roundStart, c.acked, c.lost = now+1, 0, 0
	c.limited, c.filled = c.filled, false
}
