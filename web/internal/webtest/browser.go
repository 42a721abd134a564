package webtest

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pion/dtls/v3"
	"github.com/pion/stun/v4"
	"github.com/pion/transport/v5/packetio"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/quiet"
	"github.com/farcall/farcall/internal/sleep"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/web/internal/association"
	"github.com/farcall/farcall/web/internal/link"
)

const (
	checkInterval   = 50 * time.Millisecond
	consentInterval = 5 * time.Second
	password        = "the/browser+s/password24"
)

// A Browser is the WebRTC of one page, for one connection: a small ICE agent, a
// whole dtls.Conn, and an association.
type Browser struct {
	network *netsim.Network
	name    string
	server  netip.AddrPort
	socket  atomic.Pointer[netsim.Conn]
	records *packetio.Buffer
	checked chan struct{} // closes at the first response to a check
	closed  chan struct{}
	closing sync.Once
	conn    *dtls.Conn
}

// NewBrowser returns a browser that will be on the network.
func NewBrowser(network *netsim.Network) *Browser {
	return &Browser{
		network: network, name: NewName(), records: packetio.NewBuffer(),
		checked: make(chan struct{}), closed: make(chan struct{}),
	}
}

// NewName returns a fresh name, as a page invents it.
func NewName() string { return rand.Text()[:24] + password }

// Check returns a browser's Binding request, with no attribute that it could leave out.
func Check(name string) []byte {
	return stun.MustBuild(stun.BindingRequest, stun.TransactionID, stun.NewUsername(name+":page"),
		stun.RawAttribute{Type: stun.AttrICEControlling, Value: make([]byte, 8)},
		stun.RawAttribute{Type: stun.AttrPriority, Value: []byte{1, 0, 0, 0}},
		stun.NewShortTermIntegrity(name), stun.Fingerprint).Raw
}

// Respond returns a browser's response to a packet, or nil unless that is a request with its password.
func Respond(packet []byte) []byte {
	m := &stun.Message{Raw: packet}
	if m.Decode() != nil || m.Type != stun.BindingRequest || stun.NewShortTermIntegrity(password).Check(m) != nil {
		return nil
	}
	return stun.MustBuild(stun.BindingSuccess, stun.NewTransactionIDSetter(m.TransactionID),
		stun.NewShortTermIntegrity(password), stun.Fingerprint).Raw
}

// From returns the option by which a peer dials a gateway's Addr with this browser, from a local address.
func (b *Browser) From(local string) peer.DialOption {
	return transport.Via(func(ctx context.Context, addr string, s transport.Settings) (transport.Path, error) {
		open, err := b.Connect(ctx, local, addr, s.Timeout)
		return transport.Path{Open: open, Addr: addr}, err
	}).(peer.DialOption)
}

// Connect opens the data channels.
func (b *Browser) Connect(ctx context.Context, local, addr string, timeout time.Duration) (carrier.Opener, error) {
	where, pin, _ := strings.Cut(strings.TrimPrefix(addr, "webrtc://"), "#")
	b.server = netip.MustParseAddrPort(where)
	if err := b.Move(local); err != nil {
		return nil, err
	}
	go b.check()
	pipe := association.New(path{b})
	err := b.makeKeys(ctx, pin)
	if err == nil {
		go b.open(pipe)
		err = pipe.Dial(ctx)
	}
	if err != nil {
		pipe.Close()
		return nil, err
	}
	return link.Opener(pipe, link.Config{Name: carrier.WebRTC, Dialled: true, Timeout: timeout}), nil
}

// Move gives the browser another address without its knowledge, as a NAT does.
func (b *Browser) Move(local string) error {
	socket, err := b.network.Listen(local)
	if err != nil {
		return err
	}
	if old := b.socket.Swap(socket); old != nil {
		_ = old.Close()
	}
	go b.read(socket)
	return nil
}

// Quit closes the page, with no goodbye.
func (b *Browser) Quit() {
	b.closing.Do(func() {
		if b.conn != nil {
			_ = b.conn.Close()
		}
		close(b.closed)
		_ = b.records.Close()
		_ = b.socket.Load().Close()
	})
}

func (b *Browser) send(packet []byte) { _, _ = b.socket.Load().WriteToUDPAddrPort(packet, b.server) }

func (b *Browser) check() {
	for {
		b.send(Check(b.name))
		wait := checkInterval
		if b.isChecked() {
			wait = consentInterval
		}
		if !sleep.For(wait, b.closed) {
			return
		}
	}
}

func (b *Browser) isChecked() bool {
	select {
	case <-b.checked:
		return true
	default:
		return false
	}
}

func (b *Browser) read(socket *netsim.Conn) {
	buf := make([]byte, 1500)
	for {
		n, _, err := socket.ReadFromUDPAddrPort(buf)
		if err != nil {
			return
		}
		packet := buf[:n]
		switch response := Respond(packet); {
		case response != nil:
			b.send(response)
			b.send(Check(b.name)) // ICE's triggered check
		case !stun.IsMessage(packet):
			_, _ = b.records.Write(packet, nil)
		case !b.isChecked():
			close(b.checked)
		}
	}
}

func (b *Browser) makeKeys(ctx context.Context, pin string) (err error) {
	select {
	case <-b.checked:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	b.conn, err = dtls.ClientWithOptions(recordConn{b.records, b}, &net.UDPAddr{},
		dtls.WithSRTPProtectionProfiles(dtls.SRTP_AEAD_AES_128_GCM),
		dtls.WithFlightInterval(100*time.Millisecond),
		dtls.WithLoggerFactory(quiet.Logger{}),
		dtls.WithInsecureSkipVerify(true),
		dtls.WithVerifyConnection(func(s *dtls.State) error {
			if hash := sha256.Sum256(s.PeerCertificates[0]); hex.EncodeToString(hash[:]) != pin {
				return errors.New("another certificate")
			}
			return nil
		}))
	if err != nil {
		return err
	}
	return b.conn.HandshakeContext(ctx)
}

// open hands the pipe what DTLS has opened.
func (b *Browser) open(pipe *association.Pipe) {
	defer pipe.End()
	buf := make([]byte, 1500)
	for {
		n, err := b.conn.Read(buf)
		if err != nil {
			return
		}
		pipe.Feed(bytes.Clone(buf[:n]))
	}
}

// path is the browser as its association sees it.
type path struct{ b *Browser }

func (p path) Send(packet []byte)     { _, _ = p.b.conn.Write(packet) }
func (p path) Remote() netip.AddrPort { return p.b.server }
func (p path) Close()                 { p.b.Quit() }

// recordConn is the network as pion/dtls sees it.
type recordConn struct {
	*packetio.Buffer
	b *Browser
}

func (c recordConn) ReadFrom(buf []byte) (int, net.Addr, error) {
	n, _, err := c.Read(buf, nil)
	return n, &net.UDPAddr{}, err
}

func (c recordConn) WriteTo(packet []byte, _ net.Addr) (int, error) {
	c.b.send(packet)
	return len(packet), nil
}

func (c recordConn) SetDeadline(t time.Time) error  { return c.SetReadDeadline(t) }
func (recordConn) SetWriteDeadline(time.Time) error { return nil }
func (recordConn) LocalAddr() net.Addr              { return &net.UDPAddr{} }
