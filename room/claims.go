package room

import (
	"slices"
	"time"

	"github.com/farcall/farcall/internal/presence"
)

// A seat is one place in a room. It is taken while it has a visit or a hold.
type seat struct {
	entry  *entry
	visits []*visit // more than one only while a client takes over from its old connection
	holds  []*hold
}

func (s *seat) taken() bool { return len(s.visits)+len(s.holds) > 0 }

// A hold keeps a seat for whoever has one of its keys.
type hold struct {
	seat  *seat
	keys  []any
	visit *visit // for which it was taken; nil for a reservation
	// expiry is set for a reservation. Its first key is a client's, and it has none if it is for a ticket.
	expiry *time.Timer
}

// The kinds of key, besides a client's dialled connection.
type (
	guestKey    string // names a client of another server
	identityKey struct{ identity any }
	tokenKey    string
)

// keysOf returns the keys of a client that comes back on another connection.
func keysOf(token string, identity any) (keys []any) {
	if token != "" {
		keys = append(keys, tokenKey(token))
	}
	if presence.Distinct(identity) {
		keys = append(keys, identityKey{identity})
	}
	return keys
}

// claims finds holds by their keys. The seating's lock guards it.
type claims map[any][]*hold

func (c claims) add(h *hold) {
	h.seat.holds = append(h.seat.holds, h)
	h.seat.entry.holds[h] = struct{}{}
	for _, key := range h.keys {
		c[key] = append(c[key], h)
	}
}

// remove reports whether h was still in force. h may be nil.
func (c claims) remove(h *hold) bool {
	if h == nil || !slices.Contains(h.seat.holds, h) {
		return false
	}
	h.seat.holds = without(h.seat.holds, h)
	delete(h.seat.entry.holds, h)
	for _, key := range h.keys {
		c[key] = without(c[key], h)
		if len(c[key]) == 0 {
			delete(c, key)
		}
	}
	if h.expiry != nil {
		h.expiry.Stop()
	}
	return true
}

// find returns the newest hold with the first key that has one in a room that matches, or nil.
func (c claims) find(q Query, keys ...any) *hold {
	for _, key := range keys {
		for _, h := range slices.Backward(c[key]) {
			if q.matches(h.seat.entry.info) {
				return h
			}
		}
	}
	return nil
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(list, func(other T) bool { return other == item })
}
