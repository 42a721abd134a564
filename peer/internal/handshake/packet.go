// Package handshake is all that comes before a connection: the packets that are
// not sealed, the cookie that checks an address, the DTLS exchange that yields
// the keys, and the notices that open and close a connection.
package handshake

import (
	"crypto/sha256"
	"encoding/binary"

	"github.com/farcall/farcall/internal/wire"
)

// A Kind is the first byte of a packet that is not sealed.
type Kind byte

// The kinds. A reply to an address that is not verified is never larger than
// the request: Knock and Ping are padded to see to that.
const (
	Knock        Kind = 1 + iota // dialler: may I have a cookie?
	Challenge                    // listener: here is one
	ClientFlight                 // dialler: DTLS records, and the cookie
	ServerFlight                 // listener: DTLS records, and its connection ID
	Refusal                      // listener: no, or start again
	Ping                         // anybody: are you there?
	Pong                         // listener: my fingerprint and status
	Reset                        // listener: I know no such connection
)

// Sizes in bytes.
const (
	MaxStatus = 512
	knockSize = 1 + 8 + len(Cookie{})
	pingSize  = 1 + 8 + sha256.Size + MaxStatus
	// FlightOverhead is the most that a flight adds to its DTLS records.
	FlightOverhead = knockSize
)

// A Token proves that a reset comes from the listener.
type Token [16]byte

// A Packet is one that is not sealed. Its kind says which fields it has.
type Packet struct {
	Kind Kind
	// Nonce ties the packets of one attempt together, and keeps out those who
	// cannot see them. Its low half is the dialler's connection ID.
	Nonce       uint64
	Cookie      Cookie            // Challenge, ClientFlight
	ConnID      uint32            // ServerFlight
	Code        Code              // Refusal
	Fingerprint [sha256.Size]byte // Pong
	Token       Token             // Reset, which has no nonce
	Body        []byte            // a flight's records; a Pong's status
}

// Append encodes p.
func (p *Packet) Append(b []byte) []byte {
	start := len(b)
	b = append(b, byte(p.Kind))
	if p.Kind == Reset {
		return append(b, p.Token[:]...)
	}
	b = binary.BigEndian.AppendUint64(b, p.Nonce)
	switch p.Kind {
	case Knock:
		b = append(b, make([]byte, knockSize-(len(b)-start))...)
	case Ping:
		b = append(b, make([]byte, pingSize-(len(b)-start))...)
	case Challenge, ClientFlight:
		b = append(b, p.Cookie[:]...)
	case ServerFlight:
		b = binary.BigEndian.AppendUint32(b, p.ConnID)
	case Refusal:
		b = append(b, byte(p.Code))
	case Pong:
		b = append(b, p.Fingerprint[:]...)
	default:
	}
	return append(b, p.Body...)
}

// Parse decodes a packet. Body points into b.
func Parse(b []byte) (p Packet, ok bool) {
	r := wire.Read(b)
	if p.Kind = Kind(r.Byte()); p.Kind == Reset {
		copy(p.Token[:], r.Bytes(uint64(len(p.Token))))
		return p, r.OK()
	}
	p.Nonce = r.Uint64()
	switch p.Kind {
	case Knock:
		return p, len(b) >= knockSize
	case Ping:
		return p, len(b) >= pingSize
	case Challenge, ClientFlight:
		copy(p.Cookie[:], r.Bytes(uint64(len(p.Cookie))))
	case ServerFlight:
		p.ConnID = r.Uint32()
	case Refusal:
		p.Code = Code(r.Byte())
	case Pong:
		copy(p.Fingerprint[:], r.Bytes(sha256.Size))
	default:
		return p, false
	}
	p.Body = r.Rest()
	return p, r.OK() && (p.Kind != Pong || len(p.Body) <= MaxStatus)
}

// Opens reports whether a flight's records begin with a ClientHello.
func (p *Packet) Opens() bool {
	const recordHeader, handshakeRecord, clientHello = 13, 22, 1
	b := p.Body
	return len(b) > recordHeader && b[0] == handshakeRecord && b[3] == 0 && b[4] == 0 && b[recordHeader] == clientHello
}
