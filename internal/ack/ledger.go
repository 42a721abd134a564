package ack

import (
	"time"

	"github.com/farcall/farcall/internal/warm"
)

// lossMemory is roughly the number of packets over which the loss rate is averaged.
const lossMemory = 256

// A Packet was sent and wants an acknowledgement.
type Packet[T any] struct {
	Number uint64
	SentAt time.Duration
	Size   int
	Cargo  T // whatever the sender wants to be reminded of

	settled bool
}

// A Ledger tracks packets until each is acknowledged or lost.
type Ledger[T any] struct {
	RTT      RTT
	InFlight int     // bytes
	Loss     float64 // the recent fraction of packets that were lost
	Lost     uint64  // packets

	packets []Packet[T] // from first on, oldest first
	first   int
	passed  uint64 // one more than the highest number acknowledged
	settled int    // counts up to lossMemory
}

// Add records a packet. Numbers must rise.
func (l *Ledger[T]) Add(p Packet[T]) {
	if len(l.packets) == cap(l.packets) && l.first > len(l.packets)/2 {
		n := copy(l.packets, l.packets[l.first:])
		clear(l.packets[n:])
		l.packets, l.first = l.packets[:n], 0
	}
	l.packets = append(l.packets, p)
	l.InFlight += p.Size
}

// Acknowledge reports to settle each packet that a newly covers, and returns
// whether that gave a round-trip sample.
func (l *Ledger[T]) Acknowledge(a *Ack, now time.Duration, settle func(p *Packet[T], arrived bool)) (sampled bool) {
	var sentAt time.Duration
	for i := l.first; i < len(l.packets) && l.packets[i].Number <= a.spans[0].high; i++ {
		p := &l.packets[i]
		if p.settled || !a.contains(p.Number) {
			continue
		}
		if p.Number >= l.passed {
			l.passed, sentAt, sampled = p.Number+1, p.SentAt, true
		}
		l.settle(p, true, settle)
	}
	if sampled {
		l.RTT.add(max(now-sentAt-a.Delay, 0))
	}
	return sampled
}

// Expire reports to settle each packet that is lost by now. It returns when the
// next one may be, or 0.
func (l *Ledger[T]) Expire(now time.Duration, settle func(p *Packet[T], arrived bool)) (next time.Duration) {
	for ; l.first < len(l.packets); l.first++ {
		p := &l.packets[l.first]
		if p.settled {
			continue
		}
		if p.Number >= l.passed {
			return 0
		}
		if due := p.SentAt + l.RTT.lossDelay(); due > now {
			return due
		}
		l.settle(p, false, settle)
	}
	l.packets, l.first = l.packets[:0], 0
	return 0
}

// Trim gives back the memory that a burst left behind.
func (l *Ledger[T]) Trim() {
	if len(l.packets) == 0 && cap(l.packets) > 16 {
		l.packets = nil
	}
}

func (l *Ledger[T]) settle(p *Packet[T], arrived bool, settle func(*Packet[T], bool)) {
	lost := 0.0
	if !arrived {
		lost = 1
		l.Lost++
	}
	l.settled = min(l.settled+1, lossMemory)
	l.Loss += (lost - l.Loss) / float64(max(l.settled, 16))
	l.InFlight -= p.Size
	settle(p, arrived)
	var none T
	p.Cargo, p.settled = none, true
}

// Survey lists the first packets, which are all that a game's connection has in flight.
func (l *Ledger[T]) Survey(list *warm.List) { warm.AddSlice(list, l.packets, 2) }
