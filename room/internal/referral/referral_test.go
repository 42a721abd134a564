package referral

import (
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// vectors returns the rows of the page's table: from, to, and "yes" or "no". Nothing dials them.
func vectors(t testing.TB) [][]string {
	page, err := os.ReadFile("../../../docs/wire-rooms.md")
	require.NoError(t, err)
	text := strings.ReplaceAll(string(page), "#PIN", "#"+strings.Repeat("5a", 32))
	rows := regexp.MustCompile("(?m)^\\| `(.*)` \\| `(.*)` \\| (yes|no)").FindAllStringSubmatch(text, -1)
	require.Greater(t, len(rows), 15)
	return rows
}

func TestWireSaysWhereAClientGoes(t *testing.T) {
	for _, row := range vectors(t) {
		err := Referral{Addr: row[2]}.Check(row[1])
		assert.Equal(t, row[3] == "yes", err == nil, "%s: %v", row[0], err)
	}
}

func FuzzReferral(f *testing.F) {
	for _, row := range vectors(f) {
		f.Add(row[2] + " farcall-ticket.x")
	}
	f.Fuzz(func(t *testing.T, reason string) {
		r, err := Parse(reason)
		if err != nil {
			return
		}
		assert.True(t, strings.HasPrefix(reason, r.String()))
		if r.Check("192.0.2.1:7777") == nil { // the parser that dials must agree on what the address is
			where, _, _ := strings.Cut(r.Addr, "#")
			if to, err := netip.ParseAddrPort(where); err == nil {
				assert.True(t, to.Addr().IsGlobalUnicast() && !to.Addr().IsPrivate(), where)
			}
		}
		if r.Check("wss://example.com/") == nil {
			if u, err := url.Parse(r.Addr); err == nil {
				assert.True(t, u.Scheme == "wss" && u.User == nil && u.RawQuery == "" && u.Hostname() != "localhost", r.Addr)
			}
		}
	})
}
