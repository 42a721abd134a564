package room

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/farcall/farcall/internal/presence"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room/internal/referral"
)

// maxClaims keeps the listing of a very large room small. Clients past it come back by the room's ID.
const maxClaims = 1024

func init() {
	roomhook.Of = func(host any) roomhook.Host { return branch{host.(*Host).seating} }
}

// A branch is a host as its fleet sees it. It implements [roomhook.Host].
type branch struct{ seating *seating }

func (b branch) ID() string { return b.seating.catalog.hostID }

func (b branch) Attach(fleet roomhook.Fleet, server *peer.Peer) (detach func(), err error) {
	s, listener := b.seating, transport.PeerOf(server)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.closed:
		return nil, fmt.Errorf("the host of rooms: %w", ErrClosed)
	case s.catalog.fleet != nil:
		return nil, errors.New("the host of rooms is in a fleet already")
	}
	office, err := newTicketOffice(s, fleet)
	if err != nil {
		return nil, err
	}
	if !listener.SetTicketCheck(office.redeem) {
		return nil, errors.New("the peer is in a fleet already")
	}
	s.catalog.fleet, s.guests.office = fleet, office
	return func() {
		listener.ClearTicketCheck()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.catalog.fleet, s.guests.office = nil, nil
		office.voidAll()
	}, nil
}

func (b branch) Offer(r roomhook.Request, mode roomhook.Mode) (string, error) {
	b.seating.mu.Lock()
	office := b.seating.guests.office
	b.seating.mu.Unlock()
	if office == nil {
		return "", errLeftFleet()
	}
	return office.issue(r, mode)
}

func (b branch) Listed() (ids []string) {
	b.seating.mu.Lock()
	defer b.seating.mu.Unlock()
	for id, e := range b.seating.catalog.byID {
		if e.listed {
			ids = append(ids, id)
		}
	}
	return ids
}

func (b branch) Listing(id string) (l roomhook.Listing, ok bool) {
	b.seating.mu.Lock()
	defer b.seating.mu.Unlock()
	e := b.seating.catalog.byID[id]
	if e == nil || !e.listed {
		return l, false
	}
	l = roomhook.Listing{Info: roomhook.Info(e.info), Order: e.order, Opening: !e.opened}
	for h := range e.holds {
		if h.visit != nil && len(l.Claims) < maxClaims {
			l.Claims = append(l.Claims, h.visit.claims...)
		}
	}
	return l, true
}

func (b branch) Status() (status roomhook.Status) {
	s := b.seating
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.catalog.byID {
		status.Seats += e.info.Clients
		if e.private {
			status.PrivateRooms++
			status.PrivateSeats += e.info.Clients
		}
	}
	for _, c := range s.guests.clients {
		status.Tickets += c.tickets
	}
	if s.closed || s.draining || len(s.catalog.byID) >= s.cfg.MaxRooms {
		return status
	}
	for name, k := range s.catalog.kinds {
		if !k.ServerOnly {
			status.Kinds = append(status.Kinds, name)
		}
	}
	slices.Sort(status.Kinds)
	return status
}

func (b branch) Drain() {
	b.seating.mu.Lock()
	defer b.seating.mu.Unlock()
	b.seating.draining = true
	for _, e := range b.seating.catalog.byID {
		e.room.draining.Store(true)
	}
}

// route has the fleet find an application a seat, here or on another server, and answers it.
func route(s *seating, fleet roomhook.Fleet, a *application) {
	via := Via(a.conn)
	identity, cannotTravel := fleet.EncodeIdentity(via.Identity())
	a.claims = claimsOf(a.token, via.Identity(), identity)
	elsewhere, err := fleet.Place(a.conn.Context(), roomhook.Search{
		Request: roomhook.Request{
			ID: a.query.ID, Kind: a.query.Kind, Labels: a.query.Labels, Mode: a.mode,
			Client: fmt.Sprint(s.catalog.hostID, via.ID()), Origin: a.client.origin, Identity: identity, Token: []byte(a.token),
		},
		Carrier: via.Carrier(), Claims: a.claims, Stay: cannotTravel,
		Here: func(mode roomhook.Mode) error { return s.try(a, mode) },
	})
	switch {
	case err != nil:
		a.Refuse(err)
	case elsewhere.Ticket != "":
		a.Refuse(&peer.CloseError{Err: transport.ErrElsewhere, Reason: referral.Referral(elsewhere).String()})
	}
}

// claimsOf is like keysOf, in a form that every server works out alike, and that gives no secret away.
func claimsOf(token string, identity any, encodedIdentity []byte) (claims []uint64) {
	add := func(key string) {
		sum := sha256.Sum256([]byte(key))
		claims = append(claims, binary.BigEndian.Uint64(sum[:]))
	}
	if token != "" {
		add("token " + token)
	}
	if presence.Distinct(identity) && len(encodedIdentity) > 0 {
		add("identity " + string(encodedIdentity))
	}
	return claims
}
