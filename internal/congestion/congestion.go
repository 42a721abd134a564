// Package congestion decides how many bytes a connection may have in flight,
// in both lanes together, and how closely its packets may follow each other.
//
// Like Copa, it has two modes. By default it shrinks the window when the round
// trip shows a queue, because a queue is what delays a game. Each such cut is
// also a probe: if the queue does not follow, it is somebody else's. The cut
// is then undone, and for some round trips the controller competes as TCP does,
// heeding only loss. docs/delivery.md gives the reasons and the sources.
//
// It is plain logic that is handed the time, for one goroutine at a time.
package congestion

import "time"

const (
	// The wait in a queue that a sender tolerates, beyond jitter, is minTarget
	// and the time of targetPackets at its own rate, up to maxTarget.
	minTarget, maxTarget = 12 * time.Millisecond, 32 * time.Millisecond
	targetPackets        = 8
	// modestTarget is for a sender that does not fill its window. A pause shows little on a shorter queue.
	modestTarget = 40 * time.Millisecond
	// ownQueue is how many bytes a sender may always have queued, however slow the link.
	ownQueue = 2 * packet
	// maxQueue is a wait at which the window stops growing, whoever causes it.
	maxQueue = time.Second
	// heavyLoss is a rate of loss that congestion alone seldom causes.
	heavyLoss = 0.02
	// Above a sustained harmfulLoss, a sender that does not fill its window is treated like any other.
	harmfulLoss = 0.1
	// memory is how long a connection counts as busy after it cut or filled its window.
	memory = time.Second
)

// What a cut leaves of the window.
const (
	deepestCut = 0.5
	lossCut    = 0.7 // CUBIC's
	mildestCut = 0.85
)

// A round lasts until a packet that was sent in it is acknowledged.
type round struct {
	start       time.Duration
	acked, lost int           // bytes
	peakFlight  int           // bytes
	full        bool          // most of the window was in flight
	queued      bool          // there was a queue, however short
	peakRTT     time.Duration // the longest standing round trip
}

// A Controller governs one direction of one path.
type Controller struct {
	window        window
	delay         delay
	probe         probe
	rivalry       rivalry
	round, last   round
	loss          float64 // the fraction lost, of about the last 128 packets
	sustainedLoss float64 // and of about the last 512

	// modestWindow is the window before a pause led to a cut, until the next verdict confirms or refutes that.
	modestWindow int

	busyUntil time.Duration
	paceAt    time.Duration // when all that was sent would have left at the pacing rate
}

// New returns the controller for a new path. The times that it is handed count from start.
func New(start time.Time) Controller {
	epoch := time.Duration(uint64(start.UnixNano()) % uint64(maxPeriod))
	return Controller{window: newWindow(), rivalry: rivalry{epoch: epoch}}
}

// Reset forgets all that was learnt of the path.
func (c *Controller) Reset() {
	*c = Controller{window: newWindow(), rivalry: rivalry{epoch: c.rivalry.epoch}}
}

// Window returns the bytes that may be in flight.
func (c *Controller) Window() int { return c.window.size }

// Busy reports whether the path has lately had no capacity to spare.
func (c *Controller) Busy(now time.Duration) bool { return now < c.busyUntil }

// Limited reports whether the window was in full use in the last round trip.
func (c *Controller) Limited() bool { return c.window.limited > 0 }

// WantsSample reports whether the next packet should be acknowledged at once.
func (c *Controller) WantsSample() bool { return c.probe.active && !c.probe.resumed }

// Filled notes that the window or the pace held something back.
func (c *Controller) Filled(now time.Duration) {
	// A busy connection is paced closely, which holds back every burst. Only a well used window prolongs that.
	if now >= c.probe.resumeAt && (!c.Busy(now) || c.window.limited > 0) {
		c.busyUntil = now + memory
	}
}

// Acked takes an acknowledged packet.
func (c *Controller) Acked(size int, sentAt, now time.Duration) {
	c.round.acked += size
	c.countLoss(0)
	if c.probe.active {
		c.probe.acked(size, sentAt)
	}
	if c.window.slowStart && (c.round.full || c.last.full) {
		c.window.resize(c.window.size + size)
	}
	if sentAt >= c.round.start {
		c.endRound(now)
	}
}

// Sample takes the round trip of a packet sent at sentAt, after Acked has taken
// all that its acknowledgement covers.
func (c *Controller) Sample(rtt, sentAt, now time.Duration) {
	c.delay.add(rtt, c.perDelivery(), now)
	c.round.peakRTT = max(c.round.peakRTT, c.delay.standing)
	if sentAt > c.window.cutAt || c.probe.active {
		// Under heavy loss, a delay that jitter could explain is not enough to blame congestion.
		queued := c.delay.anyQueue() && (c.loss < heavyLoss || c.delay.beyondJitter())
		c.round.queued = c.round.queued || queued
	}
	switch {
	case c.probe.active:
		c.conclude(c.probe.sample(rtt, sentAt, &c.delay), now)
	case sentAt > c.window.cutAt && c.overTarget(now):
		c.beginProbe(now)
	}
}

// Lost takes a lost packet. Behind a queue, a loss means congestion. With none
// it is most likely radio noise, which is left for the end of the round.
func (c *Controller) Lost(size int, sentAt, now time.Duration) {
	c.countLoss(1)
	w := &c.window
	if c.probe.active {
		w = &c.probe.undo // the present window has been cut already
	}
	if sentAt <= w.cutAt {
		return
	}
	c.round.lost += size
	if c.appLimited() && c.rivalry.recent() && c.delay.queue() > minFall && c.sustainedLoss < harmfulLoss {
		// A rival has filled the queue. Packets that are spread out find room more often than a burst.
		c.busyUntil = now + memory
		return
	}
	if c.round.queued || c.last.queued {
		// A very short queue is empty after a smaller cut than CUBIC's.
		drain := 0.9 * float64(c.delay.empty()) / float64(max(c.round.peakRTT, c.last.peakRTT))
		w.cut(w.size, min(max(drain, lossCut), mildestCut), now)
		c.last.queued = false
		c.window.resize(min(c.window.size, w.size))
		c.restartRound(now)
	}
}

