package room

import (
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
)

// A seating decides, under one lock, which rooms there are and who has a seat in
// each. It is safe for concurrent use. A connection that ends takes the lock, so
// nothing that holds it may close a connection, or run a room's code.
type seating struct {
	cfg Config
	rpc rpchook.RPC // the host's

	mu               sync.Mutex
	catalog          catalog
	running          map[*Room]struct{} // the catalog's rooms, and those that are still closing
	claims           claims
	founders         founders
	guests           guestList
	closed, draining bool
}

func newSeating(cfg Config, rpc rpchook.RPC) *seating {
	return &seating{
		cfg: cfg, rpc: rpc, claims: claims{}, founders: founders{}, guests: newGuestList(), running: map[*Room]struct{}{},
		catalog: catalog{hostID: rand.Text()[:roomhook.HostIDLength], kinds: map[string]*Kind{}, byID: map[string]*entry{}},
	}
}

func (s *seating) define(name string, def Kind) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return fmt.Errorf("room: define %q: %w", name, ErrClosed)
	case s.catalog.kinds[name] != nil:
		return fmt.Errorf("room: the kind %q is defined already", name)
	}
	s.catalog.kinds[name] = &def
	return nil
}

// fleet returns nil if the host is in none.
func (s *seating) fleet() roomhook.Fleet {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.catalog.fleet
}

func (s *seating) rooms(q Query) (rooms []*Room) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.catalog.matching(q) {
		rooms = append(rooms, e.room)
	}
	return rooms
}

// list returns what a client may see: this host's public rooms, and then the fleet's others.
func (s *seating) list(q Query) (rooms []Info) {
	s.mu.Lock()
	for _, e := range s.catalog.matching(q) {
		if e.listed && len(rooms) < s.cfg.MaxListed {
			rooms = append(rooms, e.info)
		}
	}
	fleet := s.catalog.fleet
	s.mu.Unlock()
	if fleet == nil {
		return rooms
	}
	for _, other := range fleet.List(q.ID, q.Kind, q.Labels, s.cfg.MaxListed-len(rooms)) {
		rooms = append(rooms, Info(other))
	}
	return rooms
}

// create starts a room for the server, with a seat reserved for each of the dialled connections.
func (s *seating) create(name string, labels map[string]string, party []*peer.Conn) (*Room, error) {
	if err := checkLabels(labels, s.cfg.MaxLabelSize); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, ErrClosed
	}
	if err := s.checkParty(party); err != nil {
		return nil, err
	}
	if k := s.catalog.kinds[name]; k != nil && k.MaxClients > 0 && len(party) > k.MaxClients {
		return nil, refusal(peer.ErrFull, "%d seats are wanted, and such a room has %d", len(party), k.MaxClients)
	}
	e, err := s.start(name, labels, nil)
	if err != nil {
		return nil, err
	}
	return e.room, s.reserveLocked(e, party)
}

// start adds a room, and starts its goroutine. It needs the lock held.
func (s *seating) start(name string, labels map[string]string, creator *client) (*entry, error) {
	if creator != nil {
		for _, e := range s.founders.abandoned(creator.origin, s.cfg.MaxCreated-1) {
			s.closeLocked(e, ErrClosed)
		}
	}
	switch k := s.catalog.kinds[name]; {
	case k == nil:
		return nil, unknownKind(name)
	case s.draining:
		return nil, refusal(peer.ErrNotAccepting, "the host is draining, and takes no new rooms")
	case creator != nil && k.ServerOnly:
		return nil, refusal(ErrNotFound, "only the server creates rooms of the kind %q", name)
	case creator != nil && creator.created >= s.cfg.MaxCreated:
		return nil, refusal(peer.ErrOverLimit, "one client may have created at most %d open rooms", s.cfg.MaxCreated)
	case len(s.catalog.byID) >= s.cfg.MaxRooms:
		return nil, refusal(peer.ErrFull, "the host has its limit of %d rooms", s.cfg.MaxRooms)
	}
	e := s.catalog.add(name, labels, creator)
	if creator != nil {
		creator.created++
		s.founders.add(e)
	}
	e.room = newRoom(s, e)
	s.running[e.room] = struct{}{}
	go e.room.loop.run()
	return e, nil
}

