package link

import (
	"time"

	"github.com/farcall/farcall/internal/ack"
	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/congestion"
)

// lossyAbove is the fraction of lost packets at which a path counts as lossy.
const lossyAbove = 0.002

// When acknowledgements stop, the window stays full. For outageProbing, single
// packets may exceed it, so that the end of a short outage is noticed at once.
const (
	outageProbing  = 2 * time.Second
	minProbeGap    = 40 * time.Millisecond
	probeRateShare = 0.25 // the most of the sending rate that they take
)

// cargo is what waits for a packet's fate.
type cargo struct {
	ticket carrier.Ticket // its datagram's
	fresh  span           // chunks that it carries for the first time
	resent []Chunk
	notice *notice
}

// recovery is loss detection and congestion control, as RFC 9002 groups them. It
// follows the packets in flight, and says when another may be sent.
type recovery struct {
	ledger      ack.Ledger[cargo]
	lossAt      time.Duration // when the next packet may turn out lost
	sinceAsk    int           // bytes since we last asked for a prompt acknowledgement
	sentAt      time.Duration // of the latest packet
	silentFrom  time.Duration // since when an acknowledgement has been awaited
	inFlightFor time.Duration // the mean time until one comes, with the other end's delay
	controller  congestion.Controller
}

// newRecovery is for a link whose time starts now.
func newRecovery() recovery { return recovery{controller: congestion.New(time.Now())} }

// newPath forgets what was learnt of the path's capacity.
func (r *recovery) newPath() { r.controller.Reset() }

func (r *recovery) inFlight() int               { return r.ledger.InFlight }
func (r *recovery) rtt() time.Duration          { return r.ledger.RTT.Smoothed }
func (r *recovery) latestRTT() time.Duration    { return r.ledger.RTT.Latest }
func (r *recovery) probeTimeout() time.Duration { return r.ledger.RTT.Patience() }
func (r *recovery) lossy() bool                 { return r.ledger.Loss >= lossyAbove }

// busy reports whether the path has lately had no capacity to spare.
func (r *recovery) busy(now time.Duration) bool { return r.controller.Busy(now) }

// room is positive while at least half a packet fits the window.
func (r *recovery) room() int { return r.controller.Window() - r.ledger.InFlight - MaxPacket/2 }

func (r *recovery) windowFull() bool { return r.ledger.InFlight >= r.controller.Window() }

// rate returns the bytes a second that may be sent.
func (r *recovery) rate() float64 {
	turn := max(r.rtt(), time.Millisecond)
	if r.controller.Limited() { // otherwise acknowledgements wait longer than they would at that rate
		turn = max(turn, r.inFlightFor)
	}
	return float64(r.controller.Window()) / turn.Seconds()
}

// nextSend returns when the pace allows another packet, which is now at the soonest.
func (r *recovery) nextSend(now time.Duration) time.Duration {
	return max(r.controller.NextSend(now), now)
}

// sendAt returns when a new bundle may be sent, or 0 if that takes an acknowledgement.
func (r *recovery) sendAt(now time.Duration) time.Duration {
	if r.room() > 0 {
		return r.nextSend(now)
	}
	gap := max(time.Duration(MaxPacket/(probeRateShare*r.rate())*float64(time.Second)), minProbeGap)
	at := max(r.silentFrom+r.probeTimeout()+maxAckDelay, r.sentAt+gap, r.nextSend(now))
	if at > r.silentFrom+outageProbing {
		return 0
	}
	return at
}

// maySend reports whether the window and the pace allow a new bundle.
func (r *recovery) maySend(now time.Duration) bool { return r.sendAt(now) == now }

// paceAt returns when a new bundle will be allowed, or 0 if it is not time that holds one back.
func (r *recovery) paceAt(now time.Duration) time.Duration {
	if at := r.sendAt(now); at > now {
		return at
	}
	return 0
}

// heldBack notes that something waits for the window or the pace.
func (r *recovery) heldBack(now time.Duration) { r.controller.Filled(now) }

// wantsPromptAck reports whether the next packet, of the size, should be urgent. The
// window must not run dry while the other end waits for a packet to ride on.
func (r *recovery) wantsPromptAck(size int) bool {
	quarter := r.controller.Window() / 4
	return r.sinceAsk+size >= quarter && r.ledger.InFlight >= quarter || r.room() <= size || r.controller.WantsSample()
}

// A sentPacket is an ack-eliciting packet.
type sentPacket struct {
	number uint64
	size   int // with its IP and UDP headers
	urgent bool
	paced  bool // it carries bundles, new or resent
	cargo  cargo
}

func (r *recovery) sent(p *sentPacket, now time.Duration) {
	if r.ledger.InFlight == 0 {
		r.silentFrom = now
	}
	r.sentAt = now
	r.sinceAsk += p.size
	if p.urgent {
		r.sinceAsk = 0
	}
	r.ledger.Add(ack.Packet[cargo]{Number: p.number, SentAt: now, Size: p.size, Cargo: p.cargo})
	if p.paced {
		r.controller.Sent(p.size, r.ledger.InFlight, now)
	}
}

// acknowledged applies an acknowledgement, and tells judged of each packet whose
// fate that settles. It reports whether the acknowledgement measured the round trip.
func (r *recovery) acknowledged(a *ack.Ack, now time.Duration, judged func(c *cargo, arrived bool)) (sampled bool) {
	var sentAt time.Duration
	sampled = r.ledger.Acknowledge(a, now, func(p *ack.Packet[cargo], _ bool) {
		sentAt = p.SentAt
		r.inFlightFor += (now - p.SentAt - r.inFlightFor) / 16
		r.controller.Acked(p.Size, p.SentAt, now)
		judged(&p.Cargo, true)
	})
	if sampled {
		r.silentFrom = now
		r.controller.Sample(r.ledger.RTT.Latest, sentAt, now)
	}
	r.detectLosses(now, judged)
	return sampled
}

// detectLosses tells judged of each packet that is lost by now.
func (r *recovery) detectLosses(now time.Duration, judged func(c *cargo, arrived bool)) {
	r.lossAt = r.ledger.Expire(now, func(p *ack.Packet[cargo], _ bool) {
		r.controller.Lost(p.Size, p.SentAt, now)
		judged(&p.Cargo, false)
	})
}

// trim gives back the memory that a burst left behind.
func (r *recovery) trim() { r.ledger.Trim() }

// report fills in recovery's part of s.
func (r *recovery) report(s *carrier.Stats) {
	s.RTT, s.Jitter, s.ProbeTimeout = r.rtt(), r.ledger.RTT.Jitter, r.probeTimeout()
	s.Loss, s.PacketsLost = r.ledger.Loss, r.ledger.Lost
	s.Window, s.InFlight, s.SendRate = r.controller.Window(), r.ledger.InFlight, r.rate()
}
