// Package record defines what the members of a fleet store in NATS, and send each other
// through it. Each is a MessagePack map by field name, so a later version may add fields.
package record

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/peer"
)

// The limits of docs/wire-rooms.md, in bytes.
const (
	maxName   = 64
	maxLabels = 768
)

var roomID = regexp.MustCompile(fmt.Sprintf(`^[A-Z0-9]{%d,%d}$`, roomhook.HostIDLength+1, maxName))

// ServerOf returns the ID of the server that made a room. It is safe in a key or a subject, whoever gave the room's.
func ServerOf(room string) (id string, ok bool) {
	if !roomID.MatchString(room) {
		return "", false
	}
	return room[:roomhook.HostIDLength], true
}

// A Server is what a member says of itself, once a second.
type Server struct {
	// Addr is for peer.Peer.Dial. It is empty for a member that is no server.
	Addr     string
	Version  string
	Services []string
	Draining bool
	// Carriers are those by which clients can be sent to it now.
	Carriers []peer.Carrier
	// Kinds are those of which a client may create a room there now.
	Kinds                      []string
	PrivateRooms, PrivateSeats int
}

// Takes reports whether the server would let in a client of a server that has the version.
func (s *Server) Takes(carrier peer.Carrier, version string) bool {
	return slices.Contains(s.Carriers, carrier) && s.TakesVersion(version)
}

// TakesVersion is like [Server.Takes], whatever the carrier.
func (s *Server) TakesVersion(version string) bool { return s.Version == "" || s.Version == version }

// A Room is a public room. Its ID is in its key.
type Room struct {
	Kind                string
	Labels              map[string]string
	Clients, MaxClients int
	Locked, Opening     bool
	Order               uint64
	Claims              []uint64
}

// An Ask requests a seat for a client. Its fields are those of a [roomhook.Request].
type Ask struct {
	ID, Kind        string
	Labels          map[string]string
	Mode            roomhook.Mode
	Client, Origin  string
	Identity, Token []byte

	// Try is the mode in which the server is to look now.
	Try roomhook.Mode
	// LastResort says that a server which drains should offer a free seat too.
	LastResort bool

	Carrier peer.Carrier
	Version string
}

// An Answer has a ticket, or else a refusal.
type Answer struct {
	Addr, Ticket    string
	Refusal, Reason string
}

// A Signal is for the members of a group.
type Signal struct {
	Group, Name string
	Args        []codec.Raw
}

// A Record is any of this package's.
type Record interface {
	Server | Room | Ask | Answer | Signal
	check() error
}

// Encode returns a record's bytes.
func Encode[R Record](r R) ([]byte, error) { return codec.Marshal(r) }

// Parse decodes a record, and checks that it is within its limits.
func Parse[R Record](data []byte) (r R, err error) {
	if err := codec.Unmarshal(data, &r); err != nil {
		return r, err
	}
	return r, r.check()
}

func (s Server) check() error { return checkCounts(s.PrivateRooms, s.PrivateSeats) }

func (r Room) check() error {
	return errors.Join(checkCounts(r.Clients, r.MaxClients), checkQuery(r.Kind, r.Labels))
}

func (a Ask) check() error {
	switch {
	case max(a.Mode, a.Try) > roomhook.Create:
		return errors.New("an unknown mode")
	case len(a.Identity) > roomhook.MaxIdentity || max(len(a.ID), len(a.Client), len(a.Token)) > maxName:
		return errors.New("the identity, an ID or the token is too long")
	}
	return checkQuery(a.Kind, a.Labels)
}

func (a Answer) check() error {
	if (a.Ticket == "") == (a.Refusal == "") || len(a.Addr) > roomhook.MaxAddr {
		return errors.New("neither a ticket with its address, nor a refusal")
	}
	return nil
}

func (Signal) check() error { return nil }

func checkCounts(counts ...int) error {
	if slices.Min(counts) < 0 || slices.Max(counts) > math.MaxInt32 {
		return errors.New("a count is out of range")
	}
	return nil
}

func checkQuery(kind string, labels map[string]string) error {
	size := 0
	for key, value := range labels {
		size += len(key) + len(value) + 2
	}
	if len(kind) > maxName || size > maxLabels {
		return errors.New("the kind or the labels are too long")
	}
	return nil
}
