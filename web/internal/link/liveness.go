package link

import "time"

const maxKeepAlive = time.Second

// liveness knows when to ask the other end for a sign of life, and when to give it up.
type liveness struct {
	timeout  time.Duration
	heardAt  time.Duration
	sentAt   time.Duration // our latest message that wants an acknowledgement
	answerBy time.Duration // when it must have acknowledged one; 0 if it owes none
	probes   int           // since its latest acknowledgement
}

func (v *liveness) keepAlive() time.Duration { return min(v.timeout/8, maxKeepAlive) }

func (v *liveness) sent(now time.Duration) {
	v.sentAt = now
	if v.answerBy == 0 {
		v.answerBy = now + v.timeout
	}
}

func (v *liveness) answered(stillInFlight bool, now time.Duration) {
	v.probes, v.answerBy = 0, 0
	if stillInFlight {
		v.answerBy = now + v.timeout
	}
}

// deadAt is when the other end counts as gone, even if it talks but acknowledges nothing.
func (v *liveness) deadAt() time.Duration { return earliest(v.heardAt+v.timeout, v.answerBy) }

// pingAt is when to ask. While an answer is awaited, only a later message can tell
// what was lost, and it must come soon enough for the end of an outage to be noticed.
func (v *liveness) pingAt(awaiting bool, probeTimeout time.Duration) time.Duration {
	if !awaiting {
		return v.sentAt + v.keepAlive()
	}
	first := probeTimeout + askInterval
	wait := min(first<<min(v.probes, 6), max(first, v.keepAlive()/4))
	return v.sentAt + min(wait, v.keepAlive())
}

// A clock estimates how far the other end's wall clock is ahead of ours.
type clock struct {
	offset  time.Duration
	bestRTT time.Duration
	known   bool // from a reading whose round trip was measured
}

// read takes a reading. The one with the quickest round trip has the least room
// for asymmetry, but it ages, so that drift is followed.
func (c *clock) read(unixMicros int64, rtt time.Duration, measured bool) {
	const aging = time.Millisecond
	if c.known && !measured {
		return
	}
	offset := time.Until(time.UnixMicro(unixMicros)) + rtt/2
	c.bestRTT += aging
	wasSet := (offset - c.offset).Abs() > rtt+c.bestRTT
	if !c.known || rtt <= c.bestRTT || wasSet {
		*c = clock{offset: offset, bestRTT: rtt, known: measured}
	}
}

// earliest returns the lowest time that is not 0, or else 0.
func earliest(times ...time.Duration) time.Duration {
	var first time.Duration
	for _, t := range times {
		if first == 0 || t != 0 && t < first {
			first = t
		}
	}
	return first
}
