package link

import (
	"time"

	"github.com/farcall/farcall/internal/ack"
	"github.com/farcall/farcall/internal/wire"
	"github.com/farcall/farcall/peer/internal/seal"
)

const (
	// maxAckDelay outlasts a 30 Hz tick, so that a game's acknowledgements ride on its own packets.
	maxAckDelay = 50 * time.Millisecond
	// SCTP's timers run on its acknowledgements, so those wait only briefly.
	minSackDelay = time.Millisecond
	maxSackDelay = 5 * time.Millisecond
	// relaxedSackDelay is for a chunk whose sender expects no loss. It outlasts a 60 Hz tick.
	relaxedSackDelay = 25 * time.Millisecond
	// maxUnacked keeps an acknowledgement's ranges from overflowing on a lossy path.
	maxUnacked = 32
)

// acks holds what we owe the other end: our own acknowledgement of its packets,
// and SCTP's of its chunks. Both wait a little for a packet to ride on.
type acks struct {
	dueAt    time.Duration // when they stop waiting
	unacked  int           // ack-eliciting packets since our last acknowledgement
	latest   uint64        // the highest of those, plus one
	latestAt time.Duration // when it came

	sack       []byte
	sackBy     time.Duration // when the chunks that have come want theirs
	sackSentAt time.Duration

	received ack.Ranges
}

// owe takes an ack-eliciting packet, and the round trip.
func (a *acks) owe(h seal.Header, hasChunks bool, rtt, now time.Duration) {
	if h.Number >= a.latest {
		a.latest, a.latestAt = h.Number+1, now
	}
	a.unacked++
	urgent := h.Urgency == seal.Urgent || a.unacked >= maxUnacked
	switch {
	case hasChunks:
		// SCTP is about to acknowledge too. One packet serves for both, so even an urgent one waits for it.
		wait := sackDelay(rtt)
		if h.Urgency == seal.Relaxed && !urgent {
			wait = relaxedSackDelay
		}
		a.dueAt = earliest(a.dueAt, now+wait)
		if urgent {
			wait = 0
		}
		a.sackBy = earliest(a.sackBy, now+wait)
	case urgent:
		a.dueAt = now
		a.sackBy = min(a.sackBy, now)
	default:
		a.dueAt = earliest(a.dueAt, now+maxAckDelay)
	}
}

// oweSack takes SCTP's acknowledgement, which replaces one that is still waiting.
func (a *acks) oweSack(sack []byte, urgent bool, rtt, now time.Duration) {
	a.sack = append(a.sack[:0], sack...)
	switch {
	case urgent:
		a.dueAt = now
	case a.sackBy != 0:
		a.dueAt = earliest(a.dueAt, a.sackBy)
	default:
		a.dueAt = earliest(a.dueAt, now+sackDelay(rtt))
	}
}

func sackDelay(rtt time.Duration) time.Duration { return min(max(rtt/4, minSackDelay), maxSackDelay) }

func (a *acks) due(now time.Duration) bool { return a.dueAt != 0 && now >= a.dueAt }

// appendAck adds our acknowledgement, if one is owed and the packet stays within limit.
func (a *acks) appendAck(p []byte, limit int, now time.Duration) (_ []byte, added bool) {
	if a.unacked == 0 {
		return p, false
	}
	with := a.received.Append(append(p, recordAck), now-a.latestAt)
	if len(with) > limit {
		return p, false
	}
	a.received.Reported()
	a.unacked = 0
	a.settle()
	return with, true
}

// appendSack is like appendAck. A SACK is dear to process, so in a stream only
// some of the packets that have other cargo carry one.
func (a *acks) appendSack(p []byte, limit int, riding bool, now time.Duration) []byte {
	if len(a.sack) == 0 || len(p)+3+len(a.sack) > limit || riding && now-a.sackSentAt < minSackDelay/2 {
		return p
	}
	p = wire.AppendPrefixed(append(p, recordSack), a.sack)
	a.sack, a.sackBy, a.sackSentAt = a.sack[:0], 0, now
	a.settle()
	return p
}

func (a *acks) settle() {
	if a.unacked == 0 && len(a.sack) == 0 {
		a.dueAt = 0
	}
}
