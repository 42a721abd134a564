package room

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// A Room is one game, with its own RPC and goroutine. Its methods are safe for
// concurrent use. Its handlers, listeners and ticks all run on that goroutine, so
// its state needs no lock.
type Room struct {
	id       string
	rpc      *rpc3.RPC
	seating  *seating
	entry    *entry
	loop     loop
	door     door
	draining atomic.Bool
}

// newRoom returns a room whose goroutine has not started.
func newRoom(s *seating, e *entry) *Room {
	cfg := *e.kind.RPC
	cfg.Objects = netid.NewManager()
	r := &Room{id: e.info.ID, rpc: rpc3.New(cfg), seating: s, entry: e}
	r.loop.init(r)
	r.door.room = r
	r.rpc.OnDisconnect(r.door.disconnected)
	return r
}

// ID tells the room from all others, on any host. It cannot be guessed.
func (r *Room) ID() string { return r.id }

// RPC returns what serves the room's clients. It is polled before each tick, on the room's goroutine.
func (r *Room) RPC() *rpc3.RPC { return r.rpc }

// Info returns the room's labels and seats.
func (r *Room) Info() Info { return r.seating.info(r.entry).clone() }

// Stats counts a room's ticks since it opened.
type Stats struct {
	Ticks uint64
	// Overruns counts the ticks that ended after the next was due.
	Overruns uint64
}

// Stats returns the room's figures.
func (r *Room) Stats() Stats { return Stats{r.loop.ticks.Load(), r.loop.overruns.Load()} }

// SetLabels replaces the room's labels. It fails with [peer.ErrOverLimit] past [Config.MaxLabelSize].
// A room that has closed stays off the list, whatever its labels.
func (r *Room) SetLabels(labels map[string]string) error {
	if err := checkLabels(labels, r.seating.cfg.MaxLabelSize); err != nil {
		return fmt.Errorf("room: %w", err)
	}
	r.seating.update(r.entry, func() { r.entry.info.Labels = maps.Clone(labels) })
	return nil
}

// SetLocked locks or unlocks the room. A locked room is listed, but takes only
// clients for whom a seat is reserved or held.
func (r *Room) SetLocked(locked bool) {
	r.seating.update(r.entry, func() { r.entry.info.Locked = locked })
}

// SetPrivate hides or shows the room. A private room is not listed, and is joined
// only by its ID. Call it in Open for a room that must never be seen.
func (r *Room) SetPrivate(private bool) {
	r.seating.update(r.entry, func() { r.entry.private = private })
}

// SetAdmit has admit decide on each join, on the room's goroutine. via is the
// connection that the client dialled. The text of an error goes to the client, whose
// [Join] fails with [ErrRefused], or with a kind such as [peer.ErrBanned] if the
// error wraps one. A client that it admits may yet fail to arrive.
func (r *Room) SetAdmit(admit func(via *peer.Conn) error) { r.door.check.Store(&admit) }

// Reserve keeps a seat for each client of a party, or fails with [peer.ErrFull] and
// keeps none. A client is given by any of its connections to this host or its rooms.
// Its next [Join] that matches the room takes the seat, if that comes within [Config.ReserveTimeout].
func (r *Room) Reserve(party ...*peer.Conn) error {
	dialled, err := dialledOf(party)
	if err == nil {
		err = r.seating.reserve(r.entry, dialled)
	}
	if err != nil {
		return fmt.Errorf("room: reserve: %w", err)
	}
	return nil
}

// dialledOf returns the connection that each client of a party dialled, once.
func dialledOf(party []*peer.Conn) (dialled []*peer.Conn, err error) {
	for _, conn := range party {
		if conn == nil {
			return nil, errors.New("a connection is nil")
		}
		if !slices.Contains(dialled, Via(conn)) {
			dialled = append(dialled, Via(conn))
		}
	}
	return dialled, nil
}

// Move sends clients of this room on to another. It reserves their seats there,
// and closes their connections to this one with [ErrMoved], so that [Next] tells
// them where to go. If it fails, nobody has been moved.
func (r *Room) Move(to *Room, party ...*peer.Conn) error {
	if to == nil {
		return errors.New("room: move: the other room is nil")
	}
	for _, conn := range party {
		if conn == nil || !r.serves(conn) {
			return errors.New("room: move: a connection is not one of this room's")
		}
	}
	if err := to.Reserve(party...); err != nil {
		return err
	}
	for _, conn := range party {
		transport.Of(conn).CloseWith(&peer.CloseError{Err: ErrMoved, Reason: to.id})
	}
	return nil
}

// serves reports whether conn is the host's end of a connection to this room.
func (r *Room) serves(conn *peer.Conn) bool {
	info, ok := Of(conn)
	return ok && !conn.Dialled() && info.ID == r.id
}

// Post has fn run on the room's goroutine, between ticks, and returns at once.
// Functions run in the order in which they came, unless the room closes first.
// One that panics fails the room.
func (r *Room) Post(fn func()) error {
	if fn == nil {
		return errors.New("room: the function is nil")
	}
	if !r.loop.post(fn) {
		return ErrClosed
	}
	return nil
}

// Do is like [Room.Post], but waits for fn. If ctx ends before fn has begun, fn
// never runs. A room's own goroutine must use Post, for any room: it would wait
// for itself, or for a room that may be waiting for it.
func (r *Room) Do(ctx context.Context, fn func()) error {
	switch {
	case fn == nil:
		return r.Post(nil)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	var claimed atomic.Bool
	returned := make(chan struct{})
	if err := r.Post(func() {
		if !claimed.Swap(true) {
			fn()
			close(returned)
		}
	}); err != nil {
		return err
	}
	select {
	case <-returned:
	case <-r.loop.done.Done():
	case <-ctx.Done():
		if !claimed.Swap(true) {
			return context.Cause(ctx)
		}
	}
	return r.loop.await(context.Background(), returned)
}

// Draining reports whether Peer.Shutdown is waiting for the room's clients to
// leave, or the host's fleet is draining it. A match may play on to its end. A room that has none, such as a lobby, should close.
func (r *Room) Draining() bool { return r.draining.Load() }

// Context returns a context that ends once the room has closed, and its code has
// stopped or stalled. Its cause matches [ErrClosed], or [ErrFailed] and any error that the room returned.
func (r *Room) Context() context.Context { return r.loop.done }

// Close takes no more joins, and returns at once. When the present tick has
// ended, the clients' connections are closed in good order, and their OnDisconnect
// runs. Closing again does no harm.
func (r *Room) Close() { r.seating.close(r.entry, ErrClosed) }