// countLoss takes 1 for a packet that was lost, and 0 for one that arrived.
func (c *Controller) countLoss(lost float64) {
	c.loss += (lost - c.loss) / 128
	c.sustainedLoss += (lost - c.sustainedLoss) / 512
}

// overTarget reports whether there is a queue that this sender should shorten.
func (c *Controller) overTarget(now time.Duration) bool {
	// As in Copa, a slower sender tolerates more, so the fastest of several is the first to give way.
	target := min(minTarget+targetPackets*c.perPacket(), maxTarget)
	if c.appLimited() {
		target = modestTarget
	}
	if c.delay.queue() <= target || c.rivalry.competing(now) {
		return false
	}
	// By Little's law, the part of the round trip spent in the queue is the part of our bytes that is there.
	used := min(max(c.round.acked, c.last.acked), c.window.size)
	return int64(used)*int64(c.delay.standing-c.delay.base) > ownQueue*int64(c.delay.standing)
}

// perPacket returns the time from one packet to the next, at a window per round trip.
func (c *Controller) perPacket() time.Duration {
	return c.delay.standing * packet / time.Duration(c.window.size)
}

// perDelivery is like perPacket, but leaves out the packets of a full window that were lost.
func (c *Controller) perDelivery() time.Duration {
	if !c.last.full || c.last.lost == 0 {
		return c.perPacket()
	}
	return c.delay.standing * packet / time.Duration(max(c.last.acked, packet))
}

// appLimited reports whether the application sends less than it may.
func (c *Controller) appLimited() bool { return c.window.limited == 0 && !c.round.full }

// beginProbe makes the pause that shows whose the queue is. A sender that uses
// its window is cut at once. One that does not only pauses, until the verdict.
func (c *Controller) beginProbe(now time.Duration) {
	c.probe = probe{active: true, at: now, undo: c.window, first: c.delay.standing, before: c.delay.standing, beforeAt: now}
	if c.appLimited() {
		c.probe.resumeAt = now + probePause
		c.busyUntil = max(c.busyUntil, c.probe.resumeAt+probePause) // what has waited must not leave in a burst
		return
	}
	c.cutForDelay(max(c.round.peakFlight, c.last.peakFlight), now)
}

// cutForDelay shrinks the window by enough to empty a queue that so many bytes in flight have made.
func (c *Controller) cutForDelay(flight int, now time.Duration) {
	drain := float64(c.delay.base-c.perPacket()/4) / float64(c.probe.first)
	if c.rivalry.recent() { // the cut is likely to be undone, and what it holds back is lost time
		drain = max(drain, lossCut)
	}
	c.window.cut(min(c.window.size, flight), min(max(drain, deepestCut), mildestCut), now)
	c.restartRound(now)
}

// conclude acts on what a probe has found.
func (c *Controller) conclude(v verdict, now time.Duration) {
	if v == pending {
		return
	}
	c.probe.active = false
	switch {
	case v == unknown:
		c.window = c.probe.undo
	case v == foreign:
		c.window = c.probe.undo
		if c.modestWindow > c.window.size {
			c.window.size, c.window.limited = c.modestWindow, 0
		}
		c.modestWindow = 0
		// A window that doubles each round, or has nearly its share, must not go unchecked for long.
		c.prolongRivalry(c.window.slowStart || c.probe.share > nearShare, now)
	case c.probe.onlyPaused() && c.rivalry.recent() && !c.rivalry.doubted:
		c.rivalry.doubt(now) // a rival that backs off looks the same for a moment
	default:
		c.giveWay(v, now)
	}
}

// giveWay follows a verdict that all of the queue is ours, or too much of it.
func (c *Controller) giveWay(v verdict, now time.Duration) {
	former := c.probe.undo.size
	c.modestWindow = 0
	if c.probe.onlyPaused() {
		c.modestWindow = former
		former = min(former, c.probe.flight)
		c.cutForDelay(former, now)
	}
	c.window.limited = bulkRounds
	c.rivalry.forget()
	if v == shared {
		c.window.resize(max(c.window.size, int(lossCut*float64(former))))
		c.prolongRivalry(true, now)
	}
}

func (c *Controller) prolongRivalry(brief bool, now time.Duration) {
	roundTrip := c.delay.standing
	if c.appLimited() {
		roundTrip *= 4 // a sender that asks for little is disturbed less often
	}
	c.rivalry.prolong(brief, roundTrip, now)
}

// restartRound follows a cut. What was sent before says nothing of the new window.
func (c *Controller) restartRound(now time.Duration) {
	c.last.acked = max(c.last.acked, c.round.acked)
	c.round = round{start: now + 1}
	c.busyUntil = now + memory
}

func (c *Controller) endRound(now time.Duration) {
	c.last, c.round = c.round, round{start: now + 1}
	c.delay.endRound()
	if c.probe.active {
		return
	}
	c.window.account(&c.last, now)
	c.rivalry.endRound(c.delay.queue(), c.window.limited > 0)
	if c.overTarget(now) || c.delay.queue() > maxQueue || c.window.slowStart && c.last.full {
		return // in slow start, each acknowledgement has added to the window already
	}
	if c.sustainedLoss < harmfulLoss {
		c.window.keepHeadroom(&c.last)
	}
	c.window.grow(&c.last, c.rivalry.losing(now), now)
}
