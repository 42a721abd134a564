package handshake

import (
	"encoding/binary"
	"math"
	"slices"

	"github.com/farcall/farcall/internal/wire"
)

// The wire versions that this release speaks.
const (
	OldestVersion = 1
	NewestVersion = 2
)

// A Code says why a connection was refused or closed.
type Code byte

// The codes.
const (
	CodeClosed Code = iota
	CodeNotAccepting
	CodeFull
	CodeBanned
	CodeBadCredentials
	CodeWrongVersion
	CodeTooSlow
	CodeProtocol
	CodeOverLimit
	CodeRetry // in a Refusal only: the listener has forgotten the attempt

	// Only a connection to a room has these.
	CodeNoRoom
	CodeRefused
	CodeRoomFailed
	CodeMoved

	CodeReplaced  // in version 2
	CodeElsewhere // only in the refusal of a join
)

// The first byte of a notice. Later versions may add kinds, and fields at the
// end of each: both are ignored.
const (
	NoticeHello = 1 + iota
	NoticeWelcome
	NoticeGoodbye
	NoticeToken
	NoticeReply // admits a connection to a room
)

// Limits in bytes.
const (
	MaxCredentials = 8 << 10
	MaxAppVersion  = 255
	MaxReason      = 1000

	helloPart     = 1100
	maxHelloParts = 8
)

// Terms is what each end tells the other of itself.
type Terms struct {
	MaxMessage int
	Carrier    []byte // its carrier's parameters
}

func (t *Terms) append(b []byte) []byte {
	return wire.AppendPrefixed(binary.AppendUvarint(b, uint64(t.MaxMessage)), t.Carrier)
}

func (t *Terms) parse(r *wire.Reader) {
	t.MaxMessage, t.Carrier = int(r.UvarintMax(math.MaxInt32)), slices.Clone(r.Prefixed())
}

// Hello is the dialler's first sealed message.
type Hello struct {
	Oldest, Newest uint64 // wire versions
	Instance       uint64 // tells a restarted dialler from one that dials twice
	AppVersion     string
	Credentials    string
	Terms
}

// Notices encodes h, in as many notices as it needs.
func (h *Hello) Notices() (notices [][]byte) {
	b := binary.AppendUvarint(binary.AppendUvarint(nil, h.Oldest), h.Newest)
	b = binary.BigEndian.AppendUint64(b, h.Instance)
	b = h.append(wire.AppendPrefixed(wire.AppendPrefixed(b, h.AppVersion), h.Credentials))
	count := (len(b) + helloPart - 1) / helloPart
	for part := range slices.Chunk(b, helloPart) {
		notices = append(notices, append([]byte{NoticeHello, byte(len(notices)), byte(count)}, part...))
	}
	return notices
}

// HelloParts collects a Hello from its notices.
type HelloParts struct{ parts [][]byte }

// Add takes a notice, without its kind. It returns the Hello once that is whole.
func (p *HelloParts) Add(notice []byte) (h *Hello, ok bool) {
	r := wire.Read(notice)
	index, count, part := int(r.Byte()), int(r.Byte()), r.Rest()
	if p.parts == nil && count <= maxHelloParts {
		p.parts = make([][]byte, count)
	}
	if len(part) == 0 || count != len(p.parts) || index >= count {
		return nil, false
	}
	p.parts[index] = slices.Clone(part)
	if slices.ContainsFunc(p.parts, func(b []byte) bool { return b == nil }) {
		return nil, true
	}
	r = wire.Read(slices.Concat(p.parts...))
	h = &Hello{Oldest: r.Uvarint(), Newest: r.Uvarint()}
	if r.OK() && h.Version() == 0 {
		return h, true // the rest is in a format that we do not know
	}
	h.Instance, h.AppVersion, h.Credentials = r.Uint64(), string(r.Prefixed()), string(r.Prefixed())
	h.parse(&r)
	return h, r.OK() && len(h.AppVersion) <= MaxAppVersion && len(h.Credentials) <= MaxCredentials
}

// Version returns the newest wire version that both ends speak, or 0.
func (h *Hello) Version() uint64 {
	if v := min(h.Newest, NewestVersion); v >= max(h.Oldest, OldestVersion) {
		return v
	}
	return 0
}

// Welcome is the listener's answer to a Hello that it accepts.
type Welcome struct {
	Version uint64
	Token   Token
	Terms
}

// Notice encodes w.
func (w *Welcome) Notice() []byte {
	return w.append(append(binary.AppendUvarint([]byte{NoticeWelcome}, w.Version), w.Token[:]...))
}

// ParseWelcome decodes a notice, without its kind.
func ParseWelcome(notice []byte) (w Welcome, ok bool) {
	r := wire.Read(notice)
	w.Version = r.Uvarint()
	copy(w.Token[:], r.Bytes(uint64(len(w.Token))))
	w.parse(&r)
	return w, r.OK() && w.Version >= OldestVersion && w.Version <= NewestVersion
}

// Goodbye refuses a Hello, or closes a connection.
type Goodbye struct {
	Code   Code
	Reason string
}

// Notice encodes g. A long reason is cut short.
func (g Goodbye) Notice() []byte {
	return wire.AppendPrefixed([]byte{NoticeGoodbye, byte(g.Code)}, wire.Truncate(g.Reason, MaxReason))
}

// ParseGoodbye decodes a notice, without its kind.
func ParseGoodbye(notice []byte) (Goodbye, bool) {
	r := wire.Read(notice)
	g := Goodbye{Code: Code(r.Byte()), Reason: string(r.Prefixed())}
	return g, r.OK()
}

// Renewal gives a dialler the reset token for its new address.
type Renewal struct {
	Moves uint64 // how often the address has changed: a late notice must not undo a newer one
	Token Token
}

// Notice encodes n.
func (n Renewal) Notice() []byte {
	return append(binary.AppendUvarint([]byte{NoticeToken}, n.Moves), n.Token[:]...)
}

// ParseRenewal decodes a notice, without its kind.
func ParseRenewal(notice []byte) (n Renewal, ok bool) {
	r := wire.Read(notice)
	n.Moves = r.Uvarint()
	copy(n.Token[:], r.Bytes(uint64(len(n.Token))))
	return n, r.OK()
}
