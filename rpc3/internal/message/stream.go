package message

import (
	"encoding/binary"

	"github.com/farcall/farcall/internal/wire"
)

// Streams says which streams a request has.
type Streams byte

// The bits of [Streams].
const (
	ResultStream Streams = 1 << iota
	ArgumentStream
	// OpenEnded says that the timeout limits only the wait for the handler to start.
	OpenEnded
)

// Shape returns the bits that must match the function.
func (s Streams) Shape() Streams { return s & (ResultStream | ArgumentStream) }

func (s Streams) valid() bool { return s.Shape() != 0 && s&^OpenEnded == s.Shape() }

// The first byte of a [StreamPart].
const (
	KindBegin = 80 + iota
	KindResultData
	KindResultEnd
	KindResultCredit
	KindArgumentData
	KindArgumentEnd
	KindArgumentCredit
)

// MaxStreamHead is the most that precedes the rest of a [StreamPart].
const MaxStreamHead = 1 + 2*binary.MaxVarintLen64

// A StreamPart is one of the control messages that carry a request's streams.
type StreamPart struct {
	Kind byte
	ID   uint64 // the request's
	// Offset is where Data begins, the length that an End gives, or the limit that a Credit does.
	Offset uint64
	// Rest is the bytes of Data, the answer in a ResultEnd, or the text of an ArgumentEnd.
	Rest []byte
}

// IsStreamPart reports whether a control message is a [StreamPart].
func IsStreamPart(b []byte) bool {
	return len(b) > 0 && b[0] >= KindBegin && b[0] <= KindArgumentCredit
}

// FromCaller reports whether the request's caller sends parts of p's kind.
func (p *StreamPart) FromCaller() bool {
	return p.Kind == KindResultCredit || p.Kind == KindArgumentData || p.Kind == KindArgumentEnd
}

// Append encodes p.
func (p *StreamPart) Append(b []byte) []byte {
	b = binary.AppendUvarint(append(b, p.Kind), p.ID)
	if p.Kind == KindBegin {
		return b
	}
	return append(binary.AppendUvarint(b, p.Offset), p.Rest...)
}

// Parse decodes a message for which [IsStreamPart] holds. Rest points into b.
func (p *StreamPart) Parse(b []byte) bool {
	r := wire.Read(b)
	*p = StreamPart{Kind: r.Byte(), ID: r.Uvarint()}
	if p.Kind != KindBegin {
		p.Offset, p.Rest = r.Uvarint(), r.Rest()
	}
	switch p.Kind {
	case KindArgumentEnd:
		return r.OK() && len(p.Rest) <= MaxText
	case KindResultEnd:
		var a Answer
		return r.OK() && a.Parse(p.Rest) && a.ID == p.ID && (a.Kind == KindReply || a.Kind == KindFailure)
	}
	return r.OK()
}
