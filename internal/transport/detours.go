package transport

import (
	"context"
	"errors"
)

// A client whose room is on another server reaches it by a detour: a second dialled
// connection, which a ticket admits. It carries only the connection to that room,
// and the peer's handler at neither end hears of it. This file is how one is made.

// ErrElsewhere is the kind of the refusal that sends a client to another server.
var ErrElsewhere = errors.New("the room is on another server")

// TicketPrefix begins the credentials that are a ticket.
const TicketPrefix = "farcall-ticket."

// Detours is the part of a [Conn] that concerns detours.
type Detours interface {
	// Detour dials addr in the way that the outer connection was dialled, with nothing but
	// the ticket, and returns the *peer.Conn. Closing the outer connection here closes it too.
	Detour(ctx context.Context, addr, ticket string) (conn any, err error)
	// Home returns the *peer.Conn that the user dialled: the one that a detour was
	// made from, if the outer connection is this end's detour, and otherwise the outer one.
	Home() any
}

// A TicketCheck takes the place of peer.Config.Admit for a dialler that has a ticket. It must not block.
type TicketCheck func(ticket string) (Guest, error)

// A Guest is a dialler whose ticket is good.
type Guest interface {
	// The Host answers the connection's requests.
	Host
	Identity() any
	// Arrived is given the *peer.Conn, before any request. It must not block.
	Arrived(conn any)
}
