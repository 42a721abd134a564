package rtc

import (
	"errors"
	"net"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/dtls/v3/pkg/crypto/ciphersuite"
	"github.com/pion/dtls/v3/pkg/protocol"
	"github.com/pion/stun/v4"
	"github.com/pion/transport/v5/replaydetector"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/web/internal/webtest"
)

var here, there = netip.MustParseAddrPort("10.0.0.2:2"), netip.MustParseAddrPort("[2001:db8::1]:2")

// A porch is a server's socket and its door, which is shut.
type porch struct {
	sent   []byte
	knocks int
}

func (*porch) Addr() net.Addr { return nil }

func (p *porch) Write(data []byte, _ netip.AddrPort) error {
	p.sent = append(p.sent, data...)
	return nil
}

func (p *porch) Begin(netip.AddrPort) (transport.Handshake, error) {
	p.knocks++
	return nil, errors.New("shut")
}

func TestOnlyATimelyResponseFromTheAddressVerifiesIt(t *testing.T) {
	check, other := webtest.Check(webtest.NewName()), webtest.Check(webtest.NewName())
	for name, c := range map[string]struct {
		wait   time.Duration
		from   netip.AddrPort
		next   []byte
		knocks int
	}{
		"in time":          {cookieLife, here, check, 1},
		"too late":         {2 * cookieLife, here, check, 0},
		"from elsewhere":   {0, there, check, 0},
		"for another name": {0, here, other, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			var p porch
			s := NewServer(&p, &p, time.Second)
			s.Receive(check, here)
			response := webtest.Respond(p.sent)
			require.NotNil(t, response)
			time.Sleep(c.wait)
			s.Receive(response, c.from)
			s.Receive(c.next, c.from)
			assert.Equal(t, c.knocks, p.knocks, name)
		})
	}
}

// A request with a forged source has the challenge sent to a bystander, who may well answer it.
func TestABystandersResponseVerifiesNothing(t *testing.T) {
	for name, parts := range map[string][]stun.Setter{
		"a STUN server":                  {stun.BindingSuccess},
		"a browser that refuses":         {stun.BindingError, stun.CodeUnauthorized},
		"an agent with its own password": {stun.BindingSuccess, stun.NewShortTermIntegrity("another password")},
	} {
		var p porch
		s := NewServer(&p, &p, time.Second)
		resident := &session{username: username{name: webtest.NewName()}}
		s.sessions.add(resident, there)
		for _, check := range [][]byte{webtest.Check(webtest.NewName()), webtest.Check(resident.username.name)} {
			p.sent = nil
			s.Receive(check, here)
			challenge := &stun.Message{Raw: p.sent}
			require.NoError(t, challenge.Decode())
			id := stun.NewTransactionIDSetter(challenge.TransactionID)
			s.Receive(stun.MustBuild(append([]stun.Setter{id}, parts...)...).Raw, here)
			s.Receive(check, here)
		}
		assert.Zero(t, p.knocks, "%s begins no handshake", name)
		assert.Nil(t, s.sessions.at(here), "%s is sent no connection's traffic", name)
	}
}

func TestASessionKeepsFewPathsAndTheOneInUse(t *testing.T) {
	paths := newTable()
	s := &session{username: username{name: "s"}, remote: here}
	paths.add(s, here)
	for port := range uint16(3 * maxPaths) {
		require.True(t, paths.addPath("s", netip.AddrPortFrom(there.Addr(), port)))
	}
	assert.Len(t, paths.byPath, maxPaths)
	assert.Same(t, s, paths.at(here))

	successor := &session{username: username{name: "t"}}
	paths.add(successor, here)
	paths.remove(s)
	assert.Same(t, successor, paths.at(here))
	paths.remove(successor)
	assert.Equal(t, newTable(), paths)
}

// mirrored returns records that open what they seal.
func mirrored(t testing.TB) *records {
	key, salt := make([]byte, keyLength), make([]byte, saltLength)
	cipher, err := ciphersuite.NewGCM(key, salt, key, salt)
	require.NoError(t, err)
	return &records{cipher: cipher, replays: replaydetector.New(replayWindow, 1<<48-1), next: firstRecord}
}

