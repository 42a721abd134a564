package web

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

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
