package link

import (
	"encoding/binary"

	"github.com/farcall/farcall/internal/ack"
	"github.com/farcall/farcall/internal/wire"
)

// A packet's payload is a sequence of records, each opened by its kind.
const (
	recordAck = 1 + iota
	recordSack
	recordChunk
	recordDatagram // runs to the end of the packet
	recordNotice   // runs to the end of the packet
	recordClock
	recordChallenge
	recordResponse
)

const chunkOverhead = 1 + 4 + 2

// records is a parsed payload. Its slices point into the packet.
type records struct {
	ack                    ack.Ack
	sack, datagram, notice []byte
	chunks                 []Chunk
	clock                  int64
	challenge, response    uint64
	kinds                  uint16
}

func (p *records) has(kind int) bool { return p.kinds&(1<<kind) != 0 }

func (p *records) hasBundles() bool { return len(p.chunks) > 0 || len(p.datagram) > 0 }

func (p *records) parse(payload []byte) bool {
	p.kinds, p.chunks = 0, p.chunks[:0]
	p.sack, p.datagram, p.notice = nil, nil, nil
	r := wire.Read(payload)
	for r.More() {
		kind := r.Byte()
		switch kind {
		case recordAck:
			p.ack.Parse(&r)
		case recordSack:
			p.sack = r.Prefixed()
		case recordChunk:
			c := Chunk{TSN: r.Uint32(), Data: r.Prefixed()}
			if len(c.Data) == 0 || len(c.Data) > MaxBundle {
				return false
			}
			p.chunks = append(p.chunks, c)
		case recordDatagram:
			p.datagram = r.Rest()
		case recordNotice:
			p.notice = r.Rest()
		case recordClock:
			p.clock = int64(r.Uint64())
		case recordChallenge:
			p.challenge = r.Uint64()
		case recordResponse:
			p.response = r.Uint64()
		default:
			return false
		}
		p.kinds |= 1 << kind
	}
	return r.OK()
}

func appendChunk(b []byte, c Chunk) []byte {
	return wire.AppendPrefixed(binary.BigEndian.AppendUint32(append(b, recordChunk), c.TSN), c.Data)
}

func appendUint64(b []byte, kind byte, v uint64) []byte {
	return binary.BigEndian.AppendUint64(append(b, kind), v)
}
