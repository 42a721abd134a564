package room

import (
	"errors"
	"sync/atomic"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room/internal/protocol"
)

// A door lets into a room the clients that have a seat there. Apart from dismiss,
// it is for the room's goroutine.
//
// A seat is free as soon as its connection has ended, but the game only hears of
// that in its next Poll. So the door keeps a count of its own, and a newcomer waits
// if the game would otherwise see more clients than it allows.
type door struct {
	room    *Room
	check   atomic.Pointer[func(*peer.Conn) error]
	waiting []*visit
	inside  int // connections whose OnDisconnect has not run
}

// admit takes a visit that has a seat.
func (d *door) admit(v *visit) {
	wanted, elsewhere := v.stillWanted()
	if elsewhere {
		d.room.seating.apply(v.application)
	}
	if !wanted {
		return
	}
	if check := d.check.Load(); check != nil && *check != nil {
		if err := (*check)(Via(v.conn)); err != nil {
			v.Refuse(err)
			return
		}
	}
	replaced, ok := v.admit()
	if !ok {
		return
	}
	for _, conn := range replaced {
		conn.Abort(refusal(peer.ErrReplaced, "the client has come back on another connection"))
	}
	d.waiting = append(d.waiting, v)
	d.letIn()
}

// letIn opens the connections that wait, as far as the game has room for them.
func (d *door) letIn() {
	r := d.room
	limit := r.entry.kind.MaxClients
	for len(d.waiting) > 0 && (limit == 0 || d.inside < limit) {
		v := d.waiting[0]
		d.waiting[0] = nil
		d.waiting = d.waiting[1:]
		if !v.enter() {
			continue
		}
		listing := protocol.Listing(r.seating.info(r.entry))
		if v.Welcome(transport.Welcome{Handler: r.rpc, Reply: listing.Append(nil), Seat: v}) {
			d.inside++
		}
	}
}

// disconnected is the room's first OnDisconnect listener.
func (d *door) disconnected(conn *peer.Conn, _ error) {
	if d.room.serves(conn) { // the game may use the room's RPC for other connections too
		d.inside--
	}
}

// dismiss tells the clients of a room that has closed why. Any goroutine may call it, and again.
func (d *door) dismiss(cause error) {
	farewell, refuse := refusal(peer.ErrClosed, "the room has closed"), refusal(ErrNotFound, "the room has closed")
	failure, failed := errors.AsType[*failure](cause)
	if failed {
		farewell = refusal(ErrFailed, "%s", failure.reason)
		refuse = farewell
	}
	for _, v := range d.room.seating.evict(d.room.entry) {
		// Any such room will do, unless this one failed after it looked at the client: that may be what failed it.
		suspect := failed && v.considered
		if !v.entered && !suspect && !v.invited && v.query.ID == "" {
			d.room.seating.apply(v.application)
			continue
		}
		v.Refuse(refuse)
		transport.Of(v.conn).CloseWith(farewell)
	}
}