// apply finds an application a seat and hands it to that room, or refuses it. In a fleet
// the seat may be on another server, unless the client has been sent here by one.
func (s *seating) apply(a *application) {
	if fleet := s.fleet(); fleet != nil && a.ticket == nil {
		go route(s, fleet, a)
	} else if err := s.try(a, a.mode); err != nil {
		a.Refuse(err)
	}
}

// try is like apply, at this host and in the mode given, but leaves an application that it cannot seat unanswered.
func (s *seating) try(a *application, mode roomhook.Mode) error {
	v, err := s.seat(a, mode)
	if err != nil {
		return err
	}
	transport.Of(a.conn).OnEnd(v.leave)
	r := v.seat.entry.room
	r.loop.post(func() { r.door.admit(v) }) // a room that has closed dismisses its visits instead
	return nil
}

func (s *seating) seat(a *application, mode roomhook.Mode) (*visit, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkClient(a.client.joined); err != nil {
		return nil, err
	}
	v := &visit{application: a, seating: s}
	if h := s.claimOf(&a.wish, mode); h != nil {
		v.seat, v.invited = h.seat, true
		if h.expiry != nil {
			s.claims.remove(h) // a reservation is good once
		}
	} else if a.ticket != nil && s.claims.remove(a.ticket.hold) {
		v.seat, v.invited = a.ticket.hold.seat, a.ticket.created
	} else {
		e, created, err := s.roomFor(&a.wish, mode)
		if err != nil {
			return nil, err
		}
		v.seat, v.invited = s.newSeat(e), created
	}
	a.client.joined++
	v.seat.visits = append(v.seat.visits, v)
	v.seat.entry.visits[v] = struct{}{}
	return v, nil
}

// checkClient returns why a client that has so many seats gets no other. It needs the lock held.
func (s *seating) checkClient(seats int) error {
	switch {
	case s.closed:
		return refusal(peer.ErrNotAccepting, "the host has closed")
	case seats >= s.cfg.MaxJoined:
		return refusal(peer.ErrOverLimit, "one client may be in at most %d rooms", s.cfg.MaxJoined)
	}
	return nil
}

// claimOf returns the hold of a seat that is kept for the client, or nil. It needs the lock held.
func (s *seating) claimOf(w *wish, mode roomhook.Mode) *hold {
	if mode == roomhook.Create {
		return nil
	}
	return s.claims.find(w.query, append([]any{w.client.key}, w.keys...)...)
}

// roomFor returns a room with a free seat. It needs the lock held.
func (s *seating) roomFor(w *wish, mode roomhook.Mode) (e *entry, created bool, err error) {
	q := w.query
	if mode == roomhook.Return {
		return nil, false, errNoMatch()
	}
	if mode != roomhook.Create {
		e, err = s.catalog.vacancy(q)
		k := s.catalog.kinds[q.Kind]
		waitsForServer := k != nil && k.ServerOnly && errors.Is(err, peer.ErrFull)
		if err == nil || mode == roomhook.Join || q.ID != "" || waitsForServer {
			return e, false, err
		}
	}
	e, err = s.start(q.Kind, q.Labels, w.client)
	if err != nil {
		return nil, false, err
	}
	e.shared = mode == roomhook.JoinOrCreate
	return e, true, nil
}

// newSeat takes a free seat, which a visit or a hold must then be added to. It needs the lock held.
func (s *seating) newSeat(e *entry) *seat {
	e.info.Clients++
	s.changed(e)
	return &seat{entry: e}
}

// vacate frees a seat if it has neither a visit nor a hold left. It needs the lock held.
func (s *seating) vacate(st *seat) {
	if !st.taken() {
		st.entry.info.Clients--
		s.changed(st.entry)
	} else {
		s.catalog.announce(st.entry) // who has a claim to the seat has changed
	}
}

