package congestion

import (
	"slices"
	"time"
)

const (
	// baseLifetime is how long a route may have been slower before that counts as normal.
	baseLifetime = 30 * time.Second
	// Jitter up to minJitter comes from our own bursts, and explains no delay.
	minJitter, maxJitter = 2 * time.Millisecond, 9 * time.Millisecond
	// jitterReach is how much delay each unit of further jitter explains. Packets keep their
	// order, so in dense traffic each waits for the slowest before it, in both directions.
	jitterReach = 7
	// maxAllowance is the most delay that is put down to jitter.
	maxAllowance = jitterReach * (maxJitter - minJitter)
)

// A delay splits the round trip into the path's own time, jitter, and the wait in a queue.
type delay struct {
	// standing is the present round trip: the least of the latest samples, so
	// that one late acknowledgement means nothing.
	standing time.Duration
	latest   [4]time.Duration
	next     int // the index in latest of the oldest sample

	base     time.Duration // the round trip with empty queues
	nextBase time.Duration // the least round trip since rebaseAt was set
	rebaseAt time.Duration // 0 before the first sample

	step       time.Duration // between the last two samples
	jitter     time.Duration
	peakJitter time.Duration // dense traffic hides jitter, so its peak is remembered for a while
}

// add takes a sample. perPacket is about how long the path takes to carry one packet.
func (d *delay) add(rtt, perPacket, now time.Duration) {
	if d.rebaseAt == 0 {
		d.latest = [...]time.Duration{rtt, rtt, rtt, rtt}
		d.nextBase = rtt
	}
	newest := d.latest[(d.next+len(d.latest)-1)%len(d.latest)]
	d.addStep(rtt-newest, perPacket)
	d.latest[d.next] = rtt
	d.next = (d.next + 1) % len(d.latest)
	d.standing = slices.Min(d.latest[:])

	d.base, d.nextBase = min(d.base, rtt), min(d.nextBase, rtt)
	if now >= d.rebaseAt {
		d.base, d.nextBase, d.rebaseAt = d.nextBase, rtt, now+baseLifetime
	}
}

// addStep takes the change from one sample to the next. Jitter is what the next
// step takes back, so a queue that fills or drains adds nothing. Nor do packets
// of different sizes, which on a slow link take different times.
func (d *delay) addStep(step, perPacket time.Duration) {
	var noise time.Duration
	if reversed := min(step.Abs(), d.step.Abs(), 2*maxJitter); (step < 0) != (d.step < 0) && reversed > perPacket {
		noise = 2 * reversed // twice, as about half of the steps reverse
	}
	d.step = step
	d.jitter += (noise - d.jitter) / 16
	d.peakJitter = max(d.peakJitter, min(d.jitter, maxJitter))
}

// endRound ages the peak of jitter.
func (d *delay) endRound() { d.peakJitter -= d.peakJitter / 128 }

// empty returns the longest round trip that jitter explains.
func (d *delay) empty() time.Duration {
	return d.base + jitterReach*max(d.peakJitter-minJitter, 0)
}

// queue returns the wait in queues. It is negative if jitter explains more than all of the delay.
func (d *delay) queue() time.Duration { return d.standing - d.empty() }

// anyQueue reports whether there is a queue at all, even one as short as CoDel keeps.
func (d *delay) anyQueue() bool {
	return d.standing-d.base > min(d.base/16, 3*time.Millisecond)+2*d.jitter+time.Millisecond
}

// beyondJitter reports whether the round trip is longer than jitter is likely to make it.
func (d *delay) beyondJitter() bool {
	return d.standing-d.base > min(4*d.peakJitter, maxAllowance/2)
}
