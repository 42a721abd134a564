// Package referral reads and writes the refusal that sends a client to another
// server, and judges where a host may send one. docs/wire-rooms.md defines both.
package referral

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/transport"
)

// A Referral is an address, and the ticket that admits the client there.
type Referral roomhook.Referral

// String returns the reason of the refusal.
func (r Referral) String() string { return r.Addr + " " + r.Ticket }

// Parse reads the reason of a refusal. It ignores words after the second.
func Parse(reason string) (Referral, error) {
	words := strings.SplitN(reason, " ", 3)
	if len(words) < 2 || !strings.HasPrefix(words[1], transport.TicketPrefix) {
		return Referral{}, errors.New("gave it no ticket")
	}
	return Referral{Addr: words[0], Ticket: words[1]}, nil
}

var (
	// origin matches the start of any address: a scheme, a host and a port.
	origin = regexp.MustCompile(`^(?:(webrtc|wss?)://)?([\w.-]+|\[[\w:.%]+\])(:\d{1,5})?`)
	pin    = regexp.MustCompile(`^#[0-9a-fA-F]{64}$`)
	path   = regexp.MustCompile(`^(/[\w./~%-]*)?$`)
	// A name's last label begins with a letter, or else a resolver may read it as a number.
	name = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z][a-z0-9-]*$`)

	sharedAddresses = netip.MustParsePrefix("100.64.0.0/10") // RFC 6598
)

type address struct {
	scheme, host, port, rest string
	ip                       netip.Addr // not valid if the host is a name
}

func parseAddress(text string) (a address, ok bool) {
	match := origin.FindStringSubmatch(text)
	if match == nil {
		return address{}, false
	}
	a = address{scheme: match[1], host: strings.ToLower(match[2]), port: match[3], rest: text[len(match[0]):]}
	literal := strings.Trim(a.host, "[]")
	if ip, err := netip.ParseAddr(literal); err == nil && ip.Is6() == (literal != a.host) {
		a.ip = ip.Unmap()
	}
	return a, true
}

func (a address) wellFormed() bool {
	if a.scheme == "ws" || a.scheme == "wss" {
		return (a.ip.IsValid() || name.MatchString(a.host)) && path.MatchString(a.rest)
	}
	return a.ip.IsValid() && a.port != "" && pin.MatchString(a.rest)
}

// A reach says how far inside the client's own network an address lies.
type reach int

const (
	public reach = iota
	private
	thisMachine
	nowhere // link-local, multicast or broadcast: no server of a fleet is there
)

func (a address) reach() reach {
	switch {
	case a.host == "localhost" || strings.HasSuffix(a.host, ".localhost") || a.ip.IsLoopback() || a.ip.IsUnspecified():
		return thisMachine
	case !a.ip.IsValid():
		return public
	case !a.ip.IsGlobalUnicast():
		return nowhere
	case a.ip.IsPrivate() || sharedAddresses.Contains(a.ip):
		return private
	}
	return public
}

// Check returns why a host that the client reached at the address from may not send it where r says.
func (r Referral) Check(from string) error {
	home, known := parseAddress(from)
	to, ok := parseAddress(r.Addr)
	switch {
	case !known:
		return errors.New("only a client that dialled an IP address or a URL can be")
	case !ok || !to.wellFormed():
		return fmt.Errorf("%s is neither an IP address and port with a fingerprint, nor a plain URL", r.Addr)
	case to.scheme != home.scheme && (home.scheme != "ws" || to.scheme != "wss"):
		return fmt.Errorf("%s is not dialled as %s was", r.Addr, from)
	case to.reach() == nowhere || to.reach() > home.reach():
		return fmt.Errorf("%s lies further inside the client's network than %s", r.Addr, from)
	// A name may resolve to anything. Only TLS shows that the server there is the one that was named.
	case to.scheme == "ws" && !to.ip.IsValid() && to.host != home.host:
		return fmt.Errorf("%s has another name than %s, and no TLS", r.Addr, from)
	}
	return nil
}
