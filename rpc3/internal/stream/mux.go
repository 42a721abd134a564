// Package stream carries the items of streaming calls over one connection. It
// knows items only as bytes.
//
// A [Mux] holds the connection's open calls. Each [Call] has a [Reader], a [Writer]
// or both. Writers keep their bytes until they have credit, and one pump hands
// those to the connection no faster than it can send them.
//
// No lock here is held while another is taken, or while a message is sent.
package stream

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// A Conn is what a [Mux] needs of a *peer.Conn.
type Conn interface {
	Send([]byte, peer.Delivery) error
	WaitRoom(ctx context.Context, size int, d peer.Delivery) error
	MaxMessageSize() int
	Room() int
	Stats() peer.Stats
}

// control is how all of a stream's messages travel, as replies do.
var control = peer.Delivery{Control: true, Priority: peer.Medium}

// Each end numbers its own requests, so an ID alone does not name a call.
type key struct {
	id       uint64
	outgoing bool
}

// A Mux holds one connection's streaming calls, in both directions. It is safe for concurrent use.
type Mux struct {
	// Observers, if it is set before the first call, hears of the end of each.
	Observers *rpchook.Observers

	conn    Conn
	memory  *memory.Account // nil for no limit
	maxItem int
	pump    pump
	widened atomic.Int64 // what the readers' windows have grown by, together

	mu     sync.Mutex
	calls  map[key]*Call
	closed error
}

// Init readies m. maxItem is the size of the largest item that a reader takes.
func (m *Mux) Init(conn Conn, account *memory.Account, maxItem int) {
	m.conn, m.memory, m.maxItem, m.pump.conn = conn, account, maxItem, conn
}

// Open adds a call, whose Close must follow. It returns nil if one with that ID is open.
func (m *Mux) Open(cfg CallConfig) *Call {
	c := newCall(m, cfg)
	m.mu.Lock()
	if m.calls[c.key()] != nil {
		m.mu.Unlock()
		return nil
	}
	if m.calls == nil {
		m.calls = map[key]*Call{}
	}
	m.calls[c.key()] = c
	closed := m.closed
	m.mu.Unlock()
	if closed != nil {
		c.cut(closed)
	}
	return c
}

func (m *Mux) find(k key) *Call {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.calls[k]
}

func (m *Mux) remove(c *Call) {
	m.mu.Lock()
	open := m.calls[c.key()] == c
	if open {
		delete(m.calls, c.key())
	}
	m.mu.Unlock()
	if open && m.Observers.Any() {
		m.Observers.StreamEnded(c.stats())
	}
}

// Receive takes a message for which [message.IsStreamPart] holds, and never blocks.
// It returns the answer that a ResultEnd holds. After an error the connection must end.
func (m *Mux) Receive(data []byte) (answer []byte, err error) {
	var part message.StreamPart
	if !part.Parse(data) {
		return nil, errors.New("a malformed part of a stream")
	}
	c := m.find(key{part.ID, !part.FromCaller()})
	if c == nil {
		return nil, nil
	}
	return c.receive(&part)
}

// Close says that the connection has ended. Readers still get what has arrived, and then err.
func (m *Mux) Close(err error) {
	m.mu.Lock()
	m.closed = err
	m.mu.Unlock()
	for _, c := range m.all() {
		c.cut(err)
	}
}

// Stats describes the open calls: the incoming ones first, and each kind by ID.
func (m *Mux) Stats() []rpchook.Stream {
	var incoming, outgoing []rpchook.Stream
	calls := m.all()
	slices.SortFunc(calls, func(a, b *Call) int { return cmp.Compare(a.cfg.ID, b.cfg.ID) })
	for _, c := range calls {
		if c.cfg.Outgoing {
			outgoing = append(outgoing, c.stats())
		} else {
			incoming = append(incoming, c.stats())
		}
	}
	return append(incoming, outgoing...)
}

func (m *Mux) all() []*Call {
	m.mu.Lock()
	defer m.mu.Unlock()
	calls := make([]*Call, 0, len(m.calls))
	for _, c := range m.calls {
		calls = append(calls, c)
	}
	return calls
}
