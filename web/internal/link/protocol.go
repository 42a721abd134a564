package link

import (
	"errors"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/carrier"
)

// pipePoll is how often a full pipe is looked at again.
const pipePoll = 10 * time.Millisecond

var errBadAck = errors.New("an acknowledgement of what was never sent")

var buffers = sync.Pool{New: func() any { return new([MaxMessage]byte) }}

// news is what the owner is told once the lock has been released.
type news struct {
	fates    []fate
	writable bool
	broken   error
}

type fate struct {
	ticket  carrier.Ticket
	arrived bool
}

func (n *news) settle(ticket carrier.Ticket, arrived bool) {
	if ticket != 0 {
		n.fates = append(n.fates, fate{ticket, arrived})
	}
}

// protocol is one end's logic, which is handed the time. Times count from the
// link's start, and 0 is a time that is not set.
type protocol struct {
	pipe        Pipe
	arrivals    arrivals
	flight      flight
	unconfirmed unconfirmed
	liveness    liveness
	clock       clock
	counts      carrier.Stats
	blocked     bool // Ready has said no, and Writable has not followed yet
	draining    bool // likewise for Drained
	news        news
}

// send completes a message, and writes it. ticket is for one that is unreliable.
func (p *protocol) send(m *message, ticket carrier.Ticket, now time.Duration) {
	p.arrivals.acknowledge(m, now)
	if m.kind == kindEmpty || m.kind == kindNotice {
		m.hasClock, m.clock = true, time.Now().UnixMicro()
	}
	if m.ask || m.kind != kindEmpty {
		p.liveness.sent(now)
	}
	p.flight.add(m, ticket, now)

	buf, _ := buffers.Get().(*[MaxMessage]byte)
	defer buffers.Put(buf)
	encoded := m.append(buf[:0])
	p.pipe.Write(encoded)
	p.counts.PacketsSent++
	p.counts.BytesSent += uint64(len(encoded))
}

func (p *protocol) sendBundle(b *carrier.Bundle, k kind, now time.Duration) {
	if len(b.Data) == 0 {
		return
	}
	m := message{kind: k, payload: b.Data, ask: p.flight.wantsAnswer(len(b.Data), now)}
	if !k.reliable() {
		p.send(&m, b.Ticket, now)
		return
	}
	m.ask = m.ask || b.Ticket != 0 && !b.Patient
	m.index = p.unconfirmed.add(pending{size: len(b.Data), ticket: b.Ticket}, now)
	p.send(&m, 0, now)
}

func (p *protocol) sendNotice(notice []byte, arrived chan struct{}, now time.Duration) {
	index := p.unconfirmed.add(pending{size: len(notice), arrived: arrived}, now)
	p.send(&message{kind: kindNotice, ask: true, index: index, payload: notice}, 0, now)
}

// sendEmpty sends an acknowledgement, a ping, or both. If the pipe is full the
// first waits, and the second counts as lost, so that a pipe that stays full times out.
func (p *protocol) sendEmpty(ask bool, now time.Duration) {
	if !p.pipe.Full() && (ask || !p.flight.overflowing()) {
		p.send(&message{ask: ask}, 0, now)
		return
	}
	if ask {
		p.liveness.sent(now)
	}
	if p.arrivals.due(now) {
		p.arrivals.dueAt = now + pipePoll
	}
}

// receive takes a message whose encoding had the size.
func (p *protocol) receive(m *message, size int, now time.Duration) error {
	if m.ack.highest > p.flight.last || m.ack.confirmed > p.unconfirmed.next() {
		return errBadAck
	}
	if err := p.arrivals.add(m, now); err != nil {
		return err
	}
	p.liveness.heardAt = now
	p.counts.PacketsReceived++
	p.counts.BytesReceived += uint64(size)

	sampled := p.flight.acknowledged(&m.ack, now, &p.news)
	if sampled {
		p.liveness.answered(p.flight.inFlight() > 0, now)
	}
	if p.unconfirmed.confirm(m.ack.confirmed, now, &p.news) && p.draining {
		p.draining, p.news.writable = false, true
	}
	if m.hasClock {
		p.clock.read(m.clock, p.flight.ledger.RTT.Latest, sampled)
	}
	if p.arrivals.due(now) {
		p.sendEmpty(false, now)
	}
	return nil
}

// sendAt returns when a bundle may leave, or when to look again. It returns 0 if that takes an acknowledgement.
func (p *protocol) sendAt(now time.Duration) time.Duration {
	switch {
	case p.flight.room() <= 0 || p.unconfirmed.full():
		return 0
	case p.pipe.Full():
		return now + pipePoll
	}
	return max(p.flight.controller.NextSend(now), now)
}

func (p *protocol) ready(now time.Duration) bool {
	if p.sendAt(now) == now {
		return true
	}
	p.blocked = true
	p.flight.controller.Filled(now)
	return false
}

func (p *protocol) pingAt() time.Duration {
	return p.liveness.pingAt(p.flight.inFlight() > 0 || !p.unconfirmed.empty(), p.flight.probeTimeout())
}

func (p *protocol) deadAt() time.Duration {
	return earliest(p.liveness.deadAt(), p.unconfirmed.overdueAt(2*p.liveness.timeout))
}

// tick does whatever is due.
func (p *protocol) tick(now time.Duration) {
	if now >= p.deadAt() {
		p.news.broken = carrier.ErrSilent
		return
	}
	p.flight.detectLosses(now, &p.news)
	switch {
	case now >= p.pingAt():
		p.liveness.probes++
		p.flight.ledger.Trim()
		p.sendEmpty(true, now)
	case p.arrivals.due(now):
		p.sendEmpty(false, now)
	}
}

// finish ends an operation. It returns the news, and when to call tick.
func (p *protocol) finish(now time.Duration) (n news, tickAt time.Duration) {
	var sendAt time.Duration
	if p.blocked {
		sendAt = p.sendAt(now)
	}
	if sendAt == now {
		p.blocked, p.news.writable, sendAt = false, true, 0
	}
	n, p.news = p.news, news{}
	return n, earliest(p.deadAt(), p.pingAt(), p.arrivals.dueAt, p.flight.lossAt, sendAt)
}

func (p *protocol) stats(now time.Duration) carrier.Stats {
	s := p.counts
	p.flight.report(&s)
	s.InFlight = max(s.InFlight, p.unconfirmed.bytes)
	s.ClockOffset, s.Silence = p.clock.offset, now-p.liveness.heardAt
	if by := p.liveness.answerBy; by != 0 {
		s.Unanswered = now - (by - p.liveness.timeout)
	}
	return s
}
