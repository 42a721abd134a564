package browser

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"strings"
)

// nonceLength is how much of a name is random. The browser's password follows.
const nonceLength = 24

const answerFormat = `v=0
o=- 0 0 IN %[1]s %[2]s
s=-
t=0 0
a=ice-lite
a=group:BUNDLE %[4]s
m=application %[3]d UDP/DTLS/SCTP webrtc-datachannel
c=IN %[1]s %[2]s
a=mid:%[4]s
a=ice-ufrag:%[5]s
a=ice-pwd:%[5]s
a=fingerprint:sha-256 %[6]s
a=setup:passive
a=sctp-port:5000
a=max-message-size:1200
a=candidate:1 1 udp 2130706431 %[2]s %[3]d typ host
a=end-of-candidates
`

// Answer invents what a gateway at the address, with that hash of its certificate, would answer to an offer.
func Answer(offer string, at netip.AddrPort, hash []byte) (string, error) {
	mid, password := attribute(offer, "mid"), attribute(offer, "ice-pwd")
	if mid == "" || password == "" {
		return "", errors.New("the browser's offer has no data channel")
	}
	family := "IP4"
	if at.Addr().Is6() {
		family = "IP6"
	}
	name := rand.Text()[:nonceLength] + password
	fingerprint := strings.ReplaceAll(fmt.Sprintf("% X", hash), " ", ":")
	answer := fmt.Sprintf(answerFormat, family, at.Addr(), at.Port(), mid, name, fingerprint)
	return strings.ReplaceAll(answer, "\n", "\r\n"), nil
}

func attribute(description, name string) string {
	for line := range strings.Lines(description) {
		if value, ok := strings.CutPrefix(line, "a="+name+":"); ok {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
