// Package lane gives a connection its two lanes over one link: reliable
// bundles through pion/sctp, and unreliable ones as plain datagrams.
//
// SCTP runs one unordered stream whose messages each fit one chunk. It notices
// losses and removes duplicates; the link resends, and does the congestion control.
package lane

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/pion/sctp"

	"github.com/farcall/farcall/internal/fifo"
	"github.com/farcall/farcall/peer/internal/congestion"
	"github.com/farcall/farcall/peer/internal/link"
	"github.com/farcall/farcall/peer/internal/quiet"
)

const (
	// maxOutstanding bounds the bundles that SCTP holds for retransmission.
	maxOutstanding = 4096

	// By default pion/sctp waits between a second and a minute before it retransmits.
	minRTOMillis = 100
	maxRTOMillis = 1000
	// longestAckWait is how long its tail-loss probe allows for a delayed acknowledgement.
	longestAckWait = 10 * time.Millisecond
)

// Events is what the lanes tell their owner. No call may block.
type Events interface {
	// Bundle hands over a bundle, which it may not keep. Calls do not overlap,
	// and come in the order in which the packets arrived.
	Bundle(b []byte, reliable bool)
	// Writable follows a call of Room or Drained that said no, once the answer may have changed.
	Writable()
	// Broken reports that the other end broke the protocol.
	Broken(err error)
}

// Lanes is one end of both lanes. Start, the sending methods and Close are for
// one goroutine, Accepting and Payload for another.
type Lanes struct {
	link     *link.Link
	events   Events
	token    []byte
	assoc    *sctp.Association
	stream   *sctp.Stream
	inbox    inbox
	prompter prompter

	emitted uint32       // the next TSN that SCTP has never sent; its writer's own
	chunks  []link.Chunk // scratch; its writer's own

	mu       sync.Mutex
	written  uint32 // the next TSN to assign
	acked    uint32 // the lowest TSN that is not acknowledged
	receipts fifo.Queue[receipt]
	waiting  bool
}

type receipt struct {
	tsn uint32
	fns []func(arrived bool)
}

var receiptPool fifo.Pool[receipt]

func options(more ...sctp.ClientOption) []sctp.ClientOption {
	return append(more,
		sctp.WithLoggerFactory(quiet.Logger{}),
		sctp.WithEnableZeroChecksum(true), // the seal is a better one
		sctp.WithEnableInterleaving(false),
		sctp.WithMTU(commonHeader+dataHeader+link.MaxBundle),
		sctp.WithMaxReceiveBufferSize(congestion.MaxWindow),
		sctp.WithMinCwnd(congestion.MaxWindow), // the link's window governs instead
		sctp.WithRTOMin(minRTOMillis),
		sctp.WithRTOMax(maxRTOMillis),
		sctp.WithRACKOptions(sctp.WithRackWCDelAck(longestAckWait)),
	)
}

// New returns lanes that hold what arrives until Start. They must be closed.
func New(l *link.Link, events Events) (*Lanes, error) {
	token, err := sctp.GenerateOutOfBandToken(options()...)
	if err != nil {
		return nil, fmt.Errorf("making an SCTP token: %w", err)
	}
	tsn := binary.BigEndian.Uint32(token[initialTSNOffset:])
	return &Lanes{
		link: l, events: events, token: token, inbox: newInbox(),
		emitted: tsn, written: tsn, acked: tsn, receipts: receiptPool.Queue(),
	}, nil
}

// Token returns what the other end needs for Start. It stands in for SCTP's handshake.
func (l *Lanes) Token() []byte { return l.token }

