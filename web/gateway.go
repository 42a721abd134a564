package web

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"path"
	"slices"
	"strings"

	"github.com/coder/websocket"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/web/internal/link"
	"github.com/farcall/farcall/web/internal/rtc"
	"github.com/farcall/farcall/web/internal/ws"
)

// Config holds a gateway's settings. The zero Config works.
type Config struct {
	// PublicAddr is where browsers reach the peer's UDP port, as "IP" or "IP:port".
	// The default is the peer's own address. If that is unspecified, as after
	// Listen(":7777"), it is the machine's first IPv4 address, loopback last.
	PublicAddr string
	// Origins lists the other sites whose pages may open a WebSocket, as patterns for
	// [path.Match] such as "*.example.com" or "https://example.com:8443". A page from
	// the gateway's own host and port always may, and so may a client that is no browser.
	Origins []string
	// ClientAddr returns the address of a WebSocket's client, for a gateway behind a
	// proxy. Bans and limits go by it, so read only a header that the proxy overwrites.
	// An error refuses the request. The default is the address that the request came from.
	ClientAddr func(*http.Request) (netip.Addr, error)
}

// A Gateway accepts a peer's connections from the web. [Accept] makes one. It lasts
// as long as the peer, and is safe for concurrent use.
type Gateway struct {
	peer    transport.Peer
	cfg     Config
	public  netip.AddrPort
	sockets transport.Door
}

// Accept has a listening peer accept WebRTC on its UDP port from now on. The
// gateway is the [http.Handler] that accepts WebSocket for it. A peer can have one gateway.
func Accept(server *peer.Peer, cfg Config) (*Gateway, error) {
	g, err := accept(server, cfg)
	if err != nil {
		return nil, fmt.Errorf("web: %w", err)
	}
	return g, nil
}

func accept(server *peer.Peer, cfg Config) (*Gateway, error) {
	if server == nil {
		return nil, errors.New("the peer is nil")
	}
	cfg.Origins = slices.Clone(cfg.Origins)
	for _, pattern := range cfg.Origins {
		if err := checkOrigin(pattern); err != nil {
			return nil, fmt.Errorf("Config.Origins has %q: %w", pattern, err)
		}
	}
	public, err := publicAddr(cfg.PublicAddr, server.Addr())
	if err != nil {
		return nil, err
	}
	p := transport.PeerOf(server)
	if err := p.ShareSocket(rtc.NewServer(p.Socket(), p.NewDoor(), p.Settings().Timeout).Receive); err != nil {
		return nil, err
	}
	return &Gateway{peer: p, cfg: cfg, public: public, sockets: p.NewDoor()}, nil
}

// checkOrigin refuses a pattern that would not do what it seems to. An empty one matches the
// origin "null", which any site can give its frames. One with a path matches nothing.
func checkOrigin(pattern string) error {
	host := pattern
	if _, rest, hasScheme := strings.Cut(pattern, "://"); hasScheme {
		host = rest
	}
	if host == "" || strings.Contains(host, "/") {
		return errors.New(`want "host" or "scheme://host", with no path`)
	}
	_, err := path.Match(pattern, "")
	return err
}

// Addr returns what a browser dials for WebRTC: "webrtc://IP:port#hash". It lasts as
// long as the peer's certificate, whose hash it has. A new certificate, even for the
// same key, makes a new address, and leaves open connections alone.
func (g *Gateway) Addr() string {
	return rtcAddress{where: g.public, hash: sha256.Sum256(g.peer.Certificate())}.String()
}

// ServeHTTP serves the JavaScript client at any path that ends in "/farcall.js", and
// accepts a WebSocket at any other. It returns once the client has been admitted or refused.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if path.Base(r.URL.Path) == scriptName {
		serveScript(w, r)
		return
	}
	if !strings.Contains(strings.ToLower(r.Header.Get("Upgrade")), "websocket") {
		w.Header().Set("Upgrade", "websocket")
		http.Error(w, "This is a Farcall gateway. Connect with a WebSocket, or load "+scriptName+".", http.StatusUpgradeRequired)
		return
	}
	from, err := g.clientAddr(r)
	if err != nil {
		http.Error(w, "the client's address is unknown: "+err.Error(), http.StatusBadRequest)
		return
	}
	handshake, err := g.sockets.Begin(from)
	if err != nil {
		w.Header().Set(refusalHeader, refusalOf(err))
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer handshake.End()
	conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{OriginPatterns: g.cfg.Origins})
	if err != nil {
		return // it has answered the request
	}
	// The client is told of a refusal, and nobody here waits for the outcome.
	_ = handshake.Accept(link.Opener(ws.New(conn, from), link.Config{Name: carrier.WebSocket, Timeout: g.peer.Settings().Timeout}))
}

func (g *Gateway) clientAddr(r *http.Request) (netip.AddrPort, error) {
	direct, _ := netip.ParseAddrPort(r.RemoteAddr)
	ip := direct.Addr()
	if g.cfg.ClientAddr != nil {
		var err error
		if ip, err = g.cfg.ClientAddr(r); err != nil {
			return direct, err
		}
	}
	if !ip.IsValid() {
		return direct, errors.New("it is no IP address; the server should set web.Config.ClientAddr")
	}
	return netip.AddrPortFrom(ip.Unmap(), direct.Port()), nil
}

// refusalHeader tells a Go client why it got no WebSocket. A browser shows its page no such response.
const refusalHeader = "Farcall-Refusal"

var refusals = map[string]error{"full": peer.ErrFull, "banned": peer.ErrBanned}

func refusalOf(err error) (name string) {
	for known, kind := range refusals {
		if errors.Is(err, kind) {
			name = known
		}
	}
	return cmp.Or(name, "closed")
}
