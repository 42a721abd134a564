// Package link is a connection's packet layer. It packs records into sealed
// packets, acknowledges them, keeps to the congestion window, repeats thin
// reliable traffic on a lossy path, follows a change of address, and notices
// silence.
package link

import (
	"net/netip"
	"sync"
	"time"

	"github.com/farcall/farcall/peer/internal/ack"
	"github.com/farcall/farcall/peer/internal/congestion"
	"github.com/farcall/farcall/peer/internal/seal"
)

const (
	// MaxPacket is the largest UDP payload that is ever sent.
	MaxPacket = 1200
	// MaxBundle is the most that one chunk, datagram or notice carries.
	MaxBundle = 1160

	ipOverhead     = 28
	packetOverhead = ipOverhead + seal.Overhead
)

// A Socket sends packets that lie back to back, all of one size but the last.
// It does not keep them.
type Socket interface {
	Send(packets []byte, size int, to netip.AddrPort)
}

// A Chunk is a bundle of the reliable lane, with its SCTP sequence number.
type Chunk struct {
	TSN  uint32
	Data []byte
}

// Events is what a Link tells its owner. No lock is held during a call, no call
// may block, and none may keep the bytes that it is given.
type Events interface {
	// Accepting reports whether Payload can take more. If not, the packet counts as lost.
	Accepting() bool
	// Payload hands over what a packet carried for the two lanes. Any part may be empty.
	Payload(sack []byte, chunks []Chunk, datagram []byte)
	// Notice hands over a notice, possibly more than once.
	Notice(body []byte)
	// Moved reports that the other end has proved that it is at a new address.
	Moved(to netip.AddrPort)
	// Writable follows a call of Room or Settled that said no, once the answer may have changed.
	Writable()
	// Broken reports that the other end was silent for too long (ErrSilent) or broke the protocol.
	Broken(err error)
}

// Config is what a Link is made from.
type Config struct {
	Keys              seal.Keys
	LocalID, RemoteID uint32
	Remote            netip.AddrPort
	Socket            Socket
	Events            Events
	Timeout           time.Duration
	Repeats           bool
}

// Stats is a snapshot of a link.
type Stats struct {
	RTT, Jitter                               time.Duration
	Loss                                      float64
	Window, InFlight                          int
	BytesSent, BytesReceived                  uint64
	PacketsSent, PacketsReceived, PacketsLost uint64
	Resends, Repeats                          uint64
}

// cargo is what waits for a packet's fate.
type cargo struct {
	receipts []func(arrived bool)
	fresh    span
	resent   []Chunk
	notice   *notice
}

// A Link is one end of a connection. Receive is for one goroutine at a time;
// everything else is safe for concurrent use. Its times count from its start.
type Link struct {
	socket  Socket
	events  Events
	timeout time.Duration
	start   time.Time

	// Receive's own.
	opener *seal.Opener
	in     records

	mu       sync.Mutex
	closed   bool
	sealer   *seal.Sealer
	out      batch
	path     path
	clock    clock
	repeats  repeats
	resends  resends
	notices  []*notice
	stats    Stats
	ledger   ack.Ledger[cargo]
	window   congestion.Controller
	verdicts []verdict // receipts to report once the lock is released

	// What we owe the other end.
	received   ack.Ranges
	latest     uint64        // the highest packet that wanted an acknowledgement, plus one
	latestAt   time.Duration // when it came
	unacked    int           // such packets since our last acknowledgement
	sack       []byte        // SCTP's acknowledgement, waiting for a packet to ride on
	ackAt      time.Duration // when acknowledgements stop waiting for one; 0 if none wait
	sackAt     time.Duration // when the latest went
	sackUrgent bool          // the next SACK should not wait

	// What the other end owes us.
	heardAt   time.Duration // its latest packet
	ackedBy   time.Duration // when it must have acknowledged a packet; 0 if it owes none
	overdue   uint32        // a chunk that had to be sent again
	sackedBy  time.Duration // when it must have acknowledged that; 0 if there is none
	askedAt   time.Duration // our latest packet that wants an acknowledgement
	probes    int           // probes since its latest acknowledgement
	sinceAsk  int           // bytes since we last asked for a prompt one
	lossAt    time.Duration // when the next packet may turn out lost; 0 if none
	promised  int           // bytes that SCTP was handed and has not yet given back as chunks
	wantsRoom bool
	wantsCalm bool

	timer   *time.Timer
	timerAt time.Duration
}