// Connect sets SCTP up from the other end's token. Nothing is delivered before Start.
func (l *Lanes) Connect(remoteToken []byte) error {
	assoc, err := sctp.ClientWithOptions(options(sctp.WithNetConn(&sctpConn{lanes: l}), sctp.WithSNAP(l.token, remoteToken))...)
	if err != nil {
		return fmt.Errorf("SCTP token: %w", err)
	}
	l.assoc = assoc
	if l.stream, err = assoc.OpenStream(0, sctp.PayloadTypeWebRTCBinary); err != nil {
		return fmt.Errorf("SCTP stream: %w", err)
	}
	l.stream.SetReliabilityParams(true, sctp.ReliabilityTypeReliable, 0)
	// Past its deadline, a read returns what there is without blocking. That lets
	// SCTP's own reader deliver, and saves a goroutine and a hand-off per packet.
	if err := l.stream.SetReadDeadline(time.Unix(1, 0)); err != nil {
		return fmt.Errorf("SCTP stream: %w", err)
	}
	if _, err := l.stream.Read(nil); !errors.Is(err, sctp.ErrReadDeadlineExceeded) {
		return fmt.Errorf("SCTP stream: %w", err)
	}
	return nil
}

// Start begins to deliver.
func (l *Lanes) Start() { l.inbox.start() }

// Room reports whether another bundle may be sent. Ask only when there is one.
func (l *Lanes) Room() bool {
	l.mu.Lock()
	full := l.written-l.acked >= maxOutstanding
	l.waiting = l.waiting || full
	l.mu.Unlock()
	return !full && l.link.Room()
}

// Settled reports whether a datagram sent now would overtake no reliable
// bundle on a clean path. With wait, Writable follows a "no".
func (l *Lanes) Settled(wait bool) bool { return l.link.Settled(wait) }

// Drained reports whether every reliable bundle has arrived.
func (l *Lanes) Drained() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.waiting = l.waiting || l.written != l.acked
	return l.written == l.acked
}

// SendUnreliable sends a bundle of at most link.MaxBundle bytes. It keeps receipts.
func (l *Lanes) SendUnreliable(bundle []byte, receipts []func(arrived bool)) {
	l.link.SendDatagram(bundle, receipts)
}

// SendReliable is like SendUnreliable. The bundle must not be empty: that would stall SCTP.
func (l *Lanes) SendReliable(bundle []byte, receipts []func(arrived bool)) {
	l.mu.Lock()
	if len(receipts) > 0 {
		l.receipts.Push(receipt{l.written, receipts})
	}
	l.written++
	l.mu.Unlock()
	l.link.Promise(len(bundle))
	if _, err := l.stream.Write(bundle); err != nil {
		l.events.Broken(fmt.Errorf("SCTP: %w", err))
	}
}

// acknowledged takes a SACK's cumulative TSN.
func (l *Lanes) acknowledged(through uint32) {
	l.mu.Lock()
	if n := through + 1 - l.acked; n == 0 || n > l.written-l.acked {
		l.mu.Unlock()
		return
	}
	l.acked = through + 1
	var arrived []func(bool)
	for l.receipts.Len() > 0 && int32(through-l.receipts.Front().tsn) >= 0 {
		arrived = append(arrived, l.receipts.Pop().fns...)
	}
	waiting := l.waiting
	l.waiting = false
	l.mu.Unlock()
	for _, fn := range arrived {
		fn(true)
	}
	if waiting {
		l.events.Writable()
	}
}

// Unacknowledged returns the bytes that SCTP holds, lost ones included. It is
// safe for concurrent use once Connect has returned.
func (l *Lanes) Unacknowledged() int { return int(l.stream.BufferedAmount()) }

// Progress returns a number that changes whenever more reliable bundles have arrived.
func (l *Lanes) Progress() uint32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.acked
}

// Close delivers what has arrived, stops SCTP, and reports the open receipts as lost.
func (l *Lanes) Close() {
	l.inbox.close()
	if l.assoc != nil {
		_ = l.assoc.Close() // only passes on sctpConn's result
	}
	l.mu.Lock()
	lost := l.receipts
	l.receipts = receiptPool.Queue()
	l.mu.Unlock()
	for lost.Len() > 0 {
		for _, fn := range lost.Pop().fns {
			fn(false)
		}
	}
}
