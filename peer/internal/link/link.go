// Package link is the packet layer of a native connection. It packs records into
// sealed packets, acknowledges them, keeps to the congestion window, resends and
// repeats reliable chunks, follows a change of address, and notices silence.
//
// Each of those jobs is a part with a file of its own: plain logic that is handed
// the time. A [Link] holds the lock and the timer, and carries news between them.
package link

import (
	"net/netip"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/packet"
	"github.com/farcall/farcall/peer/internal/seal"
)

const (
	// MaxPacket is the largest UDP payload that is ever sent.
	MaxPacket = packet.MaxSize
	// MaxBundle is the most that one chunk or datagram carries.
	MaxBundle = carrier.MaxBundle

	ipOverhead     = 28
	packetOverhead = ipOverhead + seal.Overhead
)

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
	// Settled reports the fate of a datagram that had a ticket.
	Settled(ticket carrier.Ticket, arrived bool)
	// Moved reports that the other end has proved that it is at a new address.
	Moved(to netip.AddrPort)
	// Writable follows a call of Ready that said no, once the answer may have changed.
	Writable()
	// Broken reports that the other end was silent for too long ([carrier.ErrSilent]) or broke the protocol.
	Broken(err error)
}

// Config is what a Link is made from.
type Config struct {
	Keys              seal.Keys
	LocalID, RemoteID uint32
	Remote            netip.AddrPort
	Socket            packet.Socket
	Events            Events
	Timeout           time.Duration
	Repeats           bool
}

// A Link is one end of a connection. Receive is for one goroutine at a time;
// everything else is safe for concurrent use. Its times count from its start,
// and a time of 0 is one that is not set.
type Link struct {
	events Events
	start  time.Time
	opener *seal.Opener // Receive's own

	mu       sync.Mutex
	closed   bool
	blocked  bool      // Ready has said no, and Writable has not followed yet
	verdicts []verdict // to report once the lock is released
	alarm    alarm
	packer   packer
	liveness liveness
	recovery recovery
	acks     acks
	resends  resends
	repeats  repeats
	notices  notices
	clock    clock
	path     path

	bytesReceived, packetsReceived uint64
}

type verdict struct {
	ticket  carrier.Ticket
	arrived bool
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
		events: cfg.Events, start: time.Now(), opener: opener,
		packer:   packer{socket: cfg.Socket, sealer: sealer},
		liveness: liveness{timeout: cfg.Timeout},
		recovery: newRecovery(),
		repeats:  repeats{enabled: cfg.Repeats},
		path:     path{remote: cfg.Remote},
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.alarm.start(l.liveness.keepAlive(), l.tick)
	return l, nil
}

// lock begins an operation, and returns the time. It is read under the lock so
// that it never runs backwards, and is never 0.
func (l *Link) lock() time.Duration {
	l.mu.Lock()
	return time.Since(l.start) + 1
}

// unlock ends an operation. It sets the timer, releases the lock, and then does
// what must not hold it: writing to the socket, and telling of events.
func (l *Link) unlock(now time.Duration) {
	if !l.closed {
		l.alarm.set(l.nextDeadline(now), now)
	}
	writable := l.blocked && l.recovery.maySend(now)
	if writable {
		l.blocked = false
	}
	var space [8]verdict
	verdicts := append(space[:0], l.verdicts...)
	l.verdicts = l.verdicts[:0]
	batch := l.packer.takeBatch()
	l.mu.Unlock()

	batch.Send()
	for _, v := range verdicts {
		l.events.Settled(v.ticket, v.arrived)
	}
	if writable {
		l.events.Writable()
	}
}

// nextDeadline returns when tick next has something to do.
func (l *Link) nextDeadline(now time.Duration) time.Duration {
	var paceAt time.Duration
	if l.blocked {
		paceAt = l.recovery.paceAt(now)
	}
	return earliest(l.liveness.deadAt(), l.pingAt(), l.acks.dueAt, l.recovery.lossAt, paceAt,
		l.repeats.dueAt(), l.notices.dueAt(), l.resendAt(now))
}

func (l *Link) pingAt() time.Duration {
	if l.recovery.inFlight() == 0 {
		return l.liveness.keepAliveAt()
	}
	ackDelay := maxAckDelay
	if l.resends.busy() { // those are urgent, and their channels wait for them
		ackDelay = maxSackDelay
	}
	return l.liveness.probeAt(l.recovery.probeTimeout(), ackDelay)
}

// tick does whatever is due.
func (l *Link) tick() {
	now := l.lock()
	if l.closed {
		l.mu.Unlock()
		return
	}
	if now >= l.liveness.deadAt() {
		l.mu.Unlock()
		l.events.Broken(carrier.ErrSilent)
		return
	}
	l.alarm.rang()
	l.recovery.detectLosses(now, l.judged)
	l.sendNotices(now)
	l.sendResends(now)
	l.sendRepeats(now)
	if now >= l.pingAt() {
		l.liveness.pinged(l.recovery.inFlight() > 0)
		l.recovery.trim()
		l.ping(now)
	}
	if l.acks.due(now) {
		l.sendAcks(now)
	}
	l.unlock(now)
}

// Close stops the link.
func (l *Link) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	l.alarm.stop()
}

// Speak tells the link which wire version both ends speak. Until then it keeps to version 1.
func (l *Link) Speak(version int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.resends.mayRelax = version >= 2
}

// Remote returns the other end's verified address.
func (l *Link) Remote() netip.AddrPort {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.path.remote
}

// Capacity returns the bytes that the congestion window has room for, and the bytes a second that it allows.
func (l *Link) Capacity() (now int, rate float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.recovery.room(), 0), l.recovery.rate()
}

// Stats returns a snapshot.
func (l *Link) Stats() carrier.Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := carrier.Stats{
		ClockOffset: l.clock.offset, Silence: time.Since(l.start) - l.liveness.heardAt,
		BytesSent: l.packer.bytes, PacketsSent: l.packer.packets,
		BytesReceived: l.bytesReceived, PacketsReceived: l.packetsReceived,
		Resends: l.resends.count, Repeats: l.repeats.count,
	}
	s.Unanswered = l.liveness.unansweredFor(time.Since(l.start))
	l.recovery.report(&s)
	return s
}
