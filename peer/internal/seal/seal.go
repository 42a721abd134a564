// Package seal encrypts and authenticates packets, with SRTP's AES-GCM.
//
// A packet's header is an RTP header. Its SSRC is the receiver's connection ID,
// its marker bit and payload type are the [Urgency], and its sequence number and
// timestamp are the low 16 and high 32 bits of the packet number. SRTP would
// otherwise infer the high bits, and guess wrong once 32,768 packets in a row
// were lost.
package seal

import (
	"encoding/binary"
	"fmt"

	"github.com/pion/rtp"
	"github.com/pion/srtp/v3"

	"github.com/farcall/farcall/internal/warm"
)

// Sizes in bytes.
const (
	HeaderSize = 12
	TagSize    = 16
	Overhead   = HeaderSize + TagSize
)

// Marker is the first byte of every sealed packet: RTP version 2, with no
// padding, extension or contributing sources.
const Marker = 0x80

// Profile is the cipher suite that the handshake must agree on.
const Profile = srtp.ProtectionProfileAeadAes128Gcm

const replayWindow = 1024 // packets

// Urgency says how soon a packet wants its acknowledgement. The values are the header's second byte.
type Urgency byte

// The urgencies. A receiver treats any other as Normal.
const (
	Normal  Urgency = 0
	Relaxed Urgency = 0x01 // from wire version 2
	Urgent  Urgency = 0x80
)

// Keys are the secrets of both directions.
type Keys = srtp.SessionKeys

// A Header is what a packet says in the clear.
type Header struct {
	ConnID  uint32
	Number  uint64
	Urgency Urgency
}

// ConnID returns the connection that a packet claims to be for.
func ConnID(packet []byte) (id uint32, ok bool) {
	if len(packet) < Overhead || packet[0] != Marker {
		return 0, false
	}
	return binary.BigEndian.Uint32(packet[8:]), true
}

// A Sealer seals one direction. It numbers the packets itself, so that no
// number, and so no nonce, is used twice. It is for one goroutine at a time.
type Sealer struct {
	srtp   *srtp.Context
	header rtp.Header
	connID uint32
	next   uint64
	state  warm.List // of srtp
}

// NewSealer returns a Sealer for packets to the connection with the ID.
func NewSealer(keys Keys, connID uint32) (*Sealer, error) {
	c, err := srtp.CreateContext(keys.LocalMasterKey, keys.LocalMasterSalt, Profile)
	if err != nil {
		return nil, fmt.Errorf("sealing keys: %w", err)
	}
	return &Sealer{srtp: c, connID: connID}, nil
}

// Seal encrypts packet in place, and returns it with its number. The payload
// starts at HeaderSize, and TagSize bytes of capacity must follow it. Seal
// fails only after 2^48 packets.
func (s *Sealer) Seal(packet []byte, urgency Urgency) ([]byte, uint64, error) {
	number := s.next
	s.next++
	packet[0], packet[1] = Marker, byte(urgency)
	binary.BigEndian.PutUint16(packet[2:], uint16(number))
	binary.BigEndian.PutUint32(packet[4:], uint32(number>>16))
	binary.BigEndian.PutUint32(packet[8:], s.connID)
	sealed, err := s.srtp.EncryptRTP(packet, packet, &s.header)
	return sealed, number, err
}

// An Opener opens one direction. It is for one goroutine at a time.
type Opener struct {
	srtp   *srtp.Context
	header rtp.Header
	connID uint32
	state  warm.List // of srtp
}

// NewOpener returns an Opener for packets to the connection with the ID.
func NewOpener(keys Keys, connID uint32) (*Opener, error) {
	// pion/srtp accepts replays unless it is asked not to.
	c, err := srtp.CreateContext(keys.RemoteMasterKey, keys.RemoteMasterSalt, Profile,
		srtp.SRTPReplayProtection(replayWindow))
	if err != nil {
		return nil, fmt.Errorf("opening keys: %w", err)
	}
	return &Opener{srtp: c, connID: connID}, nil
}

// Open decrypts packet in place. It refuses one that is forged, damaged, or was
// opened before.
func (o *Opener) Open(packet []byte) (h Header, payload []byte, ok bool) {
	if id, ok := ConnID(packet); !ok || id != o.connID {
		return Header{}, nil, false
	}
	high := binary.BigEndian.Uint32(packet[4:])
	o.srtp.SetROC(o.connID, high)
	plain, err := o.srtp.DecryptRTP(packet, packet, &o.header)
	if err != nil {
		return Header{}, nil, false
	}
	number := uint64(high)<<16 | uint64(o.header.SequenceNumber)
	return Header{ConnID: o.connID, Number: number, Urgency: Urgency(plain[1])}, plain[HeaderSize:], true
}
