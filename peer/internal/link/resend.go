package link

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"
)

// SCTP says which chunks seem lost, and the link then sees each one across.
// Left alone, pion/sctp sends a lost chunk twice (RACK, then fast retransmit),
// notices that a resend was lost only by a timeout, and on each timeout sends
// its whole window at once, into the very queue that overflowed.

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

// A span holds the TSNs from first up to end, which is not one of them.
type span struct{ first, end uint32 }

func (s span) has(tsn uint32) bool { return tsn-s.first < s.end-s.first }

type resends struct {
	underWay span            // sent since the last new chunk whose packet has a verdict
	queue    []Chunk         // waiting for the window and the pace, oldest TSN first
	taken    map[uint32]bool // the TSNs of those, and of those in a packet that has no verdict yet
	latest   sack
	after    uint64 // one more than the number of the packet that brought latest
}

// Resend takes chunks that SCTP wants sent again. Each is sent until a packet
// that carries it, or the chunk itself, is acknowledged.
func (l *Link) Resend(chunks []Chunk) {
	now := l.lock()
	r := &l.resends
	for _, c := range chunks {
		if r.taken[c.TSN] || r.latest.covers(c.TSN) {
			continue
		}
		if r.taken == nil {
			r.taken = map[uint32]bool{}
		}
		r.taken[c.TSN] = true
		r.enqueue(Chunk{c.TSN, bytes.Clone(c.Data)})
	}
	if !l.closed {
		l.sendResends(now)
	}
	l.unlock(now)
}

// sent notes chunks that go for the first time, and returns their TSNs.
func (r *resends) sent(chunks []Chunk) span {
	fresh := span{chunks[0].TSN, chunks[len(chunks)-1].TSN + 1}
	if r.underWay.first == r.underWay.end {
		r.underWay.first = fresh.first
	}
	r.underWay.end = fresh.end
	return fresh
}

// judged takes a packet's verdict.
func (r *resends) judged(c *cargo, arrived bool) {
	if c.fresh != (span{}) && r.underWay.has(c.fresh.first) {
		r.underWay.first = c.fresh.end
	}
	for _, chunk := range c.resent {
		if arrived {
			r.release(chunk)
		} else {
			r.enqueue(chunk)
		}
	}
}

func (r *resends) enqueue(c Chunk) {
	i, _ := slices.BinarySearchFunc(r.queue, c, func(a, b Chunk) int { return int(int32(a.TSN - b.TSN)) })
	r.queue = slices.Insert(r.queue, i, c)
}

// release leaves a chunk to SCTP again, which asks for it if its SACK is lost.
func (r *resends) release(c Chunk) {
	if delete(r.taken, c.TSN); len(r.taken) == 0 {
		r.queue, r.taken = nil, nil
	}
}

// acknowledged takes the SACK that a packet brought, unless a later one overtook it.
func (r *resends) acknowledged(s sack, number uint64) {
	if number >= r.after {
		r.latest, r.after = append(r.latest[:0], s...), number+1
	}
}

// waiting drops what has arrived from the front of the queue, and reports whether anything is left.
func (r *resends) waiting() bool {
	for len(r.queue) > 0 && r.latest.covers(r.queue[0].TSN) {
		r.release(r.pop())
	}
	return len(r.queue) > 0
}

func (r *resends) pop() Chunk {
	c := r.queue[0]
	r.queue[0], r.queue = Chunk{}, r.queue[1:]
	return c
}

// resendAt returns when the next chunk may go, or 0 if none waits for a time.
// One packet of resends may always be out. More need room in the window, and
// more reason than SCTP's timeout, which any stall sets off.
func (l *Link) resendAt(now time.Duration) time.Duration {
	r := &l.resends
	if !r.waiting() {
		return 0
	}
	if len(r.taken) > len(r.queue) && (l.ledger.InFlight >= l.window.Window() || r.underWay.has(r.queue[0].TSN)) {
		return 0
	}
	return max(l.window.NextSend(now), now)
}

func (l *Link) sendResends(now time.Duration) {
	r := &l.resends
	if !r.waiting() {
		return
	}
	for l.resendAt(now) == now {
		var chunks []Chunk
		size := 0
		for r.waiting() && size+len(r.queue[0].Data) <= MaxBundle {
			size += chunkOverhead + len(r.queue[0].Data)
			chunks = append(chunks, r.pop())
		}
		if l.sackedBy == 0 {
			l.overdue, l.sackedBy = chunks[0].TSN, now+2*l.timeout
		}
		l.stats.Resends++
		l.window.Sent(size+packetOverhead, now)
		l.sendChunks(chunks, cargo{resent: chunks}, now)
	}
	l.flush()
	if r.waiting() && !r.underWay.has(r.queue[0].TSN) {
		l.window.Filled(now)
	}
}
