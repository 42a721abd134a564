// Package mirror is a member's copy, in memory, of what the fleet's bucket holds. It is
// a little behind, so it only says whom to ask: each server decides on its own seats.
package mirror

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/farcall/farcall/fleet/internal/record"
	"github.com/farcall/farcall/internal/roomhook"
)

const (
	// Timeout is the silence after which a server and its rooms are hidden.
	Timeout = 3500 * time.Millisecond
	// Memory is the silence after which they are forgotten.
	Memory = time.Minute
	// ownTimeout is the silence of a member's own heartbeat after which its mirror counts as cut off.
	// The others' last heartbeats are up to a second older, and none of them must be hidden by then.
	ownTimeout = Timeout - 1500*time.Millisecond
)

// A Mirror is safe for concurrent use. The zero Mirror is empty.
type Mirror struct {
	mu      sync.RWMutex
	servers map[string]*server
	// reloaded is when the contents were last replaced, apart from the first time.
	reloaded time.Time
}

// serverOf returns a server from which a record has just come. It needs the lock held.
func (m *Mirror) serverOf(id string) *server {
	if m.servers == nil {
		m.servers = map[string]*server{}
	}
	if m.servers[id] == nil {
		m.servers[id] = &server{id: id, rooms: map[string]*record.Room{}, claims: map[uint64][]string{}}
	}
	m.servers[id].active = time.Now()
	return m.servers[id]
}

// PutServer takes a heartbeat.
func (m *Mirror) PutServer(id string, r record.Server, heard time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	s := m.serverOf(id)
	s.Server, s.heard = r, heard
	s.suspect, s.placed = false, 0
}

// RemoveServer takes its rooms away too.
func (m *Mirror) RemoveServer(id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.servers, id)
}

// PutRoom adds a room, or replaces it.
func (m *Mirror) PutRoom(serverID, id string, r record.Room) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.serverOf(serverID).put(id, &r)
}

// RemoveRoom takes a room away, if it is there.
func (m *Mirror) RemoveRoom(serverID, id string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.servers[serverID]; s != nil {
		s.remove(id)
	}
}

// Replace takes over the contents of a mirror that nobody else uses.
func (m *Mirror) Replace(loaded *Mirror) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.servers != nil {
		m.reloaded = time.Now()
	}
	m.servers = loaded.servers
}

// Complete reports whether the servers that the mirror hides are gone. They may not be while the
// member self is cut off from the bucket, or just afterwards, when the others are still coming back.
func (m *Mirror) Complete(self string) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	own := m.servers[self]
	return own != nil && time.Since(own.heard) < ownTimeout && time.Since(m.reloaded) > Timeout
}

// Sweep forgets the servers that have written nothing for [Memory]. One that comes back writes its rooms before its heartbeat.
func (m *Mirror) Sweep() {
	m.mu.Lock()
	defer m.mu.Unlock()
	maps.DeleteFunc(m.servers, func(_ string, s *server) bool { return time.Since(s.active) > Memory })
}

// Suspect keeps a server that has not answered out of all plans, until its next heartbeat.
func (m *Mirror) Suspect(id string) { m.change(id, func(s *server) { s.suspect = true }) }

// Placed counts a new room toward a server's load, until its next heartbeat.
func (m *Mirror) Placed(id string) { m.change(id, func(s *server) { s.placed++ }) }

func (m *Mirror) change(id string, change func(*server)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.servers[id]; s != nil {
		change(s)
	}
}

// living returns the servers that are not hidden, in the order of their IDs. It needs the lock held.
func (m *Mirror) living() []*server {
	now, servers := time.Now(), make([]*server, 0, len(m.servers))
	for _, s := range m.servers {
		if s.alive(now) {
			servers = append(servers, s)
		}
	}
	slices.SortFunc(servers, func(a, b *server) int { return cmp.Compare(a.id, b.id) })
	return servers
}

// A Summary describes a living member. Its slices must not be changed.
type Summary struct {
	record.Server
	ID           string
	Rooms, Seats int
}

// Servers returns the living members, in the order of their IDs.
func (m *Mirror) Servers() (summaries []Summary) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, s := range m.living() {
		summaries = append(summaries, Summary{s.Server, s.id, len(s.rooms) + s.PrivateRooms, s.seats + s.PrivateSeats})
	}
	return summaries
}

// List returns up to limit rooms that match, on living servers other than self that take its version.
func (m *Mirror) List(self, version, id, kind string, labels map[string]string, limit int) (rooms []roomhook.Info) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for _, s := range m.living() {
		if s.id != self && s.TakesVersion(version) && len(rooms) < limit {
			rooms = append(rooms, s.list(id, kind, labels)...)
		}
	}
	return rooms[:min(len(rooms), limit)]
}

// A Plan names the servers that are worth asking for a seat, the best first.
type Plan struct {
	// Holding have a seat that is held for the client.
	Holding []string
	// Vacant have a free seat in a room that matches, and Draining are like them, but drain.
	Vacant, Draining []string
	// Creating could make such a room. The least loaded comes first.
	Creating []string
	// Full says that a room matches and has no free seat.
	Full bool
}

// Plan looks at one room of each server, or at a few. version is that of self, the server that asks.
//
// Members whose mirrors agree put the same server first in Creating. So joins
// that race through different members meet there, and share a room.
func (m *Mirror) Plan(self, version string, search *roomhook.Search) (p Plan) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	var vacant, creating []*server
	fullest := map[*server]int{}
	for _, s := range m.living() {
		if s.id != self && (s.suspect || !s.Takes(search.Carrier, version)) {
			continue
		}
		if s.id != self && s.holdsSeat(search.Claims, search.Kind, search.Labels) {
			p.Holding = append(p.Holding, s.id)
		}
		if id, ok := s.vacant.Best(search.Kind, search.Labels); ok {
			vacant, fullest[s] = append(vacant, s), s.rooms[id].Clients
		} else if !p.Full {
			_, p.Full = s.full.Best(search.Kind, search.Labels)
		}
		if slices.Contains(s.Kinds, search.Kind) {
			creating = append(creating, s)
		}
	}
	slices.SortStableFunc(vacant, func(a, b *server) int { return cmp.Compare(fullest[b], fullest[a]) })
	for _, s := range vacant {
		if s.Draining {
			p.Draining = append(p.Draining, s.id)
		} else {
			p.Vacant = append(p.Vacant, s.id)
		}
	}
	load := func(s *server) int {
		load := s.seats + s.PrivateSeats + len(s.rooms) + s.PrivateRooms
		if search.Mode == roomhook.Create { // such joins never share a room, so members need not agree
			load += s.placed
		}
		return load
	}
	slices.SortStableFunc(creating, func(a, b *server) int { return cmp.Compare(load(a), load(b)) })
	for _, s := range creating {
		p.Creating = append(p.Creating, s.id)
	}
	return p
}
