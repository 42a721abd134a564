// Package link makes a carrier of a WebSocket or of a pair of data channels.
//
// Those deliver, but a page cannot see what became of a message, how long it took,
// or how much waits on the way. So the link numbers and acknowledges its messages
// itself, in the same way on both. docs/wire-web.md has the protocol.
package link

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/packet"
)

var errMalformed = errors.New("malformed message")

// A Pipe moves messages. One that is [Reliable] arrives exactly once, and any other
// at most once. A Pipe is safe for concurrent use, and only Close may wait.
type Pipe interface {
	// Start begins to report to r.
	Start(r Receiver)
	// Write sends a message, even if the pipe is full, and does not keep it.
	Write(message []byte)
	// Full reports whether it holds as much as it should.
	Full() bool
	// Remote returns the other end's address.
	Remote() netip.AddrPort
	// Close is called once.
	Close()
}

// A Receiver hears a pipe. No method blocks.
type Receiver interface {
	// Receive does not keep the message. Calls do not overlap.
	Receive(message []byte)
	// Moved says that Remote has changed.
	Moved(from, to netip.AddrPort)
	// Broken says that the pipe has ended: with [carrier.ErrReset], or with the other end's violation.
	Broken(err error)
}

// Config is what a link is made from.
type Config struct {
	// Name is [carrier.WebRTC] or [carrier.WebSocket].
	Name    string
	Dialled bool
	Timeout time.Duration
}

// Opener returns what opens a carrier on a pipe, which it then owns.
func Opener(pipe Pipe, cfg Config) carrier.Opener {
	return func(events carrier.Events) (carrier.Carrier, error) {
		l := &link{name: cfg.Name, pipe: pipe, events: events, start: time.Now()}
		l.protocol = protocol{pipe: pipe, flight: newFlight(cfg.Name == carrier.WebSocket), liveness: liveness{timeout: cfg.Timeout}}
		l.inbox.events = events
		l.inbox.trusted.Store(cfg.Dialled)
		l.mu.Lock()
		l.tickAt = l.protocol.pingAt()
		l.timer = time.AfterFunc(l.tickAt, l.tick)
		l.mu.Unlock()
		pipe.Start(l)
		if cfg.Name == carrier.WebSocket {
			return streamLink{l}, nil
		}
		return l, nil
	}
}

// A streamLink is a link that is a [carrier.Stream].
type streamLink struct{ *link }

func (l streamLink) HasReserve() (has bool) {
	l.do(func(p *protocol, _ time.Duration) { has = p.flight.room()+streamReserve > 0 && !p.pipe.Full() })
	return has
}

// A link gives the protocol a lock and a timer. It implements [carrier.Carrier] and [Receiver].
type link struct {
	name    string
	pipe    Pipe
	events  carrier.Events
	start   time.Time
	inbox   inbox
	closing sync.Once

	mu       sync.Mutex
	stopped  bool // closed or broken
	protocol protocol
	timer    *time.Timer
	tickAt   time.Duration // 0 if the timer is not set
}

// now needs the lock held, so that it never runs backward. It is never 0.
func (l *link) now() time.Duration { return time.Since(l.start) + 1 }

// do runs an operation under the lock, and then tells the owner its news. Once the link has stopped it does nothing.
func (l *link) do(operation func(p *protocol, now time.Duration)) {
	l.mu.Lock()
	if l.stopped {
		l.mu.Unlock()
		return
	}
	now := l.now()
	operation(&l.protocol, now)
	news, tickAt := l.protocol.finish(now)
	if news.broken != nil {
		l.stopped = true
	} else if l.tickAt == 0 || tickAt < l.tickAt {
		l.tickAt = tickAt
		l.timer.Reset(tickAt - now)
	}
	l.mu.Unlock()

	for _, f := range news.fates {
		l.events.Settled(f.ticket, f.arrived)
	}
	if news.writable {
		l.events.Writable()
	}
	if news.broken != nil {
		l.events.Broken(news.broken)
	}
}

func (l *link) tick() {
	l.do(func(p *protocol, now time.Duration) {
		l.tickAt = 0
		p.tick(now)
	})
}

func (l *link) Receive(encoded []byte) {
	if len(encoded) == 1 { // padding
		return
	}
	m, ok := parse(encoded)
	if !ok {
		l.Broken(errMalformed)
		return
	}
	err := net.ErrClosed // stays if the link has stopped
	l.do(func(p *protocol, now time.Duration) { err = p.receive(&m, len(encoded), now) })
	if err == nil {
		err = l.inbox.deliver(&m)
	}
	if err != nil {
		l.Broken(err)
	}
}

func (l *link) Moved(from, to netip.AddrPort) {
	l.do(func(p *protocol, now time.Duration) {
		if from.Addr() != to.Addr() {
			p.flight.controller.Reset()
		}
		p.sendEmpty(true, now) // finds out what went to the old address
	})
	l.events.Moved(to)
}

// Broken leaves the link running, so that it can still carry a goodbye.
func (l *link) Broken(err error) {
	l.mu.Lock()
	stopped := l.stopped
	l.mu.Unlock()
	if !stopped {
		l.events.Broken(err)
	}
}

func (l *link) Name() string           { return l.name }
func (l *link) Remote() netip.AddrPort { return l.pipe.Remote() }
func (l *link) Start()                 { l.inbox.start() }
func (*link) Setup() carrier.Setup     { return carrier.Setup{} }
func (*link) BundleSize() int          { return maxBundle }

func (l *link) Connect(carrier.Setup, int) error {
	l.inbox.trusted.Store(true)
	return nil
}

func (l *link) Announce(notice []byte) <-chan struct{} {
	arrived := make(chan struct{})
	l.do(func(p *protocol, now time.Duration) { p.sendNotice(notice, arrived, now) })
	return arrived
}

func (l *link) Ready() (ready bool) {
	l.do(func(p *protocol, now time.Duration) { ready = p.ready(now) })
	return ready
}

func (l *link) Send(parcel *carrier.Parcel, _ *packet.Batch) {
	l.do(func(p *protocol, now time.Duration) {
		p.sendBundle(&parcel.Unreliable, kindUnreliable, now)
		p.sendBundle(&parcel.Reliable, kindReliable, now)
	})
}

func (l *link) Drained() (drained bool, progress uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := &l.protocol
	p.draining = !p.unconfirmed.empty()
	return !p.draining, p.unconfirmed.first
}

func (l *link) Capacity() (now int, rate float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return max(l.protocol.flight.room(), 0), l.protocol.flight.rate()
}

func (l *link) Stats() carrier.Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.protocol.stats(l.now())
}

func (l *link) Close() {
	l.mu.Lock()
	l.stopped = true
	l.timer.Stop()
	l.mu.Unlock()
	l.inbox.close()
	l.closing.Do(l.pipe.Close)
}
