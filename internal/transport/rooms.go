package transport

import (
	"context"
	"errors"
	"net/netip"

	"github.com/farcall/farcall/internal/carrier"
)

// A connection to a room is an inner connection: a *peer.Conn that travels in a
// share of the carrier of another, the outer one. This file is how they are made.

// MaxRequest is the longest request for an inner connection, and MaxReply the longest reply.
const (
	MaxRequest = carrier.MaxNotice
	MaxReply   = carrier.MaxNotice - 1
)

// The kinds of peer.CloseError that only inner connections have. Package room exports them.
var (
	ErrNoRoom     = errors.New("no such room")
	ErrRefused    = errors.New("refused by the room")
	ErrRoomFailed = errors.New("the room failed")
	ErrMoved      = errors.New("sent on to another room")
)

// Nesting is the part of a [Conn] that concerns inner connections.
type Nesting interface {
	// Outer returns the *peer.Conn that carries this one, or else this one itself.
	Outer() any
	// Origin returns what peer.Config.MaxConnsPerAddr counts the other end under.
	Origin() netip.Prefix
	// Enter asks the other end's [Host] for an inner connection of the outer one,
	// and returns that *peer.Conn once handler, a peer.Handler, has opened it.
	Enter(ctx context.Context, request []byte, handler any) (conn any, err error)
	// Leaving returns a channel for each inner connection of the outer one that has
	// ended here, also on a detour. It closes once the other end has been sent the goodbye.
	Leaving() []<-chan struct{}
	// Reply returns [Welcome.Reply] at both ends of an inner connection, and otherwise nil.
	Reply() []byte

	// HoldSeat keeps a client's seat in a room after its connection has been lost,
	// until release, which may be called again. Call it before the connection ends,
	// as a seat that nobody holds is freed at that moment. The hold ends with the
	// connection, unless that is lost, as package presence defines it.
	//
	// A join with the same comparable, non-nil identity, or with the same client
	// RPC, takes a held seat, even in a room that is full or locked. If the seat's
	// connection is still open, it first ends with peer.ErrReplaced. Holds are
	// counted: take one for the new connection, and release that of the old.
	//
	// Outside a room, and at the client, HoldSeat does nothing.
	HoldSeat() (release func())
	// SeatKey returns a comparable value that is the same for all connections that
	// have had one seat. Outside a room, and at the client, it is nil.
	SeatKey() any

	// OnEnd has fn run at the moment that the connection ends, or at once if it
	// has. Locks are held: fn must not block, nor call a connection or a peer.
	OnEnd(fn func(cause error))
	// CloseWith is Close with a cause of the caller's choice.
	CloseWith(cause error)
}

// A Host answers requests for inner connections.
type Host interface {
	// Knock must not block, nor keep request. Welcome or Refuse must follow, from any goroutine.
	Knock(a Applicant, request []byte)
}

// A Hosted is a peer.Receiver whose connection may have a host.
type Hosted interface {
	// Host returns nil if there is none.
	Host() Host
}

// An Applicant is an inner connection that waits for its answer. Only the first
// answer counts, and none does once the connection has ended. Neither blocks.
type Applicant interface {
	// Conn returns the *peer.Conn. It has its identity and address, and cannot send yet.
	Conn() any
	// Welcome opens the connection, and reports whether it did.
	Welcome(w Welcome) bool
	// Refuse tells the other end why. An error of no known kind counts as [ErrRefused].
	Refuse(why error)
}

// A Welcome admits an [Applicant].
type Welcome struct {
	// Handler is the connection's peer.Handler.
	Handler any
	// Reply goes to the other end.
	Reply []byte
	// Seat is nil for a connection that is to no room.
	Seat Seat
}

// A Seat is a connection's place in a room.
type Seat interface {
	// Hold implements [Nesting.HoldSeat].
	Hold() (release func())
	// Key implements [Nesting.SeatKey].
	Key() any
	// Drain says that the peer is shutting down, and waits for the connection to end.
	Drain()
}
