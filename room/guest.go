package room

import (
	"context"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/internal/sleep"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room/internal/protocol"
)

// A guest is a client of another server that has a ticket. Its connection is good for
// the one join that the ticket is for. It implements [transport.Guest], and is safe for concurrent use.
type guest struct {
	wish
	seating  *seating
	identity any
	knocked  atomic.Bool

	// The seating's lock guards these.
	hold    *hold // keeps its seat; nil if one is kept for it by another
	created bool  // the room was made for it
	expiry  *time.Timer
	settled bool
}

// settle ends the ticket, and frees its seat unless the guest has taken that. It
// needs the seating's lock held, and may be called again.
func (g *guest) settle() {
	if g.settled {
		return
	}
	g.settled = true
	if g.expiry != nil {
		g.expiry.Stop()
	}
	g.client.tickets--
	g.seating.releaseLocked(g.hold)
	g.seating.guests.tidy(g.client)
}

func (g *guest) Identity() any { return g.identity }

// Arrived gives the connection a while to ask for its seat.
func (g *guest) Arrived(dialled any) {
	s, conn := g.seating, dialled.(*peer.Conn)
	s.mu.Lock()
	s.guests.byConn[conn] = g
	s.mu.Unlock()
	unused := time.AfterFunc(s.cfg.ReserveTimeout, func() {
		if !g.knocked.Swap(true) {
			_ = conn.CloseWithReason("the ticket was not used") // which cannot fail
		}
	})
	transport.Of(conn).OnEnd(func(error) {
		unused.Stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		g.settle()
	})
	// This comes later than OnEnd, so a connection that seems open is always known as a guest's.
	context.AfterFunc(conn.Context(), func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.guests.byConn, conn)
	})
}

// Knock takes only the token from the request. The ticket says what the guest asked for.
func (g *guest) Knock(a transport.Applicant, encoded []byte) {
	if g.knocked.Swap(true) {
		a.Refuse(refusal(peer.ErrOverLimit, "a ticket is good for one join"))
		return
	}
	s, conn := g.seating, a.Conn().(*peer.Conn)
	context.AfterFunc(conn.Context(), func() { closeAfter(Via(conn), s.cfg.ReserveTimeout) })
	request, ok := protocol.ParseRequest(encoded)
	_, joins := modes[request.Verb]
	if !ok || !joins {
		a.Refuse(refusal(peer.ErrProtocol, "a ticket is good only for a join"))
		return
	}
	asked := &application{Applicant: a, wish: g.wish, conn: conn, ticket: g}
	asked.keys = append(keysOf(request.Token, nil), g.keys...)
	s.apply(asked)
	s.mu.Lock()
	defer s.mu.Unlock()
	g.settle()
}

// closeAfter closes the connection of a guest that has left its room, if the guest has not done so in time.
func closeAfter(conn *peer.Conn, wait time.Duration) {
	if sleep.For(wait, conn.Context().Done()) {
		_ = conn.CloseWithReason("the ticket's room has been left") // which cannot fail
	}
}

// A guestList knows the clients of other servers. The seating's lock guards it.
type guestList struct {
	office  *ticketOffice // nil if the host is in no fleet
	clients map[guestKey]*client
	byConn  map[*peer.Conn]*guest
}

func newGuestList() guestList {
	return guestList{clients: map[guestKey]*client{}, byConn: map[*peer.Conn]*guest{}}
}

// clientOf returns the record that all of one client's tickets share, and so its limits.
func (l *guestList) clientOf(key guestKey, origin netip.Prefix) *client {
	if l.clients[key] == nil {
		l.clients[key] = &client{key: key, origin: origin}
	}
	return l.clients[key]
}

// tidy forgets a client of another server that has nothing here any more.
func (l *guestList) tidy(c *client) {
	if key, ok := c.key.(guestKey); ok && c.joined+c.created+c.tickets == 0 && l.clients[key] == c {
		delete(l.clients, key)
	}
}

// keysOf returns the keys by which a seat is reserved for a dialled connection. A
// guest takes that seat on another connection, perhaps by way of another server.
func (l *guestList) keysOf(conn *peer.Conn) []any {
	if g := l.byConn[conn]; g != nil {
		return append([]any{g.client.key}, keysOf("", g.identity)...)
	}
	return []any{conn}
}
