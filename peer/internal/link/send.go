package link

import (
	"sync"
	"time"

	"github.com/farcall/farcall/internal/wire"
	"github.com/farcall/farcall/peer/internal/ack"
	"github.com/farcall/farcall/peer/internal/seal"
)

const (
	maxPlain = MaxPacket - seal.TagSize // header and records
	// A batch is what one system call can send with segmentation offload.
	batchPackets = 48
	// batchWait bounds the wait for chunks that SCTP was handed but holds back.
	batchWait = time.Millisecond
)

type batchBuffer [batchPackets * MaxPacket]byte

var batchBuffers = sync.Pool{New: func() any { return new(batchBuffer) }}

// A batch holds sealed packets on their way to the socket.
type batch struct {
	buf     *batchBuffer // nil while empty
	used    int
	size    int // of each packet
	count   int
	flushAt time.Duration
}

// SendDatagram sends a bundle of the unreliable lane. Each receipt hears its fate.
func (l *Link) SendDatagram(bundle []byte, receipts []func(arrived bool)) {
	now := l.lock()
	if l.closed {
		l.judge(receipts, false)
	} else {
		l.window.Sent(len(bundle)+packetOverhead, now)
		p := l.begin(1+len(bundle), now)
		p = append(append(p, recordDatagram), bundle...)
		l.finishTracked(p, cargo{receipts: receipts}, false, now)
		l.flush()
	}
	l.unlock(now)
}

// Promise reserves window for a bundle that SCTP is about to be handed.
func (l *Link) Promise(size int) {
	now := l.lock()
	defer l.mu.Unlock()
	l.promised += size
	l.window.Sent(size+packetOverhead, now)
}

// SendChunks sends promised chunks, which SCTP has put in one packet.
func (l *Link) SendChunks(chunks []Chunk) {
	now := l.lock()
	if !l.closed {
		for _, c := range chunks {
			l.promised -= len(c.Data)
		}
		l.sendChunks(chunks, cargo{fresh: l.resends.sent(chunks)}, now)
		if l.promised == 0 {
			l.flush()
		} else if l.out.count > 0 && l.out.flushAt == 0 {
			l.out.flushAt = now + batchWait
		}
	}
	l.unlock(now)
}

func (l *Link) sendChunks(chunks []Chunk, load cargo, now time.Duration) {
	size := 0
	for _, c := range chunks {
		size += chunkOverhead + len(c.Data)
	}
	p := l.begin(size, now)
	for _, c := range chunks {
		p = appendChunk(p, c)
	}
	l.finishTracked(p, load, len(load.resent) > 0, now)
	l.planRepeats(chunks, now)
}

// SendSack sends SCTP's acknowledgement, with the next packet if one comes
// soon. It replaces one that is still waiting.
func (l *Link) SendSack(sack []byte, urgent bool) {
	now := l.lock()
	if !l.closed {
		l.sack = append(l.sack[:0], sack...)
		if urgent || l.sackUrgent {
			l.sendAcks(now)
		} else {
			l.ackBy(now + l.sackDelay())
		}
	}
	l.unlock(now)
}

func (l *Link) sendAcks(now time.Duration) {
	if l.unacked > 0 || len(l.sack) > 0 {
		l.finish(l.begin(0, now), false)
		l.flush()
	}
	l.ackAt = 0
}

// ping asks for an acknowledgement.
func (l *Link) ping(now time.Duration) {
	l.finishTracked(l.begin(0, now), cargo{}, true, now)
	l.flush()
}

// blank starts a packet at the end of the batch.
func (l *Link) blank() []byte {
	if l.out.buf == nil {
		l.out.buf, _ = batchBuffers.Get().(*batchBuffer)
	}
	return l.out.buf[l.out.used : l.out.used+seal.HeaderSize]
}

// begin starts a packet, with whatever waits for a ride and leaves room for need bytes.
func (l *Link) begin(need int, now time.Duration) []byte {
	p := l.blank()
	limit := maxPlain - need
	if l.unacked > 0 {
		if with := l.received.Append(append(p, recordAck), now-l.latestAt); len(with) <= limit {
			p, l.unacked = with, 0
			if len(p)+clockSize <= limit && l.clock.due(now) {
				p = appendClock(p)
			}
		}
	}
	// A SACK is dear to process, so in a stream only some of the packets carry one.
	if len(l.sack) > 0 && len(p)+3+len(l.sack) <= limit && (need == 0 || now-l.sackAt >= minSackDelay/2) {
		l.sackAt = now
		p = wire.AppendPrefixed(append(p, recordSack), l.sack)
		l.sack, l.sackUrgent = l.sack[:0], false
	}
	if l.unacked == 0 && len(l.sack) == 0 {
		l.ackAt = 0
	}
	if need > 0 {
		p = l.appendRepeats(p, limit, now)
	}
	return p
}

// finishTracked finishes a packet that wants an acknowledgement.
func (l *Link) finishTracked(p []byte, c cargo, urgent bool, now time.Duration) {
	size := len(p) + seal.TagSize + ipOverhead
	l.sinceAsk += size
	// The window must not run dry while the other end waits for a packet to ride on.
	quarter := l.window.Window() / 4
	if urgent || l.sinceAsk >= quarter && l.ledger.InFlight >= quarter || l.promised == 0 && l.room() <= size {
		urgent, l.sinceAsk = true, 0
	}
	number := l.finish(p, urgent)
	l.ledger.Add(ack.Packet[cargo]{Number: number, SentAt: now, Size: size, Cargo: c})
	l.askedAt = now
	if l.ackedBy == 0 {
		l.ackedBy = now + l.timeout
	}
}

// finish seals the packet that blank started, and adds it to the batch.
func (l *Link) finish(p []byte, urgent bool) (number uint64) {
	sealed, number := l.seal(p, urgent)
	b := &l.out
	if b.count > 0 && len(sealed) > b.size {
		l.socket.Send(b.buf[:b.used], b.size, l.path.remote)
		copy(b.buf[:], sealed)
		b.used, b.count = 0, 0
	}
	if b.count == 0 {
		b.size = len(sealed)
	}
	b.used += len(sealed)
	b.count++
	if len(sealed) < b.size || b.count == batchPackets {
		l.flush()
	}
	return number
}

// seal returns nothing once the packet numbers have run out, which at a million
// packets a second takes nine years. The connection then times out.
func (l *Link) seal(p []byte, urgent bool) ([]byte, uint64) {
	sealed, number, err := l.sealer.Seal(p, urgent)
	if err != nil {
		return nil, number
	}
	l.stats.PacketsSent++
	l.stats.BytesSent += uint64(len(sealed))
	return sealed, number
}

func (l *Link) flush() {
	if l.out.buf == nil {
		return
	}
	if l.out.used > 0 {
		l.socket.Send(l.out.buf[:l.out.used], l.out.size, l.path.remote)
	}
	batchBuffers.Put(l.out.buf)
	l.out = batch{}
}
