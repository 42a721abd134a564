package link

import (
	"encoding/binary"
	"time"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/wire"
)

const (
	// MaxMessage is the longest message that is accepted.
	MaxMessage = 1200
	// maxBundle leaves room for any header in one SCTP chunk, so that nothing we send is fragmented.
	maxBundle = carrier.MinBundle
	maxDelay  = time.Minute
	// maxNumber is what JavaScript can count to.
	maxNumber = 1 << 53
)

// A kind is what a message carries.
type kind byte

const (
	kindEmpty kind = iota
	kindUnreliable
	kindReliable
	kindNotice
)

func (k kind) reliable() bool { return k >= kindReliable }

// The bits of a message's first byte.
const (
	flagsKind = 0x03
	flagAsk   = 0x04
	flagAck   = 0x08
	flagClock = 0x10
	flagsRest = 0xe0
)

// Reliable reports whether an encoded message must arrive.
func Reliable(encoded []byte) bool { return kind(encoded[0] & flagsKind).reliable() }

// An acknowledgement says which of the other end's messages have arrived.
type acknowledgement struct {
	highest   uint64
	mask      uint32 // bit i is for highest-1-i
	delay     time.Duration
	confirmed uint64 // the lowest index that has not
}

// A message is what travels through a pipe. docs/wire-web.md has its format.
type message struct {
	kind                  kind
	ask, hasAck, hasClock bool
	number, index         uint64
	ack                   acknowledgement
	clock                 int64
	payload               []byte
}

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func (m *message) append(b []byte) []byte {
	b = append(b, byte(m.kind)|flagIf(m.ask, flagAsk)|flagIf(m.hasAck, flagAck)|flagIf(m.hasClock, flagClock))
	b = binary.AppendUvarint(b, m.number)
	if m.kind.reliable() {
		b = binary.AppendUvarint(b, m.index)
	}
	if m.hasAck {
		b = binary.AppendUvarint(b, m.ack.highest)
		b = binary.BigEndian.AppendUint32(b, m.ack.mask)
		b = binary.AppendUvarint(b, uint64(min(m.ack.delay, maxDelay).Milliseconds()))
		b = binary.AppendUvarint(b, m.ack.confirmed)
	}
	if m.hasClock {
		b = binary.BigEndian.AppendUint64(b, uint64(m.clock))
	}
	return append(b, m.payload...)
}

// parse returns a message whose payload is a part of b.
func parse(b []byte) (m message, ok bool) {
	r := wire.Read(b)
	flags := r.Byte()
	m.kind = kind(flags & flagsKind)
	m.ask, m.hasAck, m.hasClock = flags&flagAsk != 0, flags&flagAck != 0, flags&flagClock != 0
	m.number = r.UvarintMax(maxNumber)
	if m.kind.reliable() {
		m.index = r.UvarintMax(maxNumber)
	}
	if m.hasAck {
		m.ack.highest = r.UvarintMax(maxNumber)
		m.ack.mask = r.Uint32()
		m.ack.delay = time.Duration(r.UvarintMax(uint64(maxDelay.Milliseconds()))) * time.Millisecond
		m.ack.confirmed = r.UvarintMax(maxNumber)
	}
	if m.hasClock {
		m.clock = int64(r.Uint64())
	}
	m.payload = r.Rest()
	return m, r.OK() && flags&flagsRest == 0 && m.number > 0 && m.fitsKind()
}

func (m *message) fitsKind() bool {
	size := len(m.payload)
	switch m.kind {
	case kindEmpty:
		return size == 0
	case kindNotice:
		return size > 0 && size <= carrier.MaxNotice
	default:
		return size > 0 && size <= maxBundle && !m.hasClock
	}
}
