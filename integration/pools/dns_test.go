package pools

import (
	"context"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/dns/dnsmessage"

	"github.com/farcall/farcall/rpc3"
)

// resolverOf returns a resolver that asks only a server of the test's own, on loopback. That knows one name.
func resolverOf(t *testing.T, name string, ips ...string) *net.Resolver {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, socket.Close()) })
	go func() {
		buf := make([]byte, 1500)
		for {
			n, from, err := socket.ReadFrom(buf)
			var m dnsmessage.Message
			if err != nil || m.Unpack(buf[:n]) != nil {
				return
			}
			answer(&m, name, ips)
			packed, _ := m.Pack()
			_, _ = socket.WriteTo(packed, from)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", socket.LocalAddr().String())
	}}
}

func answer(m *dnsmessage.Message, name string, ips []string) {
	question := m.Questions[0]
	m.Response, m.Authoritative = true, true
	if question.Name.String() != name {
		m.RCode = dnsmessage.RCodeNameError
		return
	}
	for _, text := range ips {
		record := dnsmessage.Resource{Header: dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class}}
		switch ip := netip.MustParseAddr(text); {
		case ip.Is4() && question.Type == dnsmessage.TypeA:
			record.Body = &dnsmessage.AResource{A: ip.As4()}
		case ip.Is6() && question.Type == dnsmessage.TypeAAAA:
			record.Body = &dnsmessage.AAAAResource{AAAA: ip.As16()}
		default:
			continue
		}
		m.Answers = append(m.Answers, record)
	}
}

func TestResolveDNSGivesEachRecordWithTheNameAndThePin(t *testing.T) {
	resolver := resolverOf(t, "shop.test.", "127.0.0.2", "127.0.0.3", "::1")
	addrs, err := rpc3.ResolveDNS("shop.test.:7777#abc", resolver)(t.Context())
	require.NoError(t, err)
	assert.ElementsMatch(t, []string{"shop.test@127.0.0.2:7777#abc", "shop.test@127.0.0.3:7777#abc", "shop.test@[::1]:7777#abc"}, addrs)

	_, err = rpc3.ResolveDNS("other.test.:7777", resolver)(t.Context())
	assert.ErrorContains(t, err, "no such host")
	_, err = rpc3.ResolveDNS("shop.test.", resolver)(t.Context())
	assert.ErrorContains(t, err, "name:port")
}

func TestTheNameBeforeAnAddressIsTheOneThatIsVerified(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.start(0)
		pool := s.pool(0, rpc3.PoolConfig{Resolve: rpc3.ResolveList("shop.test@" + host(0) + ":7777")})
		assert.ErrorContains(t, s.call(pool.Target(), 1).err, "wanted to match shop.test")
	})
}
