// Package vectors_test holds the transport to the released test vectors of docs/wire.md.
package vectors_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/ack"
	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/packet"
	"github.com/farcall/farcall/peer/internal/frame"
	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/lane"
	"github.com/farcall/farcall/peer/internal/link"
	"github.com/farcall/farcall/peer/internal/seal"
)

const (
	nonce  = 0x0102030405060708
	connID = 0x0a0b0c0d
)

var (
	keys = seal.Keys{
		LocalMasterKey: run(0x11, 16), LocalMasterSalt: run(0x22, 12),
		RemoteMasterKey: run(0x11, 16), RemoteMasterSalt: run(0x22, 12),
	}
	token = handshake.Token(run(0x77, 16))
)

func run(b byte, n int) []byte { return bytes.Repeat([]byte{b}, n) }

func unhex(t *testing.T, s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	require.NoError(t, err)
	return b
}

// spell writes bytes as the page does.
func spell(b []byte) string {
	var words []string
	for len(b) > 0 {
		n := 1
		for n < len(b) && b[n] == b[0] {
			n++
		}
		if n < 8 {
			words, b = append(words, fmt.Sprintf("%02x", b[0])), b[1:]
		} else {
			words, b = append(words, fmt.Sprintf("%02x*%d", b[0], n)), b[n:]
		}
	}
	return strings.Join(words, " ")
}

// documented checks that the table under a heading has exactly these rows, as released and today.
func documented(t *testing.T, heading string, got ...[]byte) {
	t.Helper()
	documentedIn(t, "../../../integration/compat/testdata/wire1/wire.md", heading, got...)
	documentedIn(t, currentPage, heading, got...)
}

const currentPage = "../../../docs/wire.md"

func documentedIn(t *testing.T, path, heading string, got ...[]byte) {
	t.Helper()
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	_, section, _ := strings.Cut(string(page), "### "+heading)
	section, _, _ = strings.Cut(section, "\n#")
	row := 0
	for line := range strings.Lines(section) {
		if name, want, ok := strings.Cut(strings.TrimSpace(line), " | `"); ok {
			require.Less(t, row, len(got), name)
			assert.Equal(t, strings.TrimSuffix(want, "` |"), spell(got[row]), name)
			row++
		}
	}
	assert.Len(t, got, row)
}

func TestUnsealedPackets(t *testing.T) {
	cookie, records := handshake.Cookie(run(0xcc, 20)), unhex(t, "16fefd")
	var got [][]byte
	for _, p := range []handshake.Packet{
		{Kind: handshake.Knock},
		{Kind: handshake.Challenge, Cookie: cookie},
		{Kind: handshake.ClientFlight, Cookie: cookie, Body: records},
		{Kind: handshake.ServerFlight, ConnID: connID, Body: records},
		{Kind: handshake.Refusal, Code: handshake.CodeFull},
		{Kind: handshake.Ping},
		{Kind: handshake.Pong, Fingerprint: [32]byte(run(0xff, 32)), Body: []byte("hi")},
		{Kind: handshake.Reset, Token: token},
	} {
		p.Nonce = nonce
		got = append(got, p.Append(nil))
	}
	documented(t, "Unsealed vectors", got...)
}

func TestNotices(t *testing.T) {
	lanes, err := lane.New(nil, nil)
	require.NoError(t, err)
	defer lanes.Close()
	terms := handshake.Terms{MaxMessage: 4 << 20, Carrier: bytes.Clone(lanes.Token())}
	copy(terms.Carrier[4:], []byte{0, 0, 0, 1}) // the two fields that are random
	copy(terms.Carrier[16:], []byte{0, 0, 0, 100})
	hello := handshake.Hello{
		Oldest: 1, Newest: 1, Instance: 9, AppVersion: "v1", Credentials: "pw", Terms: terms,
	}
	documented(t, "Notice vectors",
		hello.Notices()[0],
		(&handshake.Welcome{Version: 1, Token: token, Terms: terms}).Notice(),
		handshake.Goodbye{Code: handshake.CodeBanned, Reason: "spam"}.Notice(),
		handshake.Renewal{Moves: 1, Token: token}.Notice())
}

