package link

import (
	"errors"
	"time"
)

const (
	// maxUnconfirmed is how far a sender's index may be ahead of what it knows to have arrived.
	maxUnconfirmed = 4096
	// maxAckDelay outlasts a 30 Hz tick, so that a game's acknowledgements ride on its own messages.
	maxAckDelay = 50 * time.Millisecond
)

var errBadIndex = errors.New("a reliable message is repeated, or too far ahead")

// arrivals remembers which of the other end's messages have come, and when to tell it.
type arrivals struct {
	ack       acknowledgement
	highestAt time.Duration
	ahead     map[uint64]bool // the indexes above ack.confirmed that have come
	news      bool            // something has come since the last acknowledgement
	dueAt     time.Duration   // when an acknowledgement stops waiting for a ride
}

func (a *arrivals) add(m *message, now time.Duration) error {
	if m.kind.reliable() {
		if err := a.addIndex(m.index); err != nil {
			return err
		}
	}
	switch highest := a.ack.highest; {
	case m.number > highest:
		a.ack.mask <<= m.number - highest
		if highest > 0 {
			a.ack.mask |= 1 << (m.number - highest - 1)
		}
		a.ack.highest, a.highestAt = m.number, now
	case m.number < highest:
		a.ack.mask |= 1 << (highest - m.number - 1)
	}
	a.news = true
	if m.ask {
		a.dueAt = now
	} else if m.kind != kindEmpty {
		a.dueAt = earliest(a.dueAt, now+maxAckDelay)
	}
	return nil
}

func (a *arrivals) addIndex(index uint64) error {
	switch {
	case index < a.ack.confirmed || index >= a.ack.confirmed+maxUnconfirmed || a.ahead[index]:
		return errBadIndex
	case index > a.ack.confirmed:
		if a.ahead == nil {
			a.ahead = map[uint64]bool{}
		}
		a.ahead[index] = true
		return nil
	}
	a.ack.confirmed++
	for a.ahead[a.ack.confirmed] {
		delete(a.ahead, a.ack.confirmed)
		a.ack.confirmed++
	}
	if len(a.ahead) == 0 {
		a.ahead = nil
	}
	return nil
}

func (a *arrivals) due(now time.Duration) bool { return a.dueAt != 0 && now >= a.dueAt }

// acknowledge adds our acknowledgement to m, if it has news or is all that m would say.
func (a *arrivals) acknowledge(m *message, now time.Duration) {
	m.ack, m.hasAck = a.ack, a.ack.highest > 0 && (a.news || m.kind == kindEmpty)
	m.ack.delay = now - a.highestAt
	a.news, a.dueAt = false, 0
}
