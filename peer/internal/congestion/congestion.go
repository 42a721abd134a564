// Package congestion decides how many bytes a connection may have in flight,
// in both lanes together, and how closely its packets may follow each other.
//
// It backs off when the round trip shows a queue forming, because a full queue
// is what delays a game. Delay that backing off does not cure is somebody
// else's, and is tolerated. Loss with no queue is most likely radio noise, and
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
	packet        = 1200
	minWindow     = 2 * packet
	initialWindow = 16 * packet
	noiseFloor    = 32 << 10 // loss that is only noise never shrinks the window below this
	// MaxWindow caps the window.
	MaxWindow = 2 << 20
)

const (
	// queueTarget is the queueing delay that we tolerate, on top of the path's jitter.
	queueTarget = 20 * time.Millisecond
	// maxJitter caps that allowance: on a slow link, the time to send one packet looks like jitter.
	maxJitter = 50 * time.Millisecond
	// Loss beyond maxNoise is a policer or a shallow queue, whatever the delay says.
	maxNoise = 0.4
	// After so many back-offs in a row that did not help, the delay is not of our making.
	maxFutile = 2
	// baseLifetime is how long a route may have been slower before that counts as normal.
	baseLifetime = 30 * time.Second
	// memory is how long a connection counts as busy after it backed off or filled its window.
	memory = time.Second
)

// A Controller holds one direction's window.
type Controller struct {
	window  int
	probing bool // doubling each round trip, until the first sign of a queue

	base     time.Duration // the round trip with empty queues
	nextBase time.Duration // the least round trip since rebaseAt was set
	rebaseAt time.Duration
	foreign  time.Duration    // delay beyond that which is not ours: jitter, other traffic, a new route
	recent   [4]time.Duration // the latest samples
	samples  uint64
	jitter   time.Duration
	spread   time.Duration // the recent peak of jitter, which dense traffic hides

	// A round lasts from roundStart until a packet sent after it is acknowledged.
	roundStart  time.Duration
	acked, lost int
	limited     bool // the window was full in this round or the last
	filled      bool // ... in this round
	calm        int  // rounds since the last sign of congestion

	backedOff time.Duration // what was sent before this says nothing of the present window
	hoped     time.Duration // a round trip that would show that the last back-off helped
	futile    int           // back-offs in a row that did not
	undo      int           // the window before them
	busyUntil time.Duration

	paceAt time.Duration // when all that was sent would have left at the pacing rate
}

// New returns the controller for a new path.
func New() Controller { return Controller{window: initialWindow, probing: true, backedOff: -1} }

// Window returns the bytes that may be in flight.
func (c *Controller) Window() int { return c.window }

// Busy reports whether the path has lately had no capacity to spare.
func (c *Controller) Busy(now time.Duration) bool { return now < c.busyUntil }

// Filled notes that the window or the pace held something back. Only then does the window grow.
func (c *Controller) Filled(now time.Duration) {
	c.limited, c.filled, c.busyUntil = true, true, now+memory
}

// Sample takes a round-trip time, of a packet sent at sentAt.
func (c *Controller) Sample(rtt, jitter, sentAt, now time.Duration) {
	if c.samples == 0 || rtt < c.base {
		c.base = rtt
	}
	if c.nextBase = min(c.nextBase, rtt); now >= c.rebaseAt {
		if c.samples > 0 {
			c.foreign = max(c.foreign-(c.nextBase-c.base), 0)
			c.base = c.nextBase
		}
		c.nextBase, c.rebaseAt = rtt, now+baseLifetime
	}
	c.recent[c.samples%uint64(len(c.recent))] = rtt
	c.samples++
	c.jitter, c.spread = jitter, max(c.spread, jitter)
	if sentAt > c.backedOff && c.queued() {
		c.backOff(0.85, now)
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
	// Behind a queue, whoever's it is, a loss is no noise. Jitter is no queue.
	excused := min(c.foreign, 3*c.spread, maxJitter)
	if c.delay()-c.base-excused > c.base/32+2*c.jitter+time.Millisecond {
		c.backOff(0.7, now)
	}
}

// delay is the present round trip: the least of the latest samples, so that
// one late acknowledgement means nothing.
func (c *Controller) delay() time.Duration {
	if c.samples == 0 {
		return 0
	}
	return slices.Min(c.recent[:min(c.samples, uint64(len(c.recent)))])
}

func (c *Controller) queued() bool {
	return c.delay()-c.base-c.foreign > queueTarget+min(3*c.spread, maxJitter)
}

// backOff shrinks the window by enough to empty the queue, so that a
// connection that joins later can measure the same base.
func (c *Controller) backOff(atMost float64, now time.Duration) {
	delay := c.delay()
	if c.hoped == 0 || delay < c.hoped {
		c.futile, c.undo = 0, c.window
		c.foreign -= c.foreign / 8
	} else {
		c.futile++
	}
	if c.futile >= maxFutile && delay-c.base > c.foreign {
		c.foreign = delay - c.base
		c.window, c.hoped = max(c.window, c.undo/2), 0
	} else {
		factor := min(max(0.95*float64(c.base+c.foreign)/float64(delay), 0.5), atMost)
		c.window = max(int(float64(c.window)*factor), minWindow)
		c.hoped = time.Duration(float64(delay) * (1 + factor) / 2)
	}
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
	c.spread -= c.spread / 128
	if c.delay() < c.hoped || c.calm > 0 {
		c.hoped = 0
	}
	if c.limited && !c.probing && !c.queued() {
		// The step depends on time alone, not on the window, so that
		// connections which share a queue converge on equal shares.
		c.window = min(c.window+packet+packet*c.calm/2, c.window+c.window/4, MaxWindow)
		c.calm = min(c.calm+1, 128)
	}
	c.roundStart, c.acked, c.lost = now+1, 0, 0
	c.limited, c.filled = c.filled, false
}