func sealed(t *testing.T, s *seal.Sealer, records []byte, urgency seal.Urgency) []byte {
	data, _, err := s.Seal(append(make([]byte, seal.HeaderSize, link.MaxPacket), records...), urgency)
	require.NoError(t, err)
	return data
}

func TestSealedPackets(t *testing.T) {
	s, err := seal.NewSealer(keys, connID)
	require.NoError(t, err)
	first := sealed(t, s, nil, seal.Urgent)
	for range 65536 {
		sealed(t, s, nil, seal.Normal)
	}
	documented(t, "Sealed vectors", first, sealed(t, s, unhex(t, "04 60 00 00 02 2a"), seal.Normal))
}

func TestVersion2(t *testing.T) {
	s, err := seal.NewSealer(keys, connID)
	require.NoError(t, err)
	terms := handshake.Terms{MaxMessage: 4 << 20}
	hello := handshake.Hello{Oldest: handshake.OldestVersion, Newest: handshake.NewestVersion, Instance: 9, Terms: terms}
	documentedIn(t, currentPage, "Version 2 vectors",
		hello.Notices()[0],
		(&handshake.Welcome{Version: hello.Version(), Token: token, Terms: terms}).Notice(),
		sealed(t, s, unhex(t, "03 00 00 00 64 04 00 00 02 2a"), seal.Relaxed))
}

// A tap is a socket that opens what it is sent.
type tap struct {
	link.Events // none is expected
	opener      *seal.Opener
	payloads    [][]byte
}

func (s *tap) Send(data []byte, _ []packet.Span) {
	_, payload, _ := s.opener.Open(bytes.Clone(data))
	s.payloads = append(s.payloads, payload)
}

func TestRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		opener, err := seal.NewOpener(keys, connID)
		require.NoError(t, err)
		remote, err := seal.NewSealer(keys, connID)
		require.NoError(t, err)
		out, addr := &tap{opener: opener}, netip.MustParseAddrPort("10.0.0.1:1")
		l, err := link.New(link.Config{Keys: keys, LocalID: connID, RemoteID: connID, Remote: addr, Socket: out, Events: out, Timeout: time.Minute})
		require.NoError(t, err)

		l.Send(&carrier.Parcel{Unreliable: carrier.Bundle{Data: unhex(t, "60 00 00 02 2a")}}, 0, nil)
		l.Send(&carrier.Parcel{Reliable: carrier.Bundle{Data: unhex(t, "00 00 02 2a")}}, 100, nil)
		l.SendSack(unhex(t, "00000064 00200000 0001 0000 0002 0003"), true)
		l.Announce(handshake.Goodbye{}.Notice())
		l.Receive(sealed(t, remote, unhex(t, "07 0102030405060708"), seal.Normal), addr)
		l.Close()

		var received ack.Ranges
		for _, n := range []uint64{0, 1, 2, 5, 6} {
			received.Add(n)
		}
		documented(t, "Record vectors", append(out.payloads, received.Append([]byte{1}, time.Millisecond))...)
	})
}

func TestFrames(t *testing.T) {
	s := frame.NewSender(1<<20, time.Hour)
	var got [][]byte
	push := func(mode frame.Mode, channel uint8, data string) {
		_, err := s.Push(&frame.Message{Mode: mode, Channel: channel, Priority: 1, Data: []byte(data)})
		require.NoError(t, err)
	}
	fill := func() {
		var out frame.Output
		s.Fill(&out, link.MaxBundle)
		got = append(got, append(out.Unreliable.Data, out.Reliable.Data...))
	}
	push(frame.ReliableOrdered, 0, "a")
	push(frame.ReliableOrdered, 0, "b")
	fill()
	push(frame.ReliableSequenced, 0, "c")
	push(frame.Reliable, 0, "d")
	fill()
	push(frame.UnreliableSequenced, 0, "e")
	push(frame.Unreliable, 0, "f")
	fill()
	push(frame.ReliableOrdered, 3, "g")
	push(frame.Control, 0, "h")
	fill()
	s.Grant(3, 512<<10)
	fill()
	push(frame.ReliableOrdered, 1, strings.Repeat("i", 1200))
	fill()
	fill()
	documented(t, "Frame vectors", got...)
}
