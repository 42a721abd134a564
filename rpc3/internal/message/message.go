// Package message is the wire format of calls and of what answers them.
package message

import (
	"encoding/binary"
	"iter"
	"math"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/wire"
)

// Limits in bytes.
const (
	MaxName    = 255
	MaxHeaders = 4 << 10
	// MaxText keeps a whole Failure within one packet.
	MaxText = 800
)

const maxTimeoutMillis = math.MaxUint32

// The first byte of a message that is not a call.
const (
	KindFailure = 73 + iota // RakNet's ID_RPC_REMOTE_ERROR
	KindReply
	KindCancel
	KindBound

	// Those of version 2. The first two are how a Failure or a Reply travels if
	// it has a field that version 1 lacks. An [Answer] never has them as its Kind.
	kindFullFailure
	kindFullReply
	KindGoingAway

	KindPooled  = 87
	KindClosing = 88
)

// Flags is the first byte of a call.
type Flags byte

// The flags. Each but Signal announces fields of a [Call].
const (
	Named Flags = 1 << iota
	Request
	Method
	Timed
	Headed
	Signal
	Streaming

	isCall Flags = 0x80
)

// A Call is a call, a request or a signal.
type Call struct {
	Flags   Flags
	Streams Streams // Streaming
	// Index stands for the name on this connection. 0 is none.
	Index   uint32
	Name    []byte        // Named
	ID      uint64        // Request; never 0
	Timeout time.Duration // Request
	Object  uint64        // Method
	Micros  int64         // Timed: Unix time on the sender's clock
	Headers Headers       // Headed
	Args    []byte        // a MessagePack array
}

// Has reports whether c has the flag.
func (c *Call) Has(f Flags) bool { return c.Flags&f != 0 }

// AppendHead encodes all that precedes Args. A name that is not empty is
// included, whatever c.Flags and c.Name say.
func (c *Call) AppendHead(b []byte, name string) []byte {
	flags := c.Flags&^Named | isCall
	if name != "" {
		flags |= Named
	}
	b = binary.AppendUvarint(append(b, byte(flags)), uint64(c.Index))
	if name != "" {
		b = wire.AppendPrefixed(b, name)
	}
	if c.Has(Request) {
		millis := min(max(c.Timeout-1, 0)/time.Millisecond+1, maxTimeoutMillis)
		b = binary.AppendUvarint(binary.AppendUvarint(b, c.ID), uint64(millis))
	}
	if c.Has(Method) {
		b = binary.AppendUvarint(b, c.Object)
	}
	if c.Has(Timed) {
		b = binary.BigEndian.AppendUint64(b, uint64(c.Micros))
	}
	if c.Has(Headed) {
		b = wire.AppendPrefixed(b, c.Headers)
	}
	if c.Has(Streaming) {
		b = append(b, byte(c.Streams))
	}
	return b
}

// IsCall reports whether a message is a call.
func IsCall(b []byte) bool { return len(b) > 0 && Flags(b[0])&isCall != 0 }

// IsSignal reports whether a call is a signal.
func IsSignal(b []byte) bool { return Flags(b[0])&Signal != 0 }

// IsStreaming reports whether a call has streams.
func IsStreaming(b []byte) bool { return Flags(b[0])&Streaming != 0 }

// Parse decodes a call. Its slices point into b.
func (c *Call) Parse(b []byte) bool {
	r := wire.Read(b)
	*c = Call{Flags: Flags(r.Byte()), Index: uint32(r.UvarintMax(math.MaxUint32))}
	if c.Flags != isCall {
		c.parseFields(&r)
	}
	c.Args = r.Peek()
	return r.OK()
}

func (c *Call) parseFields(r *wire.Reader) {
	if c.Has(Named) {
		c.Name = r.Prefixed()
	}
	if c.Has(Request) {
		c.ID, c.Timeout = r.Uvarint(), time.Duration(r.UvarintMax(maxTimeoutMillis))*time.Millisecond
	}
	if c.Has(Method) {
		c.Object = r.Uvarint()
	}
	if c.Has(Timed) {
		c.Micros = int64(r.Uint64())
	}
	if c.Has(Headed) {
		c.Headers = r.Prefixed()
	}
	if c.Has(Streaming) {
		c.Streams = Streams(r.Byte())
		if !c.Has(Request) || !c.Streams.valid() {
			r.Fail()
		}
	}
	if !c.Has(isCall) || len(c.Headers) > MaxHeaders || len(c.Name) > MaxName ||
		c.Has(Named) && len(c.Name) == 0 || c.Has(Request) && (c.ID == 0 || c.Has(Signal)) {
		r.Fail()
	}
}

