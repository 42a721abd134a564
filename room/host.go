package room

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room/internal/protocol"
	"github.com/farcall/farcall/rpc3"
)

// closeTimeout is how long [Host.Close] waits for rooms, and a room for its last OnDisconnect.
const closeTimeout = 2 * time.Second

// A Host runs rooms for the clients of one RPC. It is safe for concurrent use.
type Host struct {
	rpc     *rpc3.RPC
	seating *seating
}

// NewHost lets the connections that rpc serves join rooms. Joins never wait for
// rpc to be polled. An RPC has at most one host, which must be closed.
func NewHost(rpc *rpc3.RPC, cfg Config) (*Host, error) {
	if rpc == nil {
		return nil, errors.New("room: the RPC is nil")
	}
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, err
	}
	h := &Host{rpc: rpc, seating: newSeating(cfg, rpchook.Of(rpc))}
	var desk transport.Host = newReception(h.seating)
	if !rpchook.Of(rpc).Rooms().Host.CompareAndSwap(nil, &desk) {
		return nil, errors.New("room: the RPC has a host already")
	}
	rpchook.Of(rpc).Rooms().Owner.Store(h)
	return h, nil
}

// Define adds a kind of room. Its name has 1 to 64 bytes.
func (h *Host) Define(kind string, def Kind) error {
	if kind == "" || len(kind) > protocol.MaxName {
		return fmt.Errorf("room: the kind %q has %d bytes; want 1 to %d", kind, len(kind), protocol.MaxName)
	}
	def, err := def.withDefaults(h.rpc.Config())
	if err != nil {
		return err
	}
	return h.seating.define(kind, def)
}

// Create makes a room, and returns it once its Open has returned. If ctx ends first, the room is closed.
func (h *Host) Create(ctx context.Context, kind string, labels map[string]string) (*Room, error) {
	return h.CreateFor(ctx, kind, labels)
}

// CreateFor is like [Host.Create], for a party. The room has their seats reserved from
// its first moment, as by [Room.Reserve], so no stranger can take one before [Room.Move].
func (h *Host) CreateFor(ctx context.Context, kind string, labels map[string]string, party ...*peer.Conn) (*Room, error) {
	r, err := h.create(ctx, kind, labels, party)
	if err != nil {
		return nil, fmt.Errorf("room: create %q: %w", kind, err)
	}
	return r, nil
}

func (h *Host) create(ctx context.Context, kind string, labels map[string]string, party []*peer.Conn) (*Room, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	dialled, err := dialledOf(party)
	if err != nil {
		return nil, err
	}
	r, err := h.seating.create(kind, labels, dialled)
	if err != nil {
		return nil, err
	}
	if err := r.loop.await(ctx, r.loop.opened); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Room returns the open room with the ID, or nil.
func (h *Host) Room(id string) *Room {
	if rooms := h.Rooms(Query{ID: id}); id != "" && len(rooms) > 0 {
		return rooms[0]
	}
	return nil
}

// Rooms returns this host's open rooms that match, private ones too, oldest first.
func (h *Host) Rooms(q Query) []*Room { return h.seating.rooms(q) }

// Close takes no more joins, closes every room, and waits up to 2 s for them to
// finish, those that were closing already too. Clients stay connected to the peer.
// To let matches end first, use Peer.Shutdown. Calling Close again does no harm.
// A room's own code must call it on a new goroutine, or it waits for itself.
func (h *Host) Close() error {
	rooms, first := h.seating.shut()
	if first {
		rpchook.Of(h.rpc).Rooms().Host.Store(nil)
	}
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	for _, r := range rooms {
		select {
		case <-r.Context().Done():
		case <-ctx.Done():
			r.loop.abandon(ErrClosed)
		}
	}
	return nil
}
