package lane

import (
	"encoding/binary"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/peer/internal/link"
)

// denseGap is the spacing below which chunks count as a stream.
const denseGap = time.Millisecond

// pion/sctp acknowledges every second packet, and the odd one after 200 ms, by
// when its sender has long given it up. Setting the immediate bit (RFC 7053) on
// each would double the work in a stream. So a chunk that comes alone gets the
// bit, and the tail of a stream is prompted with a duplicate that has it.
type prompter struct {
	lastAt time.Time   // Payload's own
	timer  *time.Timer // likewise
	armed  atomic.Bool
	latest atomic.Uint32 // the TSN of the stream's latest chunk
	acked  atomic.Uint64 // the latest SACK's cumulative TSN, with bit 32 set
}

// alone reports whether the chunks that have just come need the bit.
func (p *prompter) alone() bool {
	previous := p.lastAt
	p.lastAt = time.Now()
	return p.lastAt.Sub(previous) >= denseGap || p.acked.Load() == 0
}

func (l *Lanes) promptSoon(tsn uint32) {
	p := &l.prompter
	p.latest.Store(tsn)
	switch {
	case p.armed.Swap(true):
	case p.timer == nil:
		p.timer = time.AfterFunc(denseGap, l.prompt)
	default:
		p.timer.Reset(denseGap)
	}
}

func (l *Lanes) prompt() {
	p := &l.prompter
	p.armed.Store(false)
	acked := uint32(p.acked.Load())
	if acked == p.latest.Load() {
		return
	}
	a, _ := arrivals.Get().(*arrival)
	a.data, a.datagram = appendPacket(a.data[:0], nil, []link.Chunk{{TSN: acked, Data: []byte{0}}}, true), false
	l.inbox.push(a)
}

func (p *prompter) sacked(sack []byte) { p.acked.Store(1<<32 | uint64(binary.BigEndian.Uint32(sack))) }
