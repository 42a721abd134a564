// Package placement finds a client a seat on some server of the fleet. The mirror says
// whom to ask, and that server answers over NATS, with a ticket or a refusal.
package placement

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/time/rate"

	"github.com/farcall/farcall/fleet/internal/mirror"
	"github.com/farcall/farcall/fleet/internal/record"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
)

const (
	askTimeout = time.Second
	// After so many requests that got no answer, NATS is the likely cause, and a join stays at this server.
	maxUnanswered = 2
	// A client that may create a room asks so many servers for a free seat first. When joins
	// come fast, the seats that the mirror shows are mostly taken by the time they are asked for.
	maxVacancies = 3
)

// A Placer is one host's part in placement. It is safe for concurrent use, once its fields are set.
type Placer struct {
	NATS *nats.Conn
	// Subject, followed by a server's ID, is where that server takes requests.
	Subject string
	Host    roomhook.Host
	Mirror  *mirror.Mirror
	Version string
	// Addr returns where clients reach this server by a carrier, or why they cannot.
	Addr     func(peer.Carrier) (string, error)
	Draining func() bool
	Logger   *slog.Logger
	// Warnings limits how often the log hears of clients that cannot be sent on.
	Warnings *rate.Sometimes
}

// Place implements [roomhook.Fleet.Place].
func (p *Placer) Place(ctx context.Context, s roomhook.Search) (roomhook.Referral, error) {
	if s.Stay != nil {
		p.Warnings.Do(func() { p.Logger.Error("farcall: a client cannot be sent to another server", "error", s.Stay) })
	}
	j := &join{placer: p, search: &s, self: p.Host.ID()}
	if s.ID != "" && s.Mode != roomhook.Create {
		owner, _ := record.ServerOf(s.ID)
		return j.ask(ctx, cmp.Or(owner, j.self), wanted{mode: s.Mode})
	}
	return j.find(ctx)
}

// A join is one client's search for a seat.
type join struct {
	placer     *Placer
	search     *roomhook.Search
	self       string
	unanswered int
}

// A step is some servers to ask in turn, and what to ask them for.
type step struct {
	servers []string
	wanted
}

// wanted is what a server is asked for.
type wanted struct {
	mode       roomhook.Mode
	lastResort bool // a server that drains will do
}

// steps begins with a seat that is kept for the client, and ends with the servers that drain.
func (j *join) steps(plan mirror.Plan) []step {
	here := []string{j.self}
	keptSeat, freeSeat := wanted{mode: roomhook.Return}, wanted{mode: roomhook.Join}
	newRoom := step{plan.Creating, wanted{mode: j.search.Mode}}
	unlisted := step{here, freeSeat} // the host knows its newest rooms before the mirror does
	draining := step{plan.Draining, wanted{mode: roomhook.Join, lastResort: true}}
	switch j.search.Mode {
	case roomhook.Create:
		return []step{newRoom}
	case roomhook.JoinOrCreate:
		first := min(len(plan.Vacant), maxVacancies)
		return []step{
			{here, keptSeat}, {plan.Holding, keptSeat}, {plan.Vacant[:first], freeSeat}, unlisted,
			newRoom, {plan.Vacant[first:], freeSeat}, draining,
		}
	default:
		return []step{{here, keptSeat}, {plan.Holding, keptSeat}, {plan.Vacant, freeSeat}, unlisted, draining}
	}
}

func (j *join) find(ctx context.Context) (roomhook.Referral, error) {
	p := j.placer
	plan := p.Mirror.Plan(j.self, p.Version, j.search)
	full := plan.Full
	for _, step := range j.steps(plan) {
		for _, server := range step.servers {
			referral, err := j.ask(ctx, server, step.wanted)
			if err == nil && step.mode == roomhook.Create {
				p.Mirror.Placed(server)
			}
			if err == nil || errors.Is(err, peer.ErrOverLimit) || ctx.Err() != nil {
				return referral, err
			}
			full = full || errors.Is(err, peer.ErrFull)
		}
	}
	// This host has the last try, and that is all there is while NATS is out of reach.
	err := j.search.Here(j.search.Mode)
	switch {
	case !errors.Is(err, room.ErrNotFound):
	case j.search.Stay != nil && len(plan.Vacant) > 0:
		err = errStay()
	case full && j.search.Mode != roomhook.Create:
		err = &peer.CloseError{Err: peer.ErrFull, Reason: "the rooms that match are full"}
	}
	return roomhook.Referral{}, err
}

func errStay() error {
	return &peer.CloseError{Err: peer.ErrNotAccepting, Reason: "the room is on another server, to which the client's identity cannot be sent"}
}

func errOutOfReach() error {
	return &peer.CloseError{Err: peer.ErrNotAccepting, Reason: "the room's server is out of reach"}
}

// ask asks one server for a seat.
func (j *join) ask(ctx context.Context, server string, w wanted) (roomhook.Referral, error) {
	s := j.search
	switch {
	case server == j.self:
		if err := j.placer.checkDrain(s.ID, w.mode, w.lastResort); err != nil {
			return roomhook.Referral{}, err
		}
		return roomhook.Referral{}, s.Here(w.mode)
	case s.Stay != nil:
		return roomhook.Referral{}, errStay()
	case j.unanswered >= maxUnanswered:
		return roomhook.Referral{}, errOutOfReach()
	}
	answer, err := j.request(ctx, server, record.Ask{
		ID: s.ID, Kind: s.Kind, Labels: s.Labels, Mode: s.Mode, Client: s.Client, Origin: s.Origin.String(),
		Identity: s.Identity, Token: s.Token, Try: w.mode, LastResort: w.lastResort, Carrier: s.Carrier, Version: j.placer.Version,
	})
	switch {
	case ctx.Err() != nil:
		return roomhook.Referral{}, context.Cause(ctx)
	case errors.Is(err, nats.ErrNoResponders):
		j.placer.Mirror.Suspect(server)
		return roomhook.Referral{}, &peer.CloseError{Err: room.ErrNotFound, Reason: "its server is not in the fleet"}
	case err != nil:
		j.placer.Mirror.Suspect(server)
		j.unanswered++
		return roomhook.Referral{}, errOutOfReach()
	case answer.Ticket == "":
		return roomhook.Referral{}, &peer.CloseError{Err: cmp.Or(refusals[answer.Refusal], peer.ErrNotAccepting), Reason: answer.Reason}
	}
	return roomhook.Referral{Addr: answer.Addr, Ticket: answer.Ticket}, nil
}

func (j *join) request(ctx context.Context, server string, ask record.Ask) (record.Answer, error) {
	data, err := record.Encode(ask)
	if err != nil {
		return record.Answer{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	reply, err := j.placer.NATS.RequestWithContext(ctx, j.placer.Subject+server, data)
	if err != nil {
		return record.Answer{}, err
	}
	return record.Parse[record.Answer](reply.Data)
}
