package link

import (
	"errors"
	"time"
)

// ErrSilent is what Events.Broken hears when the timeout has passed.
var ErrSilent = errors.New("silence")

const (
	maxKeepAlive  = time.Second
	postponeAfter = 10 * time.Millisecond
)

func (l *Link) keepAlive() time.Duration { return min(l.timeout/8, maxKeepAlive) }

// pingAt is when to ask for a sign of life.
func (l *Link) pingAt() time.Duration {
	if l.ledger.InFlight > 0 {
		// The latest packets or their acknowledgement may be lost, and only a later packet can tell.
		patience := l.ledger.RTT.Patience()
		wait := patience + maxAckDelay
		if len(l.resends.taken) > 0 { // those are urgent, and their channels wait for them
			wait = patience + maxSackDelay
		}
		if l.probes > 0 { // however short the timeout, many must fit in it
			wait = min(wait<<min(l.probes, 6), max(patience+maxSackDelay, l.keepAlive()/4))
		}
		return l.askedAt + min(wait, l.keepAlive())
	}
	// One end's ping keeps both alive, but each needs its own now and then, to measure the round trip.
	return min(max(l.heardAt, l.askedAt)+l.keepAlive(), l.askedAt+4*l.keepAlive())
}

// deadAt is when the other end counts as gone. One that talks but acknowledges
// nothing would have us hold and resend for ever.
func (l *Link) deadAt() time.Duration {
	return earliest(l.heardAt+l.timeout, l.ackedBy, l.sackedBy)
}

// earliest returns the first of the times that are set.
func earliest(first time.Duration, more ...time.Duration) time.Duration {
	for _, t := range more {
		if t != 0 && t < first {
			first = t
		}
	}
	return first
}

// paceAt is when the pace will let a waiting writer go on, or 0.
func (l *Link) paceAt(now time.Duration) time.Duration {
	if l.wantsRoom && l.room() > 0 {
		if t := l.window.NextSend(now); t > now {
			return t
		}
	}
	return 0
}

// arm makes sure that the timer fires by the next deadline. Most deadlines
// lapse. For a stream, a needless tick is cheaper than a reset per packet; for a
// game's few packets a second, it is the other way round.
func (l *Link) arm(now time.Duration) {
	next := earliest(l.deadAt(), l.pingAt(), l.ackAt, l.lossAt, l.out.flushAt,
		l.repeats.dueAt(), l.noticeAt(), l.paceAt(now), l.resendAt(now))
	if l.timerAt == 0 || next < l.timerAt || next > l.timerAt+postponeAfter && l.timerAt > now+maxSackDelay {
		l.timerAt = next
		l.timer.Reset(next - now)
	}
}

func (l *Link) tick() {
	now := l.lock()
	if l.closed {
		l.mu.Unlock()
		return
	}
	if now >= l.deadAt() {
		l.mu.Unlock()
		l.events.Broken(ErrSilent)
		return
	}
	l.timerAt = 0
	l.expire(now)
	l.sendNotices(now)
	l.sendResends(now)
	l.sendRepeats(now)
	if now >= l.pingAt() {
		if l.ledger.InFlight > 0 {
			l.probes++
		}
		l.ledger.Trim()
		l.ping(now)
	}
	if l.ackAt != 0 && now >= l.ackAt {
		l.sendAcks(now)
	}
	l.flush()
	l.unlock(now)
}
