package rtc

import (
	"errors"
	"net"
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pion/dtls/v3/pkg/crypto/ciphersuite"
	"github.com/pion/dtls/v3/pkg/protocol"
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
