package peer

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"time"

	"github.com/farcall/farcall/peer/internal/handshake"
)

// Config holds a peer's settings. The zero Config works.
type Config struct {
	// Certificate is this peer's identity. A dialler shows it to a listener that
	// has ClientCAs. The default is a new self-signed one, so the fingerprint
	// changes at each start; [LoadOrCreateCertificate] keeps it.
	// [Peer.SetCertificate] replaces it while the peer runs.
	Certificate *tls.Certificate
	// RootCAs verifies a listener that is dialled without a fingerprint. The
	// default is the system's roots.
	RootCAs *x509.CertPool
	// InsecureSkipVerify accepts any listener that is dialled without a
	// fingerprint, so anyone on the path can read and change the traffic.
	InsecureSkipVerify bool

	// ClientCAs, if set, admits only diallers with a certificate that one of these signed.
	ClientCAs *x509.CertPool
	// Admit decides who may connect. The default admits everyone.
	Admit AdmitFunc
	// Version is the application's version, in at most 255 bytes. A listener
	// that has one admits only diallers with the same.
	Version string

	// MaxConns limits the connections that are accepted. The default is 10,000.
	MaxConns int
	// MaxConnsPerAddr limits those from one IPv4 address or IPv6 /64. The
	// default is 1,024, and no limit for loopback.
	MaxConnsPerAddr int
	// MaxHandshakes limits the handshakes that are being accepted at once. The default is 1,024.
	MaxHandshakes int

	// Timeout is the silence after which a connection is lost. The default is 10 s.
	Timeout time.Duration
	// HandshakeTimeout limits an attempt to connect, admission included. The default is 5 s.
	HandshakeTimeout time.Duration
	// CloseTimeout limits how long a closed connection goes on delivering what
	// is queued. It gives up sooner if nothing arrives for 2 s. The default is 10 s.
	CloseTimeout time.Duration

	// MaxMessageSize limits a message, in bytes. A connection keeps to the lower
	// of its two ends' limits. The default is 4 MiB; the range is 2 KiB to 512 MiB.
	MaxMessageSize int
	// SendQueue limits the bytes that one connection queues for sending, where
	// a message counts as 48 more than its size. The last sixteenth is kept for
	// channels that have little queued. The default is 16 MiB.
	SendQueue int
	// MaxBuffered limits the bytes that all connections together have queued, in
	// both directions. Past it, those with the most are closed. The default is 1 GiB.
	MaxBuffered int
	// UnreliableTTL is how long an unreliable message may wait in the send
	// queue before it is dropped. The default is 500 ms. On WebSocket it does not wait.
	UnreliableTTL time.Duration
	// DisableRepeats stops this end from sending thin reliable traffic again
	// unasked while packets are being lost. That saves up to 24 KiB/s per
	// connection, and delays a lost message by at least a round trip.
	DisableRepeats bool
	// SocketBuffer is the size to ask for, for each of a UDP socket's buffers.
	// The system may grant less. With [New], it also limits the bytes that wait
	// for another kind of packet conn's WriteTo. The default is 4 MiB.
	SocketBuffer int

	// Logger hears of a panic in Admit, and of a socket that fails. The default is [slog.Default].
	Logger *slog.Logger
}

const (
	defaultConnsPerAddr = 1024
	minMessageLimit     = 2 << 10
	maxMessageLimit     = 512 << 20
	// forever stands for any longer duration, so that sums of times cannot overflow.
	forever = 20 * 365 * 24 * time.Hour
)

// withDefaults checks c, and fills in all but MaxConnsPerAddr and Certificate.
func (c Config) withDefaults() (Config, error) {
	if err := cmp.Or(
		setDefault("MaxConns", &c.MaxConns, 10_000),
		setDefault("MaxConnsPerAddr", &c.MaxConnsPerAddr, 0),
		setDefault("MaxHandshakes", &c.MaxHandshakes, 1024),
		setDuration("Timeout", &c.Timeout, 10*time.Second),
		setDuration("HandshakeTimeout", &c.HandshakeTimeout, 5*time.Second),
		setDuration("CloseTimeout", &c.CloseTimeout, 10*time.Second),
		setDefault("MaxMessageSize", &c.MaxMessageSize, 4<<20),
		setDefault("SendQueue", &c.SendQueue, 16<<20),
		setDefault("MaxBuffered", &c.MaxBuffered, 1<<30),
		setDuration("UnreliableTTL", &c.UnreliableTTL, 500*time.Millisecond),
		setDefault("SocketBuffer", &c.SocketBuffer, 4<<20),
	); err != nil {
		return c, err
	}
	switch {
	case c.MaxMessageSize < minMessageLimit || c.MaxMessageSize > maxMessageLimit:
		return c, fmt.Errorf("peer: Config.MaxMessageSize is %d; want %d to %d", c.MaxMessageSize, minMessageLimit, maxMessageLimit)
	case len(c.Version) > handshake.MaxAppVersion:
		return c, fmt.Errorf("peer: Config.Version has %d bytes; the limit is %d", len(c.Version), handshake.MaxAppVersion)
	}
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c, nil
}

func setDefault[T int | time.Duration](name string, field *T, value T) error {
	if *field < 0 {
		return fmt.Errorf("peer: Config.%s is %v; want a positive value, or 0 for the default", name, *field)
	}
	*field = cmp.Or(*field, value)
	return nil
}

func setDuration(name string, field *time.Duration, value time.Duration) error {
	if *field > 0 && *field < time.Millisecond {
		return fmt.Errorf("peer: Config.%s is %v; want at least 1ms (is a unit missing?)", name, *field)
	}
	*field = min(*field, forever)
	return setDefault(name, field, value)
}
