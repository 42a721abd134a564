package link

import (
	"bytes"
	"encoding/binary"
	"maps"
	"time"
)

// SCTP decides what to send again, and the link when. Left alone, pion/sctp
// sends a lost chunk twice (RACK, then fast retransmit), and on a timeout its
// whole window at once, into the very queue that overflowed.

// A sack is the value of an SCTP SACK chunk. It may be malformed.
type sack []byte

// covers reports whether the SACK says that a chunk has arrived.
func (s sack) covers(tsn uint32) bool {
	const gapsOffset = 12
	if len(s) < gapsOffset {
		return false
	}
	ahead := int32(tsn - binary.BigEndian.Uint32(s))
	for gaps := s[gapsOffset:]; ahead > 0 && len(gaps) >= 4; gaps = gaps[4:] {
		if ahead <= int32(binary.BigEndian.Uint16(gaps[2:])) {
			return ahead >= int32(binary.BigEndian.Uint16(gaps))
		}
	}
	return ahead <= 0
}

type resend struct {
	Chunk
	notBefore time.Duration
}

// queued marks, in place of a time, a chunk that waits to be sent again.
const queued = -1

type resends struct {
	first, later []resend                 // chunks never resent; and those that were, a moment ago
	sentAt       map[uint32]time.Duration // by TSN
	latest       sack
}

// Resend takes chunks that SCTP wants sent again.
func (l *Link) Resend(chunks []Chunk) {
	now := l.lock()
	r := &l.resends
	if r.sentAt == nil {
		r.sentAt = map[uint32]time.Duration{}
	}
	for _, c := range chunks {
		sentAt := r.sentAt[c.TSN]
		if sentAt == queued || r.latest.covers(c.TSN) {
			continue
		}
		r.sentAt[c.TSN] = queued
		if l.sackedBy == 0 {
			l.overdue, l.sackedBy = c.TSN, now+2*l.timeout
		}
		c.Data = bytes.Clone(c.Data)
		if answerBy := sentAt + l.ledger.RTT.Patience(); sentAt != 0 && answerBy > now {
			r.later = append(r.later, resend{c, answerBy})
		} else {
			r.first = append(r.first, resend{c, now})
		}
	}
	if !l.closed {
		l.sendResends(now)
		l.flush()
	}
	l.unlock(now)
}

func (r *resends) acknowledged(s sack) {
	r.latest = append(r.latest[:0], s...)
	if r.sentAt == nil {
		return
	}
	cumulative := s[:min(len(s), 12)]
	maps.DeleteFunc(r.sentAt, func(tsn uint32, _ time.Duration) bool { return cumulative.covers(tsn) })
	if len(r.sentAt) == 0 {
		*r = resends{latest: r.latest}
	}
}

// next returns the queue whose front is due first, or nil.
func (r *resends) next() *[]resend {
	for _, q := range [...]*[]resend{&r.first, &r.later} {
		for len(*q) > 0 && r.latest.covers((*q)[0].TSN) {
			r.pop(q, 0)
		}
	}
	switch {
	case len(r.later) > 0 && (len(r.first) == 0 || r.later[0].notBefore < r.first[0].notBefore):
		return &r.later
	case len(r.first) > 0:
		return &r.first
	}
	return nil
}

func (r *resends) pop(q *[]resend, sentAt time.Duration) Chunk {
	c := (*q)[0].Chunk
	(*q)[0], *q = resend{}, (*q)[1:]
	r.sentAt[c.TSN] = sentAt
	return c
}

// resendAt returns when the next chunk may go, or 0 if none waits.
func (l *Link) resendAt(now time.Duration) time.Duration {
	if l.resends.sentAt == nil {
		return 0
	}
	if q := l.resends.next(); q != nil {
		return max((*q)[0].notBefore, l.window.NextSend(now))
	}
	return 0
}

func (l *Link) sendResends(now time.Duration) {
	r := &l.resends
	for at := l.resendAt(now); at != 0 && at <= now; at = l.resendAt(now) {
		chunks, size := l.resending[:0], 0
		for q := r.next(); q != nil && (*q)[0].notBefore <= now; q = r.next() {
			more := chunkOverhead + len((*q)[0].Data)
			if size+more > chunkOverhead+MaxBundle {
				break
			}
			chunks, size = append(chunks, r.pop(q, now)), size+more
		}
		l.stats.Resends++
		l.window.Sent(size+packetOverhead, now)
		l.sendChunks(chunks, true, now)
		clear(chunks)
		l.resending = chunks
	}
}
