// Package association is the pipe of a pair of data channels, outside a browser:
// pion/sctp, behind a filter that makes it fit for a game.
//
// SCTP numbers, reassembles and resends. The link above it does the congestion
// control, so nothing waits in SCTP's queue, where it would grow stale.
package association

import (
	"context"
	"fmt"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/pion/sctp"

	"github.com/farcall/farcall/internal/congestion"
	"github.com/farcall/farcall/internal/quiet"
	"github.com/farcall/farcall/web/internal/link"
)

const (
	// mtu is what browsers use. With DTLS, UDP and IPv6 it stays within 1,280 bytes.
	mtu = 1191
	// By default pion/sctp waits between a second and a minute before it retransmits.
	minRTOMillis = 100
	maxRTOMillis = 1000
	// receiveBuffer and maxFragments bound what waits for reassembly.
	receiveBuffer = 512 << 10
	maxFragments  = 1024
	// maxHeld is how many of our messages SCTP may hold. It is above what the link lets be
	// unconfirmed, so only an end that acknowledges to the link, and not to SCTP, reaches it.
	maxHeld = 6 << 10
)

// A Path carries SCTP packets, authenticated and encrypted. No method blocks.
type Path interface {
	// Send does not keep the packet.
	Send(packet []byte)
	Remote() netip.AddrPort
	Close()
}

// A Pipe implements [link.Pipe], once Accept or Dial has succeeded. It must be closed in any case.
type Pipe struct {
	conn    conn
	assoc   *sctp.Association
	written atomic.Uint32
}

// New returns a pipe on a path, which it then owns.
func New(path Path) *Pipe {
	p := &Pipe{}
	p.conn.init(path)
	return p
}

func (p *Pipe) options() []sctp.AssociationOption {
	return []sctp.AssociationOption{
		sctp.WithNetConn(&p.conn),
		sctp.WithLoggerFactory(quiet.Logger{}),
		sctp.WithEnableInterleaving(false),
		sctp.WithMTU(mtu),
		sctp.WithMaxReceiveBufferSize(receiveBuffer),
		sctp.WithMaxReassemblyQueueEntries(maxFragments),
		sctp.WithMinCwnd(2 * congestion.MaxWindow),
		sctp.WithRTOMin(minRTOMillis),
		sctp.WithRTOMax(maxRTOMillis),
	}
}

// Accept answers SCTP's handshake.
func (p *Pipe) Accept(ctx context.Context) error { return connect(ctx, p, sctp.ServerWithOptions) }

// Dial begins SCTP's handshake, as a browser does.
func (p *Pipe) Dial(ctx context.Context) error { return connect(ctx, p, sctp.ClientWithOptions) }

func connect[Option any](ctx context.Context, p *Pipe, role func(...Option) (*sctp.Association, error)) (err error) {
	defer context.AfterFunc(ctx, p.End)()
	var options []Option
	for _, o := range p.options() {
		options = append(options, o.(Option)) // each is good for both roles
	}
	if p.assoc, err = role(options...); err != nil {
		return fmt.Errorf("SCTP handshake: %w", err)
	}
	stream, err := p.assoc.OpenStream(0, sctp.PayloadTypeWebRTCBinary)
	if err != nil {
		return fmt.Errorf("SCTP stream: %w", err)
	}
	stream.SetReliabilityParams(true, sctp.ReliabilityTypeReliable, 0)
	p.conn.stream = stream
	// Past its deadline, a read returns what there is without blocking, so SCTP's own
	// reader can deliver. TestPionReadsPastItsDeadline, in peer/internal/lane, pins that.
	if err := stream.SetReadDeadline(time.Unix(1, 0)); err != nil {
		return fmt.Errorf("SCTP stream: %w", err)
	}
	return nil
}

// Feed takes a packet from the path, and keeps it.
func (p *Pipe) Feed(packet []byte) { p.conn.feed(packet) }

// End says that the other end has closed the path. What came before is still delivered.
func (p *Pipe) End() { p.conn.end() }

// Moved says that the path's address has changed.
func (p *Pipe) Moved(from, to netip.AddrPort) {
	if r := p.conn.receiver.Load(); r != nil {
		(*r).Moved(from, to)
	}
}

// Start implements [link.Pipe], as do the methods that follow.
func (p *Pipe) Start(r link.Receiver) { p.conn.start(r) }

// Write ignores a failure, which the reader reports.
func (p *Pipe) Write(message []byte) {
	p.written.Add(1)
	_, _ = p.conn.stream.WriteSCTP(message, sctp.PayloadTypeWebRTCBinary)
}

// Full goes by SCTP's acknowledgements. Each message is one chunk.
func (p *Pipe) Full() bool { return p.written.Load()-p.conn.filter.acked.Load() >= maxHeld }

// Remote asks the path.
func (p *Pipe) Remote() netip.AddrPort { return p.conn.path.Remote() }

// Close drops what SCTP holds.
func (p *Pipe) Close() {
	p.conn.end()
	if p.assoc != nil {
		_ = p.assoc.Close() // only passes on conn's result
	}
	p.conn.path.Close()
}
