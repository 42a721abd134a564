package peer

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/farcall/farcall/internal/transport"
)

// A detour is a connection to another server, on which a room is. Package transport describes it.

// A detourSet holds the detours that were made from one connection. It is safe for concurrent use.
type detourSet struct {
	mu    sync.Mutex
	conns map[*Conn]chan struct{} // each closes once its detour has been torn down
	shut  bool                    // this end has closed the connection
}

// add reports false if the detour is no longer wanted.
func (s *detourSet) add(c *Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shut {
		return false
	}
	if s.conns == nil {
		s.conns = map[*Conn]chan struct{}{}
	}
	s.conns[c] = make(chan struct{})
	return true
}

func (s *detourSet) remove(c *Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if gone := s.conns[c]; gone != nil {
		close(gone)
		delete(s.conns, c)
	}
}

// close takes no more detours, and returns those that there are.
func (s *detourSet) close() []*Conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shut = true
	return slices.Collect(maps.Keys(s.conns))
}

// leaving returns a channel for each detour whose room has been left. It closes once the detour has gone.
func (s *detourSet) leaving() (gone []<-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c, ch := range s.conns {
		inRoom := slices.ContainsFunc(c.nest.all(), func(inner *Conn) bool { return !inner.closer.hasEnded() })
		if c.nest.used.Load() && !inRoom {
			gone = append(gone, ch)
		}
	}
	return gone
}

// A detourEnd is the [Handler] and the [Receiver] at either end of a detour.
type detourEnd struct {
	guest transport.Guest // nil at the dialler
	conn  *Conn
}

func (d *detourEnd) Open(c *Conn) Receiver {
	d.conn = c
	if d.guest != nil {
		d.guest.Arrived(c)
	} else if !c.home.detours.add(c) {
		c.Abort(ErrClosed)
	}
	return d
}

func (d *detourEnd) Drain(context.Context) {}
func (d *detourEnd) Closed(error)          {}
func (d *detourEnd) Host() transport.Host  { return d.guest }

func (d *detourEnd) Receive([]Message) {
	d.conn.Abort(&CloseError{Err: ErrProtocol, Reason: "a message outside the room, on a connection that a ticket admitted"})
}

// handlerOf returns the handler of a connection that is not to a room.
func handlerOf(c *Conn) Handler {
	if c.home != nil || c.guest != nil {
		return &detourEnd{guest: c.guest}
	}
	return c.peer.handler
}

// The methods that follow implement [transport.Detours], and the tickets of [transport.Peer].

func (i innerConn) Home() any {
	outer := i.conn.outer()
	if outer.home != nil {
		return outer.home
	}
	return outer
}

func (i innerConn) Detour(ctx context.Context, addr, ticket string) (any, error) {
	home := i.conn.outer()
	return home.peer.Dial(ctx, addr, func(o *dialOptions) {
		*o = dialOptions{credentials: ticket, via: home.via, home: home}
	})
}

func (i innerPeer) Version() string { return i.peer.cfg.Version }

func (i innerPeer) Listens() bool { return i.peer.gate.listens }

func (i innerPeer) SetTicketCheck(check transport.TicketCheck) bool {
	return i.peer.admission.tickets.CompareAndSwap(nil, &check)
}

func (i innerPeer) ClearTicketCheck() { i.peer.admission.tickets.Store(nil) }
