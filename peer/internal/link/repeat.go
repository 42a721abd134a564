package link

import (
	"bytes"
	"slices"
	"time"
)

// Waiting for a loss to be noticed costs at least a round trip. So while the
// path loses packets and has capacity to spare, each chunk is sent again
// unasked: once at once, against a lone loss, and once later, against a burst.
const (
	lossyAbove   = 0.002
	repeatRate   = 24 << 10 // bytes a second, headers included
	repeatBurst  = 8 << 10
	repeatHeader = packetOverhead + chunkOverhead
)

// repeatTimes gives, from the first transmission, when each repeat may ride on
// another packet and when it takes one of its own.
var repeatTimes = [...]struct{ earliest, due time.Duration }{
	{2 * time.Millisecond, 5 * time.Millisecond},
	{32 * time.Millisecond, 40 * time.Millisecond},
}

type repeat struct {
	Chunk
	sentAt time.Duration
	round  int
}

type repeats struct {
	enabled  bool
	pending  []repeat
	budget   int
	refilled time.Duration
}

func (l *Link) planRepeats(chunks []Chunk, now time.Duration) {
	r := &l.repeats
	if !r.enabled || l.ledger.Loss < lossyAbove || l.window.Busy(now) || l.promised > MaxBundle {
		return
	}
	r.budget = min(r.budget+int(min(now-r.refilled, time.Second)*repeatRate/time.Second), repeatBurst)
	r.refilled = now
	for _, c := range chunks {
		if cost := len(repeatTimes) * (repeatHeader + len(c.Data)); cost <= r.budget {
			r.budget -= cost
			r.pending = append(r.pending, repeat{Chunk: Chunk{c.TSN, bytes.Clone(c.Data)}, sentAt: now})
		}
	}
}

// acknowledged cancels the repeats of what a SACK says has arrived.
func (r *repeats) acknowledged(s sack) {
	r.pending = slices.DeleteFunc(r.pending, func(p repeat) bool { return s.covers(p.TSN) })
}

func (r *repeats) dueAt() (first time.Duration) {
	for _, p := range r.pending {
		if t := p.sentAt + repeatTimes[p.round].due; first == 0 || t < first {
			first = t
		}
	}
	return first
}

// appendRepeats adds the repeats that may go now, up to a packet length of limit.
func (l *Link) appendRepeats(packet []byte, limit int, now time.Duration) []byte {
	r := &l.repeats
	if len(r.pending) == 0 {
		return packet
	}
	for i := range r.pending {
		p := &r.pending[i]
		if now >= p.sentAt+repeatTimes[p.round].earliest && len(packet)+chunkOverhead+len(p.Data) <= limit {
			packet = appendChunk(packet, p.Chunk)
			p.round++
			l.stats.Repeats++
		}
	}
	r.pending = slices.DeleteFunc(r.pending, func(p repeat) bool { return p.round == len(repeatTimes) })
	return packet
}

func (l *Link) sendRepeats(now time.Duration) {
	for due := l.repeats.dueAt(); due != 0 && now >= due; due = l.repeats.dueAt() {
		l.finishTracked(l.appendRepeats(l.begin(0, now), maxPlain, now), cargo{}, false, now)
	}
}
