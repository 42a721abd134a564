package link

import (
	"errors"
	"time"
)

// ErrSilent is what Events.Broken hears when the timeout has passed.
var ErrSilent = errors.New("silence")

const maxKeepAlive = time.Second

func (l *Link) keepAlive() time.Duration { return min(l.timeout/8, maxKeepAlive) }

// pingAt is when to ask for a sign of life.
func (l *Link) pingAt() time.Duration {
	if l.ledger.InFlight > 0 {
		// The latest packets or their acknowledgement may be lost, and only a later packet can tell.
		wait := l.ledger.RTT.Patience() + maxAckDelay
		return l.askedAt + min(wait<<min(l.probes, 4), max(wait, l.keepAlive()/4), l.keepAlive())
	}
	// One end's ping keeps both alive, but each needs its own now and then, to measure the round trip.
	return min(max(l.heardAt, l.askedAt)+l.keepAlive(), l.askedAt+4*l.keepAlive())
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

// arm makes sure that the timer fires by the next deadline. It never postpones
// it: most deadlines lapse, and a needless tick is cheaper than a reset per packet.
func (l *Link) arm(now time.Duration) {
	next := min(l.heardAt+l.timeout, l.pingAt())
	for _, t := range [...]time.Duration{l.ackAt, l.lossAt, l.out.flushAt, l.repeats.dueAt(), l.noticeAt(), l.paceAt(now), l.resendAt(now)} {
		if t != 0 && t < next {
			next = t
		}
	}
	if l.timerAt == 0 || next < l.timerAt {
		l.timerAt = next
		l.timer.Reset(next - now)
	}
}

func (l *Link) tick() {
	l.mu.Lock()
	now := l.now()
	if l.closed {
		l.mu.Unlock()
		return
	}
	if now >= l.heardAt+l.timeout {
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