// reserve keeps a seat for each of the dialled connections, or for none.
func (s *seating) reserve(e *entry, party []*peer.Conn) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e.closed {
		return ErrClosed
	}
	if err := s.checkParty(party); err != nil {
		return err
	}
	return s.reserveLocked(e, party)
}

// checkParty fails for a connection that is not this host's, as no join could take its seat.
// One that has ended passes, as a member may leave at any moment. It needs the lock held.
func (s *seating) checkParty(party []*peer.Conn) error {
	for _, conn := range party {
		served := s.rpc.Serves(conn) || s.guests.byConn[conn] != nil
		if !served && conn.Context().Err() == nil {
			return fmt.Errorf("the connection to %s is not one that this host serves", conn)
		}
	}
	return nil
}

func (s *seating) reserveLocked(e *entry, party []*peer.Conn) error {
	renewed, needed := map[*peer.Conn]*hold{}, 0
	for _, conn := range party {
		renewed[conn] = s.claims.find(Query{ID: e.info.ID}, s.guests.keysOf(conn)[0])
		if renewed[conn] == nil {
			needed++
		}
	}
	if free := e.info.MaxClients - e.info.Clients; e.info.MaxClients > 0 && needed > free {
		return refusal(peer.ErrFull, "%d seats are wanted, and %d free", needed, free)
	}
	for conn, old := range renewed {
		h := &hold{keys: s.guests.keysOf(conn)}
		if old == nil {
			h.seat = s.newSeat(e)
		} else {
			h.seat = old.seat
			s.claims.remove(old)
		}
		h.expiry = time.AfterFunc(s.cfg.ReserveTimeout, func() { s.release(h) })
		s.claims.add(h)
	}
	return nil
}

// release may be called again.
func (s *seating) release(h *hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.releaseLocked(h)
}

func (s *seating) releaseLocked(h *hold) {
	if s.claims.remove(h) {
		s.vacate(h.seat)
	}
}

func (s *seating) info(e *entry) Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	return e.info
}

// update changes an entry.
func (s *seating) update(e *entry, change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.changed(e)
}

// changed files an entry anew, and keeps the timer that closes an empty room. It needs the lock held.
func (s *seating) changed(e *entry) {
	s.catalog.file(e)
	empty := e.opened && !e.closed && e.info.Clients == 0
	switch {
	case empty && e.creator != nil && !e.used: // its creator gave up or was refused, and nobody else came
		s.closeLocked(e, ErrClosed)
	case empty && e.expiry == nil && e.emptyTimeout() > 0:
		var timer *time.Timer
		timer = time.AfterFunc(e.emptyTimeout(), func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			if e.expiry == timer {
				s.closeLocked(e, ErrClosed)
			}
		})
		e.expiry = timer
	case !empty && e.expiry != nil:
		e.expiry.Stop()
		e.expiry = nil
	}
}

// close gives out no more seats in a room, and has its goroutine end. Only the first cause counts.
func (s *seating) close(e *entry, cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeLocked(e, cause)
}

func (s *seating) closeLocked(e *entry, cause error) {
	if e.closed {
		return
	}
	e.closed = true
	if e.creator != nil {
		e.creator.created--
		s.founders.remove(e)
		s.guests.tidy(e.creator)
		e.creator = nil
	}
	for h := range e.holds {
		s.releaseLocked(h)
	}
	s.changed(e)
	e.room.loop.stop(cause)
}

// evict ends the visits of a room that has closed, and returns them.
func (s *seating) evict(e *entry) []*visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	visits := slices.Collect(maps.Keys(e.visits))
	for _, v := range visits {
		v.end()
	}
	return visits
}

// forget takes a room that has finished closing.
func (s *seating) forget(r *Room) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, r)
}

// shut closes all rooms, and returns those that have yet to finish. first says that nobody has called it before.
func (s *seating) shut() (rooms []*Room, first bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	first, s.closed = !s.closed, true
	for r := range s.running {
		rooms = append(rooms, r)
		s.closeLocked(r.entry, ErrClosed)
	}
	return rooms, first
}