type verdict struct {
	receipts []func(bool)
	arrived  bool
}

// New returns a link, which must be closed.
func New(cfg Config) (*Link, error) {
	sealer, err := seal.NewSealer(cfg.Keys, cfg.RemoteID)
	if err != nil {
		return nil, err
	}
	opener, err := seal.NewOpener(cfg.Keys, cfg.LocalID)
	if err != nil {
		return nil, err
	}
	l := &Link{
		socket: cfg.Socket, events: cfg.Events, timeout: cfg.Timeout, start: time.Now(),
		sealer: sealer, opener: opener,
		path:    path{remote: cfg.Remote},
		repeats: repeats{enabled: cfg.Repeats},
		window:  congestion.New(),
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.timerAt = l.keepAlive()
	l.timer = time.AfterFunc(l.timerAt, l.tick)
	return l, nil
}

// lock begins an operation, and returns the time. It is read under the lock so
// that it never runs backwards, and is never 0, which stands for "not set".
func (l *Link) lock() time.Duration {
	l.mu.Lock()
	return time.Since(l.start) + 1
}

// Close stops the link, and reports the open receipts as lost.
func (l *Link) Close() {
	l.mu.Lock()
	if !l.closed {
		l.closed = true
		l.timer.Stop()
		l.flush()
		l.ledger.Abandon(func(p *ack.Packet[cargo], arrived bool) { l.judge(p.Cargo.receipts, arrived) })
	}
	l.unlock(0)
}

// unlock ends an operation: it sets the timer, releases the lock, and makes
// the calls that must not hold it.
func (l *Link) unlock(now time.Duration) {
	if !l.closed {
		l.arm(now)
	}
	writable := l.wantsRoom && l.room() > 0 && l.window.NextSend(now) <= now || l.wantsCalm && l.promised == 0
	if writable {
		l.wantsRoom, l.wantsCalm = false, false
	}
	verdicts := l.verdicts
	l.verdicts = nil
	l.mu.Unlock()

	for _, v := range verdicts {
		for _, receipt := range v.receipts {
			receipt(v.arrived)
		}
	}
	if writable {
		l.events.Writable()
	}
}

func (l *Link) judge(receipts []func(bool), arrived bool) {
	if len(receipts) > 0 {
		l.verdicts = append(l.verdicts, verdict{receipts, arrived})
	}
}

// room is positive while at least half a packet fits the window.
func (l *Link) room() int { return l.window.Window() - l.ledger.InFlight - l.promised - MaxPacket/2 }

// Room reports whether the congestion window and the pace allow another bundle. Ask
// only when there is one to send: a "no" is what lets the window grow.
func (l *Link) Room() bool {
	now := l.lock()
	defer l.mu.Unlock()
	if l.room() > 0 && l.window.NextSend(now) <= now {
		return true
	}
	l.wantsRoom = true
	l.window.Filled(now)
	if !l.closed {
		l.arm(now)
	}
	return false
}

// Settled reports whether every promised chunk has been sent, so that a
// datagram sent now overtakes none. With wait, Writable follows a "no".
func (l *Link) Settled(wait bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wantsCalm = l.wantsCalm || wait && l.promised > 0
	return l.promised == 0
}

// Remote returns the other end's verified address.
func (l *Link) Remote() netip.AddrPort {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.path.remote
}

// Patience returns how long a prompt answer may take.
func (l *Link) Patience() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.ledger.RTT.Patience()
}

// Window returns the congestion window, in bytes.
func (l *Link) Window() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.window.Window()
}

// Stats returns a snapshot.
func (l *Link) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.stats
	s.RTT, s.Jitter = l.ledger.RTT.Smoothed, l.ledger.RTT.Jitter
	s.Loss, s.PacketsLost = l.ledger.Loss, l.ledger.Lost
	s.Window, s.InFlight = l.window.Window(), l.ledger.InFlight
	return s
}
