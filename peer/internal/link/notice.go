package link

import (
	"slices"
	"time"
)

const (
	minNoticeWait = 20 * time.Millisecond
	maxNoticeWait = 250 * time.Millisecond
)

// A notice is a small message that is sent until it is acknowledged. It needs
// no SCTP, so it can open and close a connection.
type notice struct {
	body   []byte
	sendAt time.Duration
	done   chan struct{}
}

// Announce sends a notice, and keeps body, which must leave room in a bundle for
// the clock. The channel closes once it has arrived.
func (l *Link) Announce(body []byte) <-chan struct{} {
	now := l.lock()
	n := &notice{body: body, sendAt: now, done: make(chan struct{})}
	if !l.closed {
		l.notices = append(l.notices, n)
		l.sendNotices(now)
	}
	l.unlock(now)
	return n.done
}

func (l *Link) sendNotices(now time.Duration) {
	for _, n := range l.notices {
		if now < n.sendAt {
			continue
		}
		n.sendAt = now + min(max(l.ledger.RTT.Patience(), minNoticeWait), maxNoticeWait)
		// With the clock, the other end has an offset before the first call.
		p := appendClock(l.begin(clockSize+1+len(n.body), now))
		l.finishTracked(append(append(p, recordNotice), n.body...), cargo{notice: n}, true, now)
		l.flush()
	}
}

func (l *Link) noticed(n *notice) {
	if i := slices.Index(l.notices, n); i >= 0 {
		l.notices = slices.Delete(l.notices, i, i+1)
		close(n.done)
	}
}

func (l *Link) noticeAt() (first time.Duration) {
	for _, n := range l.notices {
		if first == 0 || n.sendAt < first {
			first = n.sendAt
		}
	}
	return first
}
