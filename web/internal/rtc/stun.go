package rtc

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"hash/maphash"
	"net/netip"
	"strings"
	"time"

	"github.com/pion/stun/v4"
)

const (
	stunHeader = 20
	// A name is nonceLength random characters, then the browser's password. RFC 8839 sets the other bounds.
	nonceLength = 24
	minPassword = 22
	maxFragment = 256

	// cookieLife is how long a challenge can be answered, and then how long the address counts as verified: up to twice this.
	cookieLife = 5 * time.Second
	// verifiedSlots is the size of the table of addresses that have just been verified. An
	// entry is needed for a round trip, so one is rarely overwritten in time, and then made again.
	verifiedSlots = 1 << 13
	// maxResponse is the longest response that is kept there. A browser's has about 100 bytes.
	maxResponse = 256
)

func isSTUN(data []byte) bool {
	return stun.IsMessage(data) && data[0] < 0x40 && int(binary.BigEndian.Uint16(data[2:])) == len(data)-stunHeader
}

// A username is that of a browser's Binding requests.
type username struct {
	name     string // the fragment that the page invented for us, which is our password too
	fragment string // the browser's own
}

// signature is what the browser signs its responses with: its own password.
func (u username) signature() stun.MessageIntegrity {
	return stun.NewShortTermIntegrity(u.name[nonceLength:])
}

// usernameOf returns a request's username, if the request is signed as it should be.
func usernameOf(request *stun.Message) (u username, ok bool) {
	value, err := request.Get(stun.AttrUsername)
	if err != nil {
		return u, false
	}
	u.name, u.fragment, ok = strings.Cut(string(value), ":")
	ok = ok && len(u.name) >= nonceLength+minPassword && len(u.name) <= maxFragment && len(u.fragment) <= maxFragment
	return u, ok && stun.NewShortTermIntegrity(u.name).Check(request) == nil
}

// success returns the response to a request.
func success(request *stun.Message, u username, to netip.AddrPort) []byte {
	return build(stun.BindingSuccess, stun.NewTransactionIDSetter(request.TransactionID),
		&stun.XORMappedAddress{IP: to.Addr().AsSlice(), Port: int(to.Port())},
		stun.NewShortTermIntegrity(u.name), stun.Fingerprint)
}

// build returns nil if a part is unfit, which the checks on a username rule out.
func build(parts ...stun.Setter) []byte {
	m, err := stun.Build(parts...)
	if err != nil {
		return nil
	}
	return m.Raw
}

// A verifier finds out whether a browser can receive at an address, in a fixed
// amount of memory. It sends a Binding request of its own, whose transaction ID is a
// cookie: a tag for the name, and a MAC of that, the address and the time.
//
// An echo of the cookie is not enough. Any STUN server gives one, and so does any
// browser, as it refuses a request that is not meant for it. Only a response that is
// signed with the name's password shows that the address wants this connection.
//
// DTLS has a cookie for this purpose, but pion/dtls keeps state before it checks it.
// A verifier is for one goroutine.
type verifier struct {
	mac   hash.Hash
	seed  maphash.Seed
	start time.Time
	slots [verifiedSlots]*proof
}

// A proof is a response that had the right cookie. A response does not repeat the
// name, so its signature is checked when a later packet has brought that.
type proof struct {
	claim    claim
	response []byte
}

func (p *proof) signedBy(u username) bool {
	m := &stun.Message{Raw: p.response}
	return m.Decode() == nil && u.signature().Check(m) == nil
}

// A claim is an address's claim to a name, in a period of time.
type claim struct {
	addr   netip.AddrPort
	tag    uint32
	period uint32
}

func newVerifier() *verifier {
	return &verifier{mac: hmac.New(sha256.New, []byte(rand.Text())), seed: maphash.MakeSeed(), start: time.Now()}
}

func (v *verifier) tag(u username) uint32 { return uint32(maphash.String(v.seed, u.name)) }

// claims returns the claim for this period, and that for the one before.
func (v *verifier) claims(addr netip.AddrPort, tag uint32) [2]claim {
	period := uint32(time.Since(v.start) / cookieLife)
	return [2]claim{{addr, tag, period}, {addr, tag, period - 1}}
}

func (v *verifier) cookie(c claim) (id [stun.TransactionIDSize]byte) {
	input, _ := c.addr.AppendBinary(make([]byte, 0, 64)) // which cannot fail
	v.mac.Reset()
	v.mac.Write(binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(input, c.tag), c.period))
	binary.BigEndian.PutUint32(id[:], c.tag)
	copy(id[4:], v.mac.Sum(input[:0]))
	return id
}

// challenge returns the request to send to an address. It has no attribute that a browser's own lacks.
func (v *verifier) challenge(u username, to netip.AddrPort) []byte {
	id := v.cookie(v.claims(to, v.tag(u))[0])
	return build(stun.BindingRequest, stun.NewTransactionIDSetter(id), stun.NewUsername(u.fragment+":"+u.name),
		stun.RawAttribute{Type: stun.AttrICEControlled, Value: id[4:]},
		stun.RawAttribute{Type: stun.AttrPriority, Value: []byte{0x6e, 0xff, 0xff, 0xff}},
		u.signature(), stun.Fingerprint)
}

func (v *verifier) slot(c claim) int { return int(maphash.Comparable(v.seed, c) % verifiedSlots) }

// answered takes a response, and does not keep it.
func (v *verifier) answered(response *stun.Message, from netip.AddrPort) {
	if len(response.Raw) > maxResponse || !response.Contains(stun.AttrMessageIntegrity) {
		return
	}
	id := response.TransactionID
	claims := v.claims(from, binary.BigEndian.Uint32(id[:]))
	for _, c := range claims {
		if want := v.cookie(c); hmac.Equal(id[:], want[:]) {
			current := claims[0]
			v.slots[v.slot(current)] = &proof{claim: current, response: bytes.Clone(response.Raw)}
			return
		}
	}
}

// verified reports whether an address has lately answered a challenge for the name.
func (v *verifier) verified(u username, addr netip.AddrPort) bool {
	for _, c := range v.claims(addr, v.tag(u)) {
		if p := v.slots[v.slot(c)]; p != nil && p.claim == c && p.signedBy(u) {
			return true
		}
	}
	return false
}
