package room

import (
	"slices"

	"github.com/farcall/farcall/internal/presence"
	"github.com/farcall/farcall/peer"
)

// A visit is one connection's use of a seat, from before the room has admitted it
// until it ends. It implements transport.Seat, and is safe for concurrent use.
type visit struct {
	*application
	seating *seating
	seat    *seat
	// invited says that the seat was kept for the client, or the room made for it.
	// Then it does not matter if the room is locked or private.
	invited bool

	// The seating's lock guards these.
	considered      bool // the room has begun to decide on it
	admitted, ended bool
	entered         bool // it has passed the door
	lost            bool // its connection has ended, and neither end chose that
}

// stillWanted reports whether the room should consider the visit. It may have
// changed since the seat was found, and then elsewhere says to look for another.
func (v *visit) stillWanted() (wanted, elsewhere bool) {
	v.seating.mu.Lock()
	defer v.seating.mu.Unlock()
	e := v.seat.entry
	switch {
	case v.ended || e.closed:
		return false, false
	case !v.invited && e.turnsAway(v.query) != nil:
		v.end()
		return false, true
	}
	v.considered = true
	return true, false
}

// admit reports whether the visit still has its seat, and returns the connections that it takes that from.
func (v *visit) admit() (replaced []*peer.Conn, ok bool) {
	v.seating.mu.Lock()
	defer v.seating.mu.Unlock()
	if v.ended || v.seat.entry.closed {
		return nil, false
	}
	for _, other := range v.seat.visits {
		if other.admitted {
			replaced = append(replaced, other.conn)
		}
	}
	v.admitted, v.seat.entry.used = true, true
	return replaced, true
}

// enter reports whether the visit still has its seat. If so, its client can no longer be sent to another room.
func (v *visit) enter() bool {
	v.seating.mu.Lock()
	defer v.seating.mu.Unlock()
	v.entered = !v.ended
	return v.entered
}

// leave takes the end of the connection. The holds of an earlier visit to the seat
// stay, as a client that gives up on coming back has not left the game.
func (v *visit) leave(cause error) {
	v.seating.mu.Lock()
	defer v.seating.mu.Unlock()
	v.lost = presence.Lost(cause)
	for _, h := range slices.Clone(v.seat.holds) {
		if h.visit == v && !v.lost {
			v.seating.claims.remove(h)
		}
	}
	v.end()
}

// end gives the seat up. It needs the seating's lock held, and may be called again.
func (v *visit) end() {
	if v.ended {
		return
	}
	v.ended = true
	v.client.joined--
	v.seating.guests.tidy(v.client)
	delete(v.seat.entry.visits, v)
	v.seat.visits = without(v.seat.visits, v)
	v.seating.vacate(v.seat)
}

func (v *visit) Hold() (release func()) {
	s := v.seating
	s.mu.Lock()
	defer s.mu.Unlock()
	h := &hold{seat: v.seat, keys: v.keys, visit: v}
	// The game may hear of a connection only after a newer one has replaced it.
	if (!v.ended || v.lost) && v.seat.taken() && !v.seat.entry.closed {
		s.claims.add(h)
		s.catalog.announce(v.seat.entry)
	}
	return func() { s.release(h) }
}

func (v *visit) Key() any { return v.seat }

func (v *visit) Drain() { v.seat.entry.room.draining.Store(true) }
