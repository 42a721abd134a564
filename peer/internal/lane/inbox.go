package lane

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/farcall/farcall/internal/fifo"
	"github.com/farcall/farcall/peer/internal/link"
)

// Limits on the packets that wait for SCTP's reader.
const (
	maxWaiting      = 2048
	maxWaitingEarly = 64 // before Start
)

var errBadSack = errors.New("malformed SACK")

// An arrival is an SCTP packet, or a datagram that waits its turn behind one.
type arrival struct {
	data     []byte
	datagram bool
}

var (
	arrivals    = sync.Pool{New: func() any { return &arrival{data: make([]byte, 0, link.MaxPacket+dataHeader)} }}
	arrivalPool fifo.Pool[*arrival]
)

// An inbox carries arrivals from the socket's reader to SCTP's.
type inbox struct {
	wake chan struct{}

	mu      sync.Mutex
	queue   fifo.Queue[*arrival]
	started bool
	idle    bool // SCTP's reader has delivered everything, and waits
	closed  bool
}

func newInbox() inbox { return inbox{wake: make(chan struct{}, 1), queue: arrivalPool.Queue()} }

func (b *inbox) signal() {
	select {
	case b.wake <- struct{}{}:
	default:
	}
}

func (b *inbox) start() {
	b.mu.Lock()
	b.started = true
	b.mu.Unlock()
	b.signal()
}

func (b *inbox) close() {
	b.mu.Lock()
	b.closed, b.idle = true, false
	b.mu.Unlock()
	b.signal()
}

func (b *inbox) push(a *arrival) {
	b.mu.Lock()
	if !b.closed {
		b.queue.Push(a)
	}
	idle := b.idle
	b.idle = false
	b.mu.Unlock()
	if idle {
		b.signal()
	}
}

// pop waits for an arrival. It returns nil once the inbox is closed and empty.
func (b *inbox) pop() *arrival {
	for {
		b.mu.Lock()
		switch {
		case b.started && b.queue.Len() > 0:
			a := b.queue.Pop()
			b.mu.Unlock()
			return a
		case b.closed:
			b.mu.Unlock()
			return nil
		}
		b.idle = b.started
		b.mu.Unlock()
		<-b.wake
	}
}

// Accepting reports whether Payload can take more.
func (l *Lanes) Accepting() bool {
	b := &l.inbox
	b.mu.Lock()
	defer b.mu.Unlock()
	return !b.closed && (b.queue.Len() < maxWaitingEarly || b.started && b.queue.Len() < maxWaiting)
}

// Payload takes what a packet carried for the lanes.
func (l *Lanes) Payload(sack []byte, chunks []link.Chunk, datagram []byte) {
	if len(sack) > 0 {
		if !validSack(sack) {
			l.events.Broken(errBadSack)
			return
		}
		l.acknowledged(binary.BigEndian.Uint32(sack))
	}
	if len(sack) > 0 || len(chunks) > 0 {
		l.feed(sack, chunks)
	}
	if len(datagram) == 0 {
		return
	}
	l.inbox.mu.Lock()
	idle := l.inbox.idle
	l.inbox.mu.Unlock()
	if idle { // and it delivers nothing until this goroutine gives it more
		l.events.Bundle(datagram, false)
		return
	}
	a, _ := arrivals.Get().(*arrival)
	a.data, a.datagram = append(a.data[:0], datagram...), true
	l.inbox.push(a)
}

// feed hands SCTP a packet.
func (l *Lanes) feed(sack []byte, chunks []link.Chunk) {
	alone := len(chunks) > 0 && l.prompter.alone()
	a, _ := arrivals.Get().(*arrival)
	a.data, a.datagram = appendPacket(a.data[:0], sack, chunks, alone), false
	l.inbox.push(a)
	if len(chunks) > 0 && !alone {
		l.promptSoon(chunks[len(chunks)-1].TSN)
	}
}
