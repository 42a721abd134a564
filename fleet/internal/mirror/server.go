package mirror

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/farcall/farcall/fleet/internal/record"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/roomindex"
)

// A server is what a mirror knows of one member. The mirror's lock guards it.
type server struct {
	record.Server
	id string
	// heard is when its last heartbeat came, and zero if none has. active counts its rooms' records too.
	heard, active time.Time
	// These last until its next heartbeat.
	suspect bool // it has not answered a request
	placed  int  // rooms that this member has had it create, which may be private

	rooms        map[string]*record.Room
	seats        int // taken, in those rooms
	vacant, full roomindex.Index[string]
	claims       map[uint64][]string // the rooms that hold a seat for each
}

func (s *server) alive(now time.Time) bool { return now.Sub(s.heard) < Timeout }

func (s *server) put(id string, room *record.Room) {
	s.remove(id)
	s.rooms[id] = room
	s.seats += room.Clients
	for _, claim := range room.Claims {
		s.claims[claim] = append(s.claims[claim], id)
	}
	indexed := roomindex.Room{Kind: room.Kind, Labels: room.Labels, Clients: room.Clients, Order: room.Order}
	switch {
	case room.Locked:
	case room.MaxClients > 0 && room.Clients >= room.MaxClients:
		s.full.Put(id, indexed)
	default:
		s.vacant.Put(id, indexed)
	}
}

func (s *server) remove(id string) {
	room := s.rooms[id]
	if room == nil {
		return
	}
	delete(s.rooms, id)
	s.seats -= room.Clients
	s.vacant.Remove(id)
	s.full.Remove(id)
	for _, claim := range room.Claims {
		s.claims[claim] = slices.DeleteFunc(s.claims[claim], func(other string) bool { return other == id })
		if len(s.claims[claim]) == 0 {
			delete(s.claims, claim)
		}
	}
}

// matches takes an empty kind for any.
func matches(room *record.Room, kind string, labels map[string]string) bool {
	return (kind == "" || kind == room.Kind) && (&roomindex.Room{Labels: room.Labels}).Has(labels)
}

// holdsSeat reports whether a room that matches holds a seat for one of the claims.
func (s *server) holdsSeat(claims []uint64, kind string, labels map[string]string) bool {
	for _, claim := range claims {
		for _, id := range s.claims[claim] {
			if matches(s.rooms[id], kind, labels) {
				return true
			}
		}
	}
	return false
}

// list returns the rooms that have opened and match, oldest first. An empty id is any.
func (s *server) list(id, kind string, labels map[string]string) (rooms []roomhook.Info) {
	candidates := maps.Keys(s.rooms)
	if id != "" {
		candidates = slices.Values([]string{id})
	}
	var ids []string
	for id := range candidates {
		if room := s.rooms[id]; room != nil && !room.Opening && matches(room, kind, labels) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b string) int { return cmp.Compare(s.rooms[a].Order, s.rooms[b].Order) })
	for _, id := range ids {
		r := s.rooms[id]
		rooms = append(rooms, roomhook.Info{ID: id, Kind: r.Kind, Labels: r.Labels, Clients: r.Clients, MaxClients: r.MaxClients, Locked: r.Locked})
	}
	return rooms
}
