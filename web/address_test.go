package web

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnUnspecifiedAddressBecomesOneOfTheMachines(t *testing.T) {
	public, err := publicAddr("", &net.UDPAddr{IP: net.IPv6unspecified, Port: 7777})
	require.NoError(t, err)
	require.EqualValues(t, 7777, public.Port())
	own, err := net.InterfaceAddrs()
	require.NoError(t, err)
	require.True(t, slices.ContainsFunc(own, func(a net.Addr) bool {
		return strings.HasPrefix(a.String(), public.Addr().String()+"/")
	}), "%v is none of %v", public, own)
}

func FuzzAddress(f *testing.F) {
	f.Add("webrtc://192.0.2.1:7777#" + strings.Repeat("ab", 32))
	f.Add("webrtc://[2001:db8::1%eth0]:0#ab")
	f.Fuzz(func(t *testing.T, text string) {
		a, err := parseRTCAddress(text)
		if err != nil {
			return
		}
		require.NotContains(t, a.String(), "\n", "it goes into a session description")
		again, err := parseRTCAddress(a.String())
		require.NoError(t, err)
		require.Equal(t, a, again)
	})
}
