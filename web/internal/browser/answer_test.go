package browser

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheAnswerIsTheDocumentedOne(t *testing.T) {
	page, err := os.ReadFile("../../../docs/wire-web.md")
	require.NoError(t, err)
	_, documented, _ := strings.Cut(strings.ReplaceAll(string(page), "\r\n", "\n"), "```text\n")
	documented, _, _ = strings.Cut(documented, "```")

	const password = "a+password/of+24+letters"
	answer, err := Answer("v=0\r\na=ice-pwd:"+password+"\r\na=mid:7\r\n", netip.MustParseAddrPort("[2001:db8::1]:80"), []byte{0x0a, 0xbc})
	require.NoError(t, err)
	name := attribute(answer, "ice-ufrag")
	assert.Equal(t, password, name[nonceLength:])
	assert.Equal(t, strings.NewReplacer(
		"IP4", "IP6", "IP", "2001:db8::1", "PORT", "80", "MID", "7", "NAME", name, "FINGERPRINT", "0A:BC", "\n", "\r\n",
	).Replace(documented), answer)

	_, err = Answer("v=0\r\n", netip.AddrPort{}, nil)
	require.ErrorContains(t, err, "no data channel")
}
