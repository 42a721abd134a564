// Package lane gives a connection its two lanes over one link: reliable
// bundles through pion/sctp, and unreliable ones as plain datagrams.
//
// SCTP runs one unordered stream whose messages each fit one chunk. It keeps each
// until it is acknowledged, notices losses and removes duplicates; the link
// resends, and does the congestion control.
//
// A chunk's TSN is known before SCTP is handed its bundle. So its first
// transmission leaves on the sender's goroutine, without waiting for SCTP's
// writer, whose own first copy is dropped.
package lane

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/pion/sctp"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/congestion"
	"github.com/farcall/farcall/internal/packet"
	"github.com/farcall/farcall/internal/quiet"
	"github.com/farcall/farcall/internal/warm"
	"github.com/farcall/farcall/peer/internal/link"
)

const (
	// By default pion/sctp waits between a second and a minute before it retransmits.
	minRTOMillis = 100
	maxRTOMillis = 1000
	// longestAckWait is how long its tail-loss probe allows for a delayed acknowledgement.
	longestAckWait = 10 * time.Millisecond
)

var errBadSack = errors.New("malformed SACK")

// Events is what the lanes tell their owner. No call may block.
type Events interface {
	// Bundle hands over a bundle, which it may not keep. Calls do not overlap,
	// and come in the order in which the packets arrived.
	Bundle(b []byte, reliable bool)
	// Settled reports that a reliable bundle with a ticket has arrived.
	Settled(ticket carrier.Ticket, arrived bool)
	// Writable follows a call of Ready or Drained that said no, once the answer may have changed.
	Writable()
	// Broken reports that the other end broke the protocol.
	Broken(err error)
}

// Lanes is one end of both lanes. Calls of Send do not overlap, nor do those of Payload.
type Lanes struct {
	link     *link.Link
	events   Events
	stream   *sctp.Stream
	inbox    inbox
	outbox   outbox
	prompter prompter
	token    []byte
	assoc    *sctp.Association
}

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
	lanes := &Lanes{link: l, events: events, token: token}
	lanes.inbox.init(binary.BigEndian.Uint32(token[tagOffset:]))
	lanes.outbox.init(binary.BigEndian.Uint32(token[initialTSNOffset:]))
	lanes.prompter.inbox = &lanes.inbox
	return lanes, nil
}

// Token returns what the other end needs for Connect. It stands in for SCTP's handshake.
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
	// pion/sctp does not promise it: see TestPionReadsPastItsDeadline.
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

// Ready reports whether another parcel may be sent. Ask only when there is one.
func (l *Lanes) Ready() bool { return !l.outbox.full() && l.link.Ready() }

// Drained reports whether every reliable bundle has arrived. progress changes whenever more have.
func (l *Lanes) Drained() (drained bool, progress uint64) {
	drained, acked := l.outbox.drained()
	if !drained {
		l.link.Hurry()
	}
	return drained, uint64(acked)
}

// Send sends a parcel. If batch is not nil, its packets wait there.
func (l *Lanes) Send(p *carrier.Parcel, batch *packet.Batch) {
	if len(p.Reliable.Data) == 0 { // an empty write would stall SCTP
		l.link.Send(p, 0, batch)
		return
	}
	l.link.Send(p, l.outbox.add(p.Reliable.Ticket), batch)
	if _, err := l.stream.Write(p.Reliable.Data); err != nil && !l.inbox.isClosed() {
		l.events.Broken(fmt.Errorf("SCTP: %w", err))
	}
}

// Accepting reports whether Payload can take more.
func (l *Lanes) Accepting() bool { return l.inbox.hasRoom() }

// Payload takes what a packet carried for the lanes.
func (l *Lanes) Payload(sack []byte, chunks []link.Chunk, datagram []byte) {
	if len(sack) > 0 {
		if !validSack(sack) {
			l.events.Broken(errBadSack)
			return
		}
		l.acknowledged(binary.BigEndian.Uint32(sack))
		sack = l.outbox.forSCTP(sack)
	}
	if len(chunks) > 0 {
		l.inbox.pushPacket(sack, chunks, l.prompter.arrived(chunks[len(chunks)-1].TSN))
	} else if len(sack) > 0 {
		l.inbox.pushPacket(sack, nil, false)
	}
	if len(datagram) > 0 && !l.inbox.pushDatagram(datagram) {
		l.events.Bundle(datagram, false)
		l.inbox.delivered()
	}
}

// acknowledged takes a SACK's cumulative TSN.
func (l *Lanes) acknowledged(through uint32) {
	var space [8]carrier.Ticket
	tickets, awaited := l.outbox.acknowledge(through, space[:0])
	for _, ticket := range tickets {
		l.events.Settled(ticket, true)
	}
	if awaited {
		l.events.Writable()
	}
}

// Unacknowledged returns the bytes that SCTP holds, lost ones included. It is
// safe for concurrent use once Connect has returned.
func (l *Lanes) Unacknowledged() int {
	if l.stream == nil {
		return 0
	}
	return int(l.stream.BufferedAmount())
}

// Close delivers what has arrived, and stops SCTP.
func (l *Lanes) Close() {
	l.inbox.close()
	if l.assoc != nil {
		_ = l.assoc.Close() // only passes on sctpConn's result
	}
}

// SurveySend implements [warm.Sender].
func (l *Lanes) SurveySend(list *warm.List) {
	warm.Add(list, &l.link)
	warm.AddUpTo(list, &l.outbox, &l.outbox.tickets)
	l.link.SurveySend(list)
}

// SurveyReceive implements [warm.Receiver].
func (l *Lanes) SurveyReceive(list *warm.List) {
	warm.AddUpTo(list, l, &l.outbox)
	l.link.SurveyReceive(list)
}
