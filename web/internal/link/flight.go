package link

import (
	"math/bits"
	"time"

	"github.com/farcall/farcall/internal/ack"
	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/congestion"
)

const (
	// overhead is about what the layers under a pipe add to a message.
	overhead = 96
	// An ask goes out at least this often, as a browser acknowledges only when it is asked or has
	// something to send. Four asks fit the mask, so one lost answer makes no message look lost.
	askEvery    = 8
	askInterval = 25 * time.Millisecond
	// maxUnacknowledged bounds the ledger, against an end that asks and asks but never answers.
	maxUnacknowledged = 1 << 14
)

// A controller decides how many bytes may be in flight. [congestion.Controller] documents the methods.
type controller interface {
	Window() int
	NextSend(now time.Duration) time.Duration
	WantsSample() bool
	Sent(size, inFlight int, now time.Duration)
	Filled(now time.Duration)
	Acked(size int, sentAt, now time.Duration)
	Lost(size int, sentAt, now time.Duration)
	Sample(rtt, sentAt, now time.Duration)
	Reset()
}

// A flight numbers our messages, and follows each until it is acknowledged or
// lost. What is in flight includes all that waits in the pipe, the kernel, a proxy
// or the browser, so keeping to the window keeps those queues short too.
type flight struct {
	ordered    bool // the pipe loses nothing, and keeps the order
	ledger     ack.Ledger[carrier.Ticket]
	controller controller
	last       uint64        // the number of our latest message
	highest    uint64        // that has been acknowledged
	lossAt     time.Duration // when the next message may turn out lost
	askedAt    time.Duration
	sinceAsk   struct{ messages, bytes int }
}

func newFlight(ordered bool) flight {
	if ordered {
		return flight{ordered: true, controller: newStreamWindow()}
	}
	return flight{controller: new(congestion.New(time.Now()))}
}

func (f *flight) inFlight() int               { return f.ledger.InFlight }
func (f *flight) probeTimeout() time.Duration { return f.ledger.RTT.Patience() }
func (f *flight) overflowing() bool           { return f.last-f.highest >= maxUnacknowledged }

// room is positive while at least half a bundle fits the window.
func (f *flight) room() int { return f.controller.Window() - f.inFlight() - maxBundle/2 }

func (f *flight) rate() float64 {
	return float64(f.controller.Window()) / max(f.ledger.RTT.Smoothed, time.Millisecond).Seconds()
}

// wantsAnswer reports whether a bundle of the size should ask. The window must not run dry for want of an answer.
func (f *flight) wantsAnswer(size int, now time.Duration) bool {
	size += overhead
	return f.sinceAsk.messages+1 >= askEvery || now-f.askedAt >= askInterval || f.room() <= size ||
		f.sinceAsk.bytes+size >= f.controller.Window()/4 || f.controller.WantsSample()
}

// add numbers m. One that only acknowledges takes no room, as nothing answers it.
// It is still recorded, since a later acknowledgement may measure its delay from it.
func (f *flight) add(m *message, ticket carrier.Ticket, now time.Duration) {
	f.last++
	m.number = f.last
	size := 0
	if m.ask || m.kind != kindEmpty {
		size = len(m.payload) + overhead
	}
	f.ledger.Add(ack.Packet[carrier.Ticket]{Number: m.number, SentAt: now, Size: size, Cargo: ticket})
	if m.kind != kindEmpty {
		f.controller.Sent(size, f.inFlight(), now)
	}
	f.sinceAsk.messages++
	f.sinceAsk.bytes += size
	if m.ask {
		f.askedAt, f.sinceAsk.messages, f.sinceAsk.bytes = now, 0, 0
	}
}

// acknowledged applies an acknowledgement of messages that we did send. It reports whether that measured the round trip.
func (f *flight) acknowledged(a *acknowledgement, now time.Duration, out *news) (sampled bool) {
	if a.highest == 0 {
		return false
	}
	arrived := ack.Ack{Delay: a.delay}
	for n := f.highest + 1; f.ordered && n < a.highest; n++ {
		arrived.Add(n)
	}
	arrived.Add(a.highest)
	for mask := a.mask; mask != 0; mask &= mask - 1 {
		if back := uint64(bits.TrailingZeros32(mask)) + 1; back < a.highest {
			arrived.Add(a.highest - back)
		}
	}
	f.highest = max(f.highest, a.highest)

	var sentAt time.Duration
	sampled = f.ledger.Acknowledge(&arrived, now, func(p *ack.Packet[carrier.Ticket], _ bool) {
		sentAt = p.SentAt
		if p.Size > 0 {
			f.controller.Acked(p.Size, p.SentAt, now)
		}
		out.settle(p.Cargo, true)
	})
	if sampled {
		f.controller.Sample(f.ledger.RTT.Latest, sentAt, now)
	}
	f.detectLosses(now, out)
	return sampled
}

func (f *flight) detectLosses(now time.Duration, out *news) {
	f.lossAt = f.ledger.Expire(now, func(p *ack.Packet[carrier.Ticket], _ bool) {
		if p.Size > 0 {
			f.controller.Lost(p.Size, p.SentAt, now)
		}
		out.settle(p.Cargo, false)
	})
}

// report fills in the flight's part of s.
func (f *flight) report(s *carrier.Stats) {
	s.RTT, s.Jitter, s.ProbeTimeout = f.ledger.RTT.Smoothed, f.ledger.RTT.Jitter, f.probeTimeout()
	s.Loss, s.PacketsLost = f.ledger.Loss, f.ledger.Lost
	s.Window, s.InFlight, s.SendRate = f.controller.Window(), f.inFlight(), f.rate()
}