func TestARecordOpensOnceAndOnlyUnchanged(t *testing.T) {
	r := mirrored(t)
	older := r.seal(protocol.ContentTypeApplicationData, []byte("older"))
	newer := r.seal(protocol.ContentTypeApplicationData, []byte("newer"))
	for _, at := range []int{0, 2, 4, 10, 14, 22, len(newer) - 1} {
		newer[at] ^= 2
		_, ok := r.open(newer)
		assert.False(t, ok, "byte %d", at)
		newer[at] ^= 2
	}
	for i, record := range [][]byte{newer, older} {
		o, ok := r.open(record)
		require.True(t, ok)
		assert.Equal(t, []string{"newer", "older"}[i], string(o.plain))
		assert.Equal(t, i == 0, o.accept())
		_, ok = r.open(record)
		assert.False(t, ok)
	}
}

// FuzzUnverified sends any packet from an address that is not verified, on a host that has a session.
func FuzzUnverified(f *testing.F) {
	f.Add(webtest.Check(webtest.NewName()))
	f.Add(mirrored(f).seal(protocol.ContentTypeApplicationData, make([]byte, 200)))
	f.Add([]byte{23, 0xfe, 0xfd, 0, 1, 0, 0, 0, 0, 0, 1, 0, 9, 1, 2, 3, 4, 5, 6, 7, 8, 9})
	f.Fuzz(func(t *testing.T, packet []byte) {
		var p porch
		s := NewServer(&p, &p, time.Second)
		resident := netip.AddrPortFrom(here.Addr(), 1)
		s.sessions.add(&session{username: username{webtest.NewName(), "page"}, records: mirrored(t), remote: resident}, resident)
		s.Receive(packet, here)
		assert.LessOrEqual(t, len(p.sent), len(packet))
		assert.Zero(t, p.knocks)
		assert.Nil(t, s.sessions.at(here))
	})
}

// FuzzSigned gets past the signatures and the cookie, which FuzzUnverified cannot guess. It
// sends a request with any username, and then a response with any attribute.
func FuzzSigned(f *testing.F) {
	name := webtest.NewName()
	f.Add(name, "page", name[nonceLength:], uint16(stun.AttrXORMappedAddress), []byte{0, 1, 0, 2, 10, 0, 0, 1})
	f.Add(name, "", "another password", uint16(stun.AttrMessageIntegrity), []byte{1})
	f.Fuzz(func(t *testing.T, name, fragment, password string, attribute uint16, value []byte) {
		if len(name)+len(fragment)+len(value) > maxPacket {
			t.Skip()
		}
		var p porch
		s := NewServer(&p, &p, time.Second)
		extra := stun.RawAttribute{Type: stun.AttrType(attribute), Value: value}
		request := build(stun.BindingRequest, stun.RawAttribute{Type: stun.AttrUsername, Value: []byte(name + ":" + fragment)},
			stun.RawAttribute{Type: stun.AttrICEControlling, Value: make([]byte, 8)},
			stun.RawAttribute{Type: stun.AttrPriority, Value: make([]byte, 4)},
			extra, stun.NewShortTermIntegrity(name), stun.Fingerprint)
		s.Receive(request, here)
		assert.LessOrEqual(t, len(p.sent), len(request))
		challenge := &stun.Message{Raw: p.sent}
		if challenge.Decode() != nil {
			return
		}
		id := stun.NewTransactionIDSetter(challenge.TransactionID)
		s.Receive(build(stun.BindingSuccess, id, extra, stun.NewShortTermIntegrity(password)), here)
		s.Receive(request, here)
		if p.knocks > 0 { // HMAC pads its key with zeros
			assert.Equal(t, strings.TrimRight(name[nonceLength:], "\x00"), strings.TrimRight(password, "\x00"))
		}
	})
}
