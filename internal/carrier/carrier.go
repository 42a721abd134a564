// Package carrier is the seam under a connection. A carrier moves bundles of
// frames between two ends, reliably or not, and knows nothing of what is in them.
// Channels, credit, admission, limits and closing are written once, above it.
//
// Package carriertest holds an implementation to the contracts written here.
package carrier

import (
	"errors"
	"net/netip"
	"time"

	"github.com/farcall/farcall/internal/packet"
)

const (
	// MinBundle is the least that [Carrier.BundleSize] may return. A share of
	// such a carrier has up to four bytes less, which still holds any frame.
	MinBundle = 1128
	// MaxBundle is the most.
	MaxBundle = 1160
	// MaxNotice is the longest notice.
	MaxNotice = 1104
)

// What [Events.Broken] hears, apart from violations of the protocol.
var (
	// ErrSilent means that the other end has not been heard for too long.
	ErrSilent = errors.New("silence")
	// ErrReset means that the other end has forgotten the connection.
	ErrReset = errors.New("reset")
	// ErrRestless means that the other end changes its address faster than it confirms the changes.
	ErrRestless = errors.New("too many changes of address")
)

// An Opener makes a carrier that reports to events. Notices may come before it returns.
type Opener func(events Events) (Carrier, error)

// A Carrier is one end of a path to a remote.
//
// At first it carries only notices, with which the two ends trade their Setups.
// Connect, Start and then any number of Sends follow. Close may come at any
// point. Calls of Send do not overlap, nor does Connect with Stats or Close; all
// else is safe for concurrent use. Only Close may wait, and only for an event to return.
type Carrier interface {
	// Announce sends a notice of 1 to MaxNotice bytes, and keeps it. The channel
	// closes once it has arrived. Notices keep no order, and ignore Ready.
	Announce(notice []byte) <-chan struct{}
	// Setup returns what the other end needs for Connect.
	Setup() Setup
	// Connect takes the other end's Setup, and the wire version that both speak.
	Connect(remote Setup, version int) error
	// Start begins to report bundles, those that came early too.
	Start()

	// BundleSize returns the most that one bundle may hold. It never changes.
	BundleSize() int
	// Ready reports whether a parcel may leave now. Ask only when there is one, as
	// a "no" tells congestion control that more is wanted. Writable follows a "no".
	Ready() bool
	// Capacity returns the bytes that could leave at once, and the bytes a second after that.
	Capacity() (now int, rate float64)
	// Send sends a parcel, and does not keep it. If batch is not nil, a carrier
	// that writes UDP packets may leave them there. After Close, Send does nothing.
	Send(p *Parcel, batch *packet.Batch)
	// Drained reports whether every reliable bundle has arrived. progress changes
	// whenever more have. After a "no", Writable follows such a change.
	Drained() (drained bool, progress uint64)

	// Remote returns the other end's verified address.
	Remote() netip.AddrPort
	// Stats returns a snapshot.
	Stats() Stats
	// Close reports the bundles that have arrived, and stops. No Bundle follows
	// its return, and open tickets may go unsettled. It tells the other end
	// nothing. It may be called again, but not from an event.
	Close()
}

// The names of the carriers that package web adds.
const (
	WebRTC    = "webrtc"
	WebSocket = "websocket"
)

// A Named carrier is not the peer's own.
type Named interface{ Name() string }

// A Stream is a carrier on which a message waits for all that was sent before it.
// An unreliable message is not queued for it: it leaves at once, or is dropped.
type Stream interface {
	// HasReserve reports whether an unreliable bundle may leave although Ready has said no.
	// Without a reserve, a large reliable transfer would have all of them dropped.
	HasReserve() bool
}

// Setup is what one end of a carrier tells the other. A carrier leaves zero what it has no use for.
type Setup struct {
	// ResetToken is what a listener will send if it has forgotten the connection.
	ResetToken [16]byte
	Parameters []byte
}

// A Ticket asks to hear a bundle's fate. 0 asks for nothing.
type Ticket uint32

// A Bundle is frames that travel together. One with no data is not sent.
type Bundle struct {
	Data   []byte
	Ticket Ticket
	// Patient says that nobody waits for the ticket, so the acknowledgement need not be hurried.
	Patient bool
}

// A Parcel is what may leave in one turn. A reliable bundle arrives exactly once
// and an unreliable one at most once, both in any order. But on a path that neither
// loses nor reorders, parcels arrive in order.
type Parcel struct {
	Reliable, Unreliable Bundle
	// UnreliableFirst says that on such a path the unreliable bundle must arrive
	// before the reliable one. Otherwise either may.
	UnreliableFirst bool
}

// Events is what a carrier tells its owner. A call may come from any goroutine,
// and may call the carrier. It must not block, nor keep the bytes that it is given.
type Events interface {
	// Notice hands over a notice, possibly more than once. Calls do not overlap.
	Notice(notice []byte)
	// Bundle hands over a bundle. Calls do not overlap.
	Bundle(data []byte, reliable bool)
	// Settled says, once for each ticket, that its bundle has arrived or counts as
	// lost. It never comes from within Send.
	Settled(ticket Ticket, arrived bool)
	// Writable says that Ready or Drained may have a new answer.
	Writable()
	// Moved says that the other end has proved that it is at a new address.
	Moved(to netip.AddrPort)
	// Broken says that the carrier cannot go on. Any error but this package's is
	// the other end's violation of the protocol.
	Broken(err error)
}

// Stats is a snapshot of a carrier. Its fields mean what those of peer.Stats do.
type Stats struct {
	RTT, Jitter time.Duration
	// ProbeTimeout is how long an answer that is sent at once may take.
	ProbeTimeout time.Duration
	// Unanswered is how long the other end has owed an acknowledgement, and sent none. It is 0 if the carrier cannot tell.
	Unanswered time.Duration
	// ClockOffset is how far the other end's wall clock is ahead of ours.
	ClockOffset time.Duration
	Silence     time.Duration
	Loss        float64
	SendRate    float64
	// Window is the bytes that may be in flight.
	Window, InFlight                          int
	BytesSent, BytesReceived                  uint64
	PacketsSent, PacketsReceived, PacketsLost uint64
	Resends, Repeats                          uint64
}
