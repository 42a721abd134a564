package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/web"
)

// Config holds a member's settings. The zero Config works.
type Config struct {
	// URL lists servers of a NATS cluster that has JetStream, with commas between them.
	// The default is to embed a NATS server, which only this machine can reach; see [Member.URL].
	URL string
	// Options give NATS credentials and TLS, as nats.UserCredentials and nats.RootCAs do.
	// Whatever they say, a member never stops reconnecting, and buffers nothing meanwhile.
	// With nats.RetryOnFailedConnect, [Join] waits for a NATS that is not there yet.
	Options []nats.Option
	// Name tells the fleet from others on the same cluster. It has up to 64 letters, digits,
	// "-" and "_". The default is "default".
	Name string
	// Replicas is how many NATS servers hold the list, if this member is the one that
	// creates it. The default is 3 on a cluster, and otherwise 1. The most is 5.
	Replicas int

	// Host's rooms are listed, and its clients' joins reach all servers. The default is no rooms.
	Host *room.Host
	// Services are the names under which [Member.Resolve] finds this server.
	Services []string
	// Identities has a value of each type that peer.Config.Admit returns, such as Player{}, besides
	// Go's own strings and numbers. A client with another type of identity joins only rooms of the
	// server that it dialled, and so does one whose identity takes over 512 bytes with its type's name.
	Identities []any

	// PublicAddr is where clients reach the peer, as "IP" or "IP:port". The default is the peer's
	// own address. If that is unspecified, as after Listen(":7777"), it is good on this machine only.
	PublicAddr string
	// Gateway lets clients that came by WebRTC be sent to this server. It must be the peer's.
	Gateway *web.Gateway
	// WebSocketURL does that for those that came by WebSocket, as "wss://eu3.example.com/farcall/"
	// would. It must lead to this server alone, and have no query.
	WebSocketURL string
}

const maxReplicas = 5

var (
	fleetName = regexp.MustCompile(`^[\w-]{1,64}$`)
	// socketURL is the form that clients follow; docs/wire-rooms.md gives it.
	socketURL = regexp.MustCompile(`^wss?://([\w.-]+|\[[\w:.]+\])(:\d{1,5})?(/[\w./~%-]*)?$`)
)

func (c Config) withDefaults(server *peer.Peer) (Config, error) {
	c.Name, c.Services = cmp.Or(c.Name, "default"), slices.Clone(c.Services)
	switch {
	case !fleetName.MatchString(c.Name):
		return c, fmt.Errorf(`Config.Name is %q; want up to 64 letters, digits, "-" and "_"`, c.Name)
	case c.Replicas < 0 || c.Replicas > maxReplicas:
		return c, fmt.Errorf("Config.Replicas is %d; want 1 to %d, or 0 for the default", c.Replicas, maxReplicas)
	case c.URL == "" && (len(c.Options) > 0 || c.Replicas > 1):
		return c, errors.New("Config.Options or Replicas is set, but there is no URL of a NATS cluster")
	case slices.Contains(c.Services, ""):
		return c, errors.New("one of Config.Services is empty")
	case c.WebSocketURL != "" && (!socketURL.MatchString(c.WebSocketURL) || len(c.WebSocketURL) > roomhook.MaxAddr):
		return c, fmt.Errorf(`Config.WebSocketURL is %q; want "wss://host/path" or "ws://host/path", with no query, in at most %d bytes`,
			c.WebSocketURL, roomhook.MaxAddr)
	case server == nil && (c.Host != nil || len(c.Services) > 0):
		return c, errors.New("a member with a Host or Services needs the peer that listens")
	case server == nil:
		return c, nil
	case !transport.PeerOf(server).Listens():
		return c, errors.New("the peer does not listen; a program that only dials passes nil")
	}
	addr, err := publicAddr(c.PublicAddr, server)
	c.PublicAddr = addr.String()
	return c, err
}

// subject returns one of the fleet's subjects on NATS.
func (c Config) subject(name string) string { return "farcall." + c.Name + "." + name }

func publicAddr(given string, server *peer.Peer) (netip.AddrPort, error) {
	own, ownErr := netip.ParseAddrPort(server.Addr().String())
	addr, err := netip.ParseAddrPort(cmp.Or(given, server.Addr().String()))
	if ip, ipErr := netip.ParseAddr(strings.Trim(given, "[]")); ipErr == nil {
		addr, err = netip.AddrPortFrom(ip, own.Port()), ownErr
	}
	if err != nil || addr.Port() == 0 {
		return addr, fmt.Errorf(`Config.PublicAddr is %q, and the peer is at %q; want "IP" or "IP:port", as clients follow no name`, given, server.Addr())
	}
	return addr, nil
}