// Headers is a list of keys and values. The last of a key counts.
type Headers []byte

// With appends a key and its value.
func (h Headers) With(key, value string) Headers {
	return wire.AppendPrefixed(wire.AppendPrefixed(h, key), value)
}

// Get returns a key's value, or "".
func (h Headers) Get(key string) string { return string(h.Find(key)) }

// Find returns a key's value as a part of h. It is nil only if the key is missing.
func (h Headers) Find(key string) (found []byte) {
	for k, v := range h.All() {
		if string(k) == key {
			found = v
		}
	}
	return found
}

// All yields the keys and their values, as parts of h.
func (h Headers) All() iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for r := wire.Read(h); r.More(); {
			if k, v := r.Prefixed(), r.Prefixed(); !r.OK() || !yield(k, v) {
				return
			}
		}
	}
}

// An Answer is any message that is not a call. Its kind says which fields it has.
type Answer struct {
	Kind byte
	// ID is the request's, which is 0 for the failure of a one-way call. In a
	// Bound it is the index whose name is now known.
	ID      uint64
	Failure errors.Remote // Failure
	NotRun  bool          // Failure: the request's handler never started
	Expired bool          // Cancel: the deadline passed, rather than the caller giving up
	Result  []byte        // Reply: one MessagePack value, or nothing
	Headers Headers       // Reply, Failure
	Details Headers       // Failure: a type's name, and a MessagePack value
	Started Started       // Closing
}

// Append encodes a.
func (a *Answer) Append(b []byte) []byte {
	b = a.appendKind(b)
	switch a.Kind {
	case KindGoingAway, KindPooled:
		return b
	case KindClosing:
		for _, id := range a.Started {
			b = binary.AppendUvarint(b, id)
		}
		return b
	case KindFailure:
		b = wire.AppendPrefixed(binary.AppendUvarint(b, uint64(a.Failure.Code)), a.Failure.Function)
		return append(binary.AppendUvarint(b, a.ID), wire.Truncate(a.Failure.Message, MaxText)...)
	}
	b = binary.AppendUvarint(b, a.ID)
	if a.Expired {
		b = append(b, 1)
	}
	return append(b, a.Result...)
}

// notRun is a flag of a full Failure.
const notRun = 1

// appendKind appends the first byte, and the fields that a full Failure or Reply has before the plain one's.
func (a *Answer) appendKind(b []byte) []byte {
	switch {
	case a.Kind == KindReply && len(a.Headers) > 0:
		return wire.AppendPrefixed(append(b, kindFullReply), a.Headers)
	case a.Kind == KindFailure && (a.NotRun || len(a.Headers)+len(a.Details) > 0):
		var flags byte
		if a.NotRun {
			flags = notRun
		}
		return wire.AppendPrefixed(wire.AppendPrefixed(append(b, kindFullFailure, flags), a.Headers), a.Details)
	}
	return append(b, a.Kind)
}

// parseKind undoes appendKind.
func (a *Answer) parseKind(r *wire.Reader) {
	*a = Answer{Kind: r.Byte()}
	switch a.Kind {
	case kindFullReply:
		a.Kind, a.Headers = KindReply, parseHeaders(r)
	case kindFullFailure:
		a.Kind, a.NotRun = KindFailure, r.Byte()&notRun != 0
		a.Headers, a.Details = parseHeaders(r), parseHeaders(r)
	}
}

func parseHeaders(r *wire.Reader) Headers {
	if h := r.Bytes(r.UvarintMax(MaxHeaders)); len(h) > 0 {
		return h
	}
	return nil
}

// Parse decodes an answer. Result points into b. A kind that a later version
// adds parses as nothing but its Kind.
func (a *Answer) Parse(b []byte) bool {
	r := wire.Read(b)
	a.parseKind(&r)
	switch a.Kind {
	case KindClosing:
		for r.More() && len(a.Started) < routes {
			a.Started = append(a.Started, r.Uvarint())
		}
	case KindFailure:
		code, name, id, text := r.UvarintMax(math.MaxUint16), r.Prefixed(), r.Uvarint(), r.Rest()
		if len(name) > MaxName || len(text) > MaxText {
			return false
		}
		a.ID, a.Failure.Code, a.Failure.Function, a.Failure.Message = id, errors.Code(code), string(name), string(text)
	case KindReply:
		a.ID, a.Result = r.Uvarint(), r.Rest()
	case KindCancel:
		a.ID = r.Uvarint()
		a.Expired = r.More() && r.Byte() == 1
	case KindBound:
		a.ID = r.Uvarint()
	}
	return r.OK()
}
