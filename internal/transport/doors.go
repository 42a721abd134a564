package transport

import (
	"context"
	"crypto/tls"
	"net"
	"net/netip"
	"time"

	"github.com/pion/dtls/v3"

	"github.com/farcall/farcall/internal/carrier"
)

// This file is what a package needs to give a peer another kind of carrier.

// Via returns a peer.DialOption that has dial open the carrier, if the address has a scheme such as "wss://".
var Via func(dial DialFunc) any

// A DialFunc makes a path to the address. Its caller then calls the opener, once.
type DialFunc func(ctx context.Context, addr string, s Settings) (Path, error)

// A Path is the way to a listener.
type Path struct {
	Open carrier.Opener
	// Addr becomes peer.Conn.DialledAddr.
	Addr string
}

// Settings is the part of a peer's configuration that concerns a carrier.
type Settings struct {
	// Timeout is the silence after which a carrier is broken.
	Timeout time.Duration
	// TLS says how a dialler verifies a server that speaks TLS. It is nil for the system's way.
	TLS *tls.Config
}

// Carriers is the part of a [Peer] that concerns other kinds of carrier.
type Carriers interface {
	Settings() Settings
	// Certificate returns the DER of the certificate that a dialler is shown now.
	Certificate() []byte
	// ShareSocket offers guest each packet that is not sealed, ahead of the peer's own
	// handshakes. guest reports whether it took the packet, and must neither block nor
	// keep it. A peer has one guest at most, and only if it listens.
	ShareSocket(guest func(data []byte, from netip.AddrPort) (taken bool)) error
	// Socket returns the peer's socket.
	Socket() Socket
	// NewDoor returns a door that shares its room with no other.
	NewDoor() Door
}

// A Socket sends UDP packets. Write does not wait, nor keep data.
type Socket interface {
	Addr() net.Addr
	Write(data []byte, to netip.AddrPort) error
}

// A Door limits the handshakes of one kind of carrier, as the peer limits its own.
type Door interface {
	// Begin starts a handshake with a verified address, and does not block. It fails
	// if there is no room, or if the peer has stopped making connections.
	Begin(from netip.AddrPort) (Handshake, error)
}

// A Handshake is a connection on its way in. It is safe for concurrent use.
type Handshake interface {
	// Context ends when the handshake has run out of time, or has been pushed out by another.
	Context() context.Context
	// DTLS returns a key exchange that sends its flights with send. Call it once at most.
	DTLS(send func(records []byte)) KeyExchange
	// Accept is like [Peer.Accept], in the time that is left.
	Accept(open carrier.Opener) error
	// End gives the place up. It must be called, once.
	End()
}

// A KeyExchange is the server's side of a DTLS handshake, with the peer's certificate.
type KeyExchange interface {
	// Feed takes the client's records. It never blocks, and does not keep them.
	Feed(records []byte)
	// Run returns once the keys are made. The exchange goes on repeating its last flight when asked.
	Run() (*dtls.State, error)
	// Close must be called, and may be called again. Nothing is sent once it has returned.
	Close()
}
