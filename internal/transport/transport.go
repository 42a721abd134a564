// Package transport is what sibling packages may ask of package peer, beyond
// its exported API. Package peer fills in the variables.
package transport

import (
	"context"
	"time"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/packet"
	"github.com/farcall/farcall/internal/warm"
)

var (
	// Of returns the inner side of a *peer.Conn.
	Of func(conn any) Conn
	// PeerOf returns the inner side of a *peer.Peer.
	PeerOf func(peer any) Peer
)

// A Batch holds packets for many connections, so that few system calls send them.
// The zero Batch is ready. Keep one for each goroutine, and end its use with Send.
type Batch = packet.Batch

// A Conn is the inner side of a *peer.Conn. It is safe for concurrent use.
type Conn interface {
	Nesting
	Detours
	// The survey is of what Collect, Offer and Flush touch.
	warm.Sender

	// WireVersion returns the wire version that both ends speak.
	WireVersion() int
	// ListenerKey returns a hash of the key that a listener which this end has
	// dialled proved to have. It is empty for any other connection.
	ListenerKey() string

	// Unanswered returns how long the other end has owed an acknowledgement and sent
	// none, and how long one may normally take.
	Unanswered() (owed, normal time.Duration)

	// Lend lets the data of an unreliable message be valid only during Receive,
	// which spares it a copy. Call it in the handler's Open.
	Lend()
	// SetBacklog gives a channel a send queue of its own, of so many bytes, in
	// place of its share of Config.SendQueue.
	SetBacklog(channel uint8, bytes int)
	// BeforeClose has fn run once, if this end closes the connection in good order:
	// on the closing goroutine, with no lock held, while Send still works.
	BeforeClose(fn func())
	// TakeUnsent is for the receiver's Closed. Unless the connection is still
	// delivering what it has queued, it shows see each message that will never leave.
	TakeUnsent(see func(data []byte))

	// Cork says that a goroutine is about to run which is likely to send, and Uncork
	// that it has started. Meanwhile small messages that are not Immediate wait to
	// share a packet. The goroutine must wait for nothing but a processor.
	Cork()
	Uncork()
	// Flush seals all that may leave now, held messages too, on this goroutine. The
	// connection sends nothing more until the batch has been sent.
	Flush(b *Batch)

	// Offer queues a copy of an unreliable message, of at most peer.MaxDatagram
	// bytes, ahead of its channel's queue. Flush must follow. Offers leave in order,
	// as congestion control allows, with the share of Immediate messages.
	Offer(channel uint8, msg []byte, tag uint64)
	// Collect takes back the offers that have not left, and appends to into the fate
	// of each offer that has come to have one. A sender that collects and offers anew
	// whenever its values change never sends a stale one.
	Collect(into []Fate) []Fate
	// Allowance returns how many bytes are worth offering, if Collect comes after
	// the horizon. It errs on the high side, and is never less than one message.
	Allowance(horizon time.Duration) int
}

// A ShutdownListener is a peer.Receiver that hears as soon as its peer's Shutdown
// begins. Drain may come much later, once all rooms are empty.
type ShutdownListener interface {
	// ShuttingDown must not block.
	ShuttingDown()
}

// A Fate is what became of an offer.
type Fate struct {
	Tag     uint64
	Outcome Outcome
}

// An Outcome is a kind of fate.
type Outcome uint8

// The outcomes.
const (
	// Arrived means that the other end acknowledged its packet. It may still have been shed there.
	Arrived Outcome = iota
	// Lost means that its packet counts as lost. It may yet arrive.
	Lost
	// Withdrawn means that it never left.
	Withdrawn
)

// A Peer is the inner side of a *peer.Peer. It makes connections over any
// carrier, under the same admission, bans and limits as its own. Accept and Dial
// give up after Config.HandshakeTimeout, and close a carrier that they opened in vain.
type Peer interface {
	Carriers

	// Version returns peer.Config.Version.
	Version() string
	// Listens reports false for a peer that only dials.
	Listens() bool
	// SetTicketCheck has check judge each dialler whose credentials begin with
	// [TicketPrefix], until ClearTicketCheck. It reports false if the peer has one already.
	SetTicketCheck(check TicketCheck) bool
	ClearTicketCheck()

	// Accept waits for a dialler's hello, and admits or refuses it.
	Accept(ctx context.Context, open carrier.Opener) error
	// Dial says hello, and returns the *peer.Conn once it has been admitted.
	Dial(ctx context.Context, open carrier.Opener, credentials string) (conn any, err error)
	// Stopping returns a channel that closes when Shutdown or Close begins.
	Stopping() <-chan struct{}
}
