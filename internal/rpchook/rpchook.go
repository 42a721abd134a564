// Package rpchook is what sibling packages may ask of an *rpc3.RPC, beyond its
// exported methods.
package rpchook

import (
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/internal/warm"
	"github.com/farcall/farcall/peer"
)

// Of returns the hooks of rpc, which is an *rpc3.RPC. Package rpc3 sets it, as
// this package cannot import that one.
var Of func(rpc any) RPC

// OfHost returns the *rpc3.RPC of host, which is a *room.Host. Package room sets it.
var OfHost func(host any) any

// An RPC is the hooks of one.
type RPC interface {
	// Offerer returns the way to offer calls of the name over conn, on the channel.
	Offerer(conn *peer.Conn, name string, channel uint8) Offerer
	// Intercepted reports whether outgoing calls have interceptors, which an offer then runs.
	Intercepted() bool
	// AfterPoll has fn run at the end of each Poll.
	AfterPoll(fn func())
	// ClaimFailures has claim asked first about each failure of a one-way call that
	// the other end reports. If it returns true, neither OnError nor the log hears of it.
	ClaimFailures(claim func(*peer.Conn, *errors.Remote) bool)
	// Observers returns the tools that watch the RPC.
	Observers() *Observers
	// InterceptOutermost adds two rpc3.Interceptors, outside those that the RPC has.
	InterceptOutermost(incoming, outgoing any) (remove func())
	// Rooms returns what package room keeps with the RPC.
	Rooms() *Rooms
	// Serves reports whether conn is one of the RPC's. It stops being one only after its context has ended.
	Serves(conn *peer.Conn) bool
	// Streams describes the connection's open streaming calls: the incoming ones first, and each kind by ID.
	Streams(conn *peer.Conn) []Stream
}

// Rooms is what package room keeps with an RPC. It is safe for concurrent use.
type Rooms struct {
	// Host answers the joins that come over the RPC's connections.
	Host atomic.Pointer[transport.Host]
	// Owner holds the latest *room.Host, by which tools find the rooms.
	Owner atomic.Value
	// Secret is what a client's claims to its held seats derive from.
	Secret atomic.Pointer[string]
	// World holds the RPC's *replica.World, if it is a server's, by which farcalltest checks a room.
	World atomic.Value
	// Closed is a server world's. A room that has closed runs it on its goroutine, after the last OnDisconnect.
	Closed atomic.Pointer[func()]
}

// An Offerer makes calls that travel as the transport's offers. On the wire they
// are ordinary unreliable calls.
type Offerer interface {
	// The survey includes the connection.
	warm.Sender
	// Offer makes the call with data as its one argument, and reports whether
	// the transport took it, and so will tell its fate. It builds the message in scratch.
	Offer(data []byte, tag uint64, scratch *[]byte) bool
}
