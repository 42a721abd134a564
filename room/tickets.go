package room

import (
	"time"

	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room/internal/ticket"
)

// A ticketOffice keeps seats for the clients of other servers, and admits those
// clients. It is safe for concurrent use. The seating's lock guards its fields.
type ticketOffice struct {
	seating *seating
	fleet   roomhook.Fleet
	key     ticket.Key

	issued   uint64
	expected map[uint64]*guest // by their tickets' numbers, until those are shown or expire
}

func newTicketOffice(s *seating, fleet roomhook.Fleet) (*ticketOffice, error) {
	key, err := ticket.NewKey()
	return &ticketOffice{seating: s, fleet: fleet, key: key, expected: map[uint64]*guest{}}, err
}

func errLeftFleet() error { return refusal(peer.ErrNotAccepting, "the host has left its fleet") }

// issue implements [roomhook.Host.Offer].
func (o *ticketOffice) issue(r roomhook.Request, mode roomhook.Mode) (string, error) {
	s := o.seating
	if err := checkLabels(r.Labels, s.cfg.MaxLabelSize); err != nil {
		return "", err
	}
	identity, err := o.fleet.DecodeIdentity(r.Identity)
	if err != nil {
		return "", err
	}
	g := &guest{seating: s, wish: wish{
		query: Query{ID: r.ID, Kind: r.Kind, Labels: r.Labels}, mode: r.Mode,
		keys: keysOf(string(r.Token), identity), claims: claimsOf(string(r.Token), identity, r.Identity),
	}}

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.guests.office != o {
		return "", errLeftFleet()
	}
	g.client = s.guests.clientOf(guestKey(r.Client), r.Origin)
	seats := g.client.joined + g.client.tickets
	g.client.tickets++
	if err := o.keepSeat(g, seats, mode); err != nil {
		g.settle()
		return "", err
	}
	o.issued++
	number := o.issued
	o.expected[number] = g
	g.expiry = time.AfterFunc(s.cfg.ReserveTimeout, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(o.expected, number)
		g.settle()
	})
	return o.key.Seal(ticket.Ticket{Number: number, Identity: r.Identity}), nil
}

// keepSeat returns nil if it is worth the guest's while to come. seats is how many it has already.
func (o *ticketOffice) keepSeat(g *guest, seats int, mode roomhook.Mode) error {
	s := o.seating
	if err := s.checkClient(seats); err != nil {
		return err
	}
	if s.claimOf(&g.wish, mode) != nil {
		return nil
	}
	e, created, err := s.roomFor(&g.wish, mode)
	if err == nil {
		g.hold, g.created = &hold{seat: s.newSeat(e)}, created
		s.claims.add(g.hold)
		return nil
	}
	// A seat may be held for the token that the guest has for this host, which only the guest can show.
	if named := s.catalog.byID[g.query.ID]; named != nil && g.query.matches(named.info) {
		for h := range named.holds {
			if h.visit != nil {
				return nil
			}
		}
	}
	return err
}

// redeem is the peer's [transport.TicketCheck].
func (o *ticketOffice) redeem(text string) (transport.Guest, error) {
	t, ok := o.key.Open(text)
	if !ok {
		return nil, refusal(peer.ErrBadCredentials, "the ticket is not one of this server's")
	}
	identity, err := o.fleet.DecodeIdentity(t.Identity)
	if err != nil {
		return nil, err
	}
	o.seating.mu.Lock()
	defer o.seating.mu.Unlock()
	g := o.expected[t.Number]
	if g == nil {
		return nil, refusal(peer.ErrBadCredentials, "the ticket has expired, or has been used")
	}
	delete(o.expected, t.Number)
	g.identity = identity
	return g, nil
}

// voidAll frees the seats of the tickets that have not been shown. It needs the lock held.
func (o *ticketOffice) voidAll() {
	for _, g := range o.expected {
		g.settle()
	}
	clear(o.expected)
}
