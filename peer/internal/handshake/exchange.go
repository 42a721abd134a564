package handshake

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/dtls/v3"
	"github.com/pion/srtp/v3"
	"github.com/pion/transport/v5/deadline"

	"github.com/farcall/farcall/internal/quiet"
	"github.com/farcall/farcall/peer/internal/seal"
)

const (
	// ResendInterval is how often an unanswered handshake packet is sent again.
	ResendInterval = 200 * time.Millisecond

	// recordMTU leaves room in 1,200 bytes for our header, and for the record and
	// fragment headers, which pion/dtls adds on top.
	recordMTU = 1200 - FlightOverhead - 64
	// maxQueue holds a chain of 64 KiB that comes in one burst.
	maxQueue = 64
)

var errNoCipher = errors.New("no cipher in common")

// A Result is what an exchange yields.
type Result struct {
	Keys         seal.Keys
	Certificates [][]byte // the other end's, in DER; it holds the key of the first
}

// An Exchange is one DTLS handshake. Its methods are safe for concurrent use.
type Exchange struct {
	pipe   pipe
	intake intake
	conn   atomic.Pointer[dtls.Conn]
}

// NewExchange returns an exchange that sends its records with send, which may
// not keep them. It must be closed.
func NewExchange(send func(records []byte)) *Exchange {
	return &Exchange{pipe: pipe{
		pacer: pacer{send: send}, in: make(chan []byte, maxQueue), closed: make(chan struct{}), deadline: deadline.New(), endTurn: func() {},
	}}
}

// Feed takes records from the other end. It never blocks, and does not keep them.
func (e *Exchange) Feed(records []byte) {
	if !e.intake.allows(records) {
		return
	}
	select {
	case e.pipe.in <- bytes.Clone(records):
	default:
	}
}

// Client runs the dialler's side. verify judges the listener's certificates.
// cert, if not nil, is shown to a listener that asks for one.
func (e *Exchange) Client(ctx context.Context, cert *tls.Certificate, verify func(chain [][]byte) error) (Result, error) {
	opts := []dtls.ClientOption{
		dtls.WithInsecureSkipVerify(true), // verify does it instead
		dtls.WithVerifyConnection(func(s *dtls.State) error { return verify(s.PeerCertificates) }),
	}
	if cert != nil {
		opts = append(opts, dtls.WithCertificates(*cert))
	}
	for _, o := range commonOptions() {
		opts = append(opts, o)
	}
	conn, err := dtls.ClientWithOptions(&e.pipe, &net.UDPAddr{}, opts...)
	if err != nil {
		return Result{}, err
	}
	return e.run(ctx, conn, true)
}

// Server runs the listener's side, up to its last flight, which [Exchange.Finish] sends.
func (e *Exchange) Server(ctx context.Context, cert tls.Certificate, askForCertificate bool, turns Turns) (Result, error) {
	e.pipe.last.hold()
	conn, err := e.server(cert, askForCertificate, turns)
	if err != nil {
		return Result{}, err
	}
	return e.run(ctx, conn, false)
}

// Finish sends the listener's last flight. Call it once sealed packets can be taken. The
// exchange must then stay open until the dialler's first one shows that the flight arrived.
func (e *Exchange) Finish() {
	if records := e.pipe.last.release(); records != nil {
		e.pipe.pacer.write(records)
	}
}

// PlainServer is like Server and Finish, for a client that goes on speaking DTLS, as a browser does.
func (e *Exchange) PlainServer(ctx context.Context, cert tls.Certificate, turns Turns) (*dtls.State, error) {
	conn, err := e.server(cert, false, turns)
	if err != nil {
		return nil, err
	}
	e.conn.Store(conn)
	if err := conn.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	state, ok := conn.ConnectionState()
	if !ok {
		return nil, errNoCipher
	}
	return &state, nil
}

func (e *Exchange) server(cert tls.Certificate, askForCertificate bool, turns Turns) (*dtls.Conn, error) {
	e.pipe.turns = turns
	opts := []dtls.ServerOption{
		dtls.WithCertificates(cert),
		dtls.WithInsecureSkipVerifyHello(true), // our own cookie came first, and costs no state
	}
	if askForCertificate {
		// Admission checks the chain, and so can say why it refuses.
		opts = append(opts, dtls.WithClientAuth(dtls.RequestClientCert))
	}
	for _, o := range commonOptions() {
		opts = append(opts, o)
	}
	return dtls.ServerWithOptions(&e.pipe, &net.UDPAddr{}, opts...)
}

func commonOptions() []dtls.Option {
	return []dtls.Option{
		dtls.WithCipherSuites(dtls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, dtls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256),
		dtls.WithSRTPProtectionProfiles(dtls.SRTP_AEAD_AES_128_GCM),
		dtls.WithExtendedMasterSecret(dtls.RequireExtendedMasterSecret),
		dtls.WithFlightInterval(ResendInterval),
		dtls.WithDisableRetransmitBackoff(true),
		dtls.WithMTU(recordMTU),
		dtls.WithLoggerFactory(quiet.Logger{}),
	}
}

func (e *Exchange) run(ctx context.Context, conn *dtls.Conn, client bool) (Result, error) {
	e.conn.Store(conn)
	if err := conn.HandshakeContext(ctx); err != nil {
		return Result{}, err
	}
	state, ok := conn.ConnectionState()
	if _, agreed := conn.SelectedSRTPProtectionProfile(); !ok || !agreed {
		return Result{}, errNoCipher
	}
	cfg := srtp.Config{Profile: seal.Profile}
	if err := cfg.ExtractSessionKeysFromDTLS(&state, client); err != nil {
		return Result{}, fmt.Errorf("exporting keys: %w", err)
	}
	return Result{Keys: cfg.Keys, Certificates: state.PeerCertificates}, nil
}

// Close lets the DTLS connection go, without the alert that it would send.
func (e *Exchange) Close() {
	_ = e.pipe.Close()
	if conn := e.conn.Swap(nil); conn != nil {
		_ = conn.Close() // it has nowhere to write, so nothing to report
	}
}

// A pipe is the network as pion/dtls sees it.
type pipe struct {
	pacer    pacer
	last     lastFlight
	in       chan []byte
	deadline *deadline.Deadline
	once     sync.Once
	closed   chan struct{}
	turns    Turns
	endTurn  func() // ReadFrom's own
}

// ReadFrom spans a turn: pion/dtls reads again only once it has answered what it read.
func (p *pipe) ReadFrom(b []byte) (int, net.Addr, error) {
	p.endTurn()
	select {
	case records := <-p.in:
		p.endTurn = p.turns.take(p.deadline.Done())
		return copy(b, records), &net.UDPAddr{}, nil
	case <-p.deadline.Done():
		return 0, nil, context.DeadlineExceeded
	case <-p.closed:
		return 0, nil, net.ErrClosed
	}
}

func (p *pipe) WriteTo(b []byte, _ net.Addr) (int, error) {
	if !p.last.keeps(b) {
		p.pacer.write(b)
	}
	return len(b), nil
}

func (p *pipe) Close() error {
	p.pacer.stop()
	p.once.Do(func() { close(p.closed) })
	return nil
}

func (p *pipe) SetReadDeadline(t time.Time) error {
	p.deadline.Set(t)
	return nil
}

func (p *pipe) SetDeadline(t time.Time) error  { return p.SetReadDeadline(t) }
func (*pipe) SetWriteDeadline(time.Time) error { return nil }
func (*pipe) LocalAddr() net.Addr              { return &net.UDPAddr{} }
