// Package roomhook is what a host of rooms and its fleet ask of each other. The fleet is a
// module of its own, which users may build with a later root module. So only add to this
// package, and add no method to [Fleet], which that module implements.
package roomhook

import (
	"context"
	"net/netip"

	"github.com/farcall/farcall/peer"
)

// Of returns the hooks of host, which is a *room.Host. Package room sets it.
var Of func(host any) Host

const (
	// HostIDLength is the length of a host's ID, with which the IDs of its rooms begin.
	HostIDLength = 8
	// MaxIdentity is the most bytes of an encoded identity that a ticket carries.
	MaxIdentity = 512
	// MaxAddr is the longest address that a client can be sent to.
	MaxAddr = 250
)

// A Host is the hooks of one. It is safe for concurrent use.
type Host interface {
	// ID has only capital letters and digits.
	ID() string
	// Attach has the fleet place the host's joins, and server take its tickets, until detach.
	Attach(fleet Fleet, server *peer.Peer) (detach func(), err error)
	// Offer keeps a seat for a client of another server, and returns its ticket.
	// It looks in the mode given; a client that finds its seat gone looks in the request's.
	Offer(r Request, mode Mode) (ticket string, err error)
	// Listed returns the IDs of the public rooms.
	Listed() []string
	// Listing reports false for a room that is not public, or not there.
	Listing(id string) (l Listing, ok bool)
	Status() Status
	// Drain has the host make no more rooms, and tells those that it has.
	Drain()
}

// A Fleet knows the other servers. It is safe for concurrent use.
type Fleet interface {
	// Changed says that a room's listing is new, different or gone. It is called
	// under the host's lock, and must neither block nor call the host.
	Changed(id string)
	// List returns up to limit of the other servers' rooms that match.
	List(id, kind string, labels map[string]string, limit int) []Info
	// Place finds a client a seat. If that is at this host, it returns the zero Referral.
	Place(ctx context.Context, s Search) (Referral, error)

	// EncodeIdentity returns the bytes that stand for an identity on every server.
	EncodeIdentity(identity any) ([]byte, error)
	DecodeIdentity(encoded []byte) (identity any, err error)
}

// A Mode says what will do for a client.
type Mode byte

// The modes. All but Create take a seat that is kept for the client first.
const (
	Return Mode = iota // only such a seat
	Join
	JoinOrCreate
	Create
)

// A Request is a client's wish for a seat, as one server tells another.
type Request struct {
	ID, Kind string
	Labels   map[string]string
	Mode     Mode

	// Client tells the client's connection from all others in the fleet.
	Client string
	// Origin is the network that the client is in.
	Origin   netip.Prefix
	Identity []byte
	// Token is the client's secret at the server that it asked.
	Token []byte
}

// A Search is a request at the server that the client asked.
type Search struct {
	Request
	// Carrier is what the client came by, and so can be sent on by.
	Carrier peer.Carrier
	// Claims are those that a seat would have which is held for the client.
	Claims []uint64
	// Stay, if it is not nil, is why the client cannot be sent to another server.
	Stay error
	// Here tries to seat the client at this host.
	Here func(Mode) error
}

// A Referral sends a client to another server.
type Referral struct{ Addr, Ticket string }

// Info converts to room.Info.
type Info struct {
	ID, Kind            string
	Labels              map[string]string
	Clients, MaxClients int
	Locked              bool
}

// A Listing describes a public room. Its labels must not be changed.
type Listing struct {
	Info
	// Order is lower for the host's older rooms.
	Order uint64
	// Opening says that the room's Open has not returned. Joins may wait for it, but no list shows it.
	Opening bool
	// Claims are hashes of the identities and tokens for which seats are held.
	Claims []uint64
}

// Status is what the listings do not say of a host.
type Status struct {
	// Kinds are those of which a client may create a room now.
	Kinds []string
	// Seats counts those that are taken, in all rooms.
	Seats int
	// Tickets counts the clients that are on their way here. Their seats may have gone.
	Tickets int
	// The rooms that are private, and the seats taken in them.
	PrivateRooms, PrivateSeats int
}
