package link

import (
	"errors"
	"net/netip"
	"time"

	"github.com/farcall/farcall/peer/internal/ack"
	"github.com/farcall/farcall/peer/internal/seal"
)

const (
	// maxAckDelay outlasts a 30 Hz tick, so that a game's acknowledgements ride on its own packets.
	maxAckDelay = 50 * time.Millisecond
	// SCTP's timers run on its acknowledgements, so those wait only briefly.
	minSackDelay = time.Millisecond
	maxSackDelay = 5 * time.Millisecond
	// maxUnacked keeps an acknowledgement's ranges from overflowing on a lossy path.
	maxUnacked = 32
)

var errMalformed = errors.New("malformed packet")

// Receive takes a packet from the socket, and overwrites it. One that does not
// authenticate is ignored.
func (l *Link) Receive(packet []byte, from netip.AddrPort) {
	header, payload, ok := l.opener.Open(packet)
	if !ok {
		return
	}
	in := &l.in
	if !in.parse(payload) {
		l.events.Broken(errMalformed)
		return
	}
	carries := len(in.chunks) > 0 || len(in.datagram) > 0
	if (carries || len(in.sack) > 0) && !l.events.Accepting() {
		return
	}

	now := l.lock()
	if l.closed {
		l.mu.Unlock()
		return
	}
	l.heardAt = now
	l.stats.PacketsReceived++
	l.stats.BytesReceived += uint64(len(packet))
	newest := l.received.Add(header.Number)
	sampled := in.has(recordAck) && l.acknowledged(&in.ack, now)
	if in.has(recordClock) {
		l.clock.sample(in.clock, l.ledger.RTT.Latest, sampled)
	}
	if len(in.sack) > 0 {
		l.repeats.acknowledged(in.sack)
		l.resends.acknowledged(in.sack, header.Number)
		if sack(in.sack).covers(l.overdue) {
			l.sackedBy = 0
		}
	}
	l.sendResends(now) // before the writer can take the pace for new chunks
	moved := l.followPath(in, from, len(packet), newest)
	if carries || header.Urgent {
		l.owe(header, len(in.chunks) > 0, now)
	}
	l.unlock(now)

	if moved.IsValid() {
		l.events.Moved(moved)
	}
	if carries || len(in.sack) > 0 {
		l.events.Payload(in.sack, in.chunks, in.datagram)
	}
	if len(in.notice) > 0 {
		l.events.Notice(in.notice)
	}
}

// owe schedules the acknowledgement of a packet.
func (l *Link) owe(h seal.Header, reliable bool, now time.Duration) {
	if h.Number >= l.latest {
		l.latest, l.latestAt = h.Number+1, now
	}
	l.unacked++
	urgent := h.Urgent || l.unacked >= maxUnacked
	switch {
	case reliable:
		// SCTP is about to acknowledge too, and one packet serves for both.
		l.sackUrgent = l.sackUrgent || urgent
		l.ackBy(now + l.sackDelay())
	case urgent:
		l.sendAcks(now)
	default:
		l.ackBy(now + maxAckDelay)
	}
}

func (l *Link) ackBy(t time.Duration) {
	if l.ackAt == 0 || t < l.ackAt {
		l.ackAt = t
	}
}

func (l *Link) sackDelay() time.Duration {
	return min(max(l.ledger.RTT.Smoothed/4, minSackDelay), maxSackDelay)
}

// acknowledged applies an acknowledgement, and reports whether it measured the round trip.
func (l *Link) acknowledged(a *ack.Ack, now time.Duration) bool {
	var sentAt time.Duration
	sampled := l.ledger.Acknowledge(a, now, func(p *ack.Packet[cargo], _ bool) {
		sentAt = p.SentAt
		l.window.Acked(p.Size, p.SentAt, now)
		l.judge(p.Cargo.receipts, true)
		l.resends.judged(&p.Cargo, true)
		if p.Cargo.notice != nil {
			l.noticed(p.Cargo.notice)
		}
	})
	if sampled {
		l.probes, l.ackedBy = 0, 0
		l.window.Sample(l.ledger.RTT.Latest, l.ledger.RTT.Noise, sentAt, now)
	}
	l.expire(now)
	if l.ackedBy == 0 && l.ledger.InFlight > 0 {
		l.ackedBy = now + l.timeout
	}
	return sampled
}

func (l *Link) expire(now time.Duration) {
	l.lossAt = l.ledger.Expire(now, func(p *ack.Packet[cargo], _ bool) {
		l.window.Lost(p.Size, p.SentAt, now)
		l.judge(p.Cargo.receipts, false)
		l.resends.judged(&p.Cargo, false)
	})
}
