package placement

import (
	"errors"
	"net/netip"

	"github.com/nats-io/nats.go"

	"github.com/farcall/farcall/fleet/internal/record"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
)

// refusals names the kinds of refusal in a record.Answer. Any other counts as peer.ErrNotAccepting.
var refusals = map[string]error{
	"not found": room.ErrNotFound, "full": peer.ErrFull, "over limit": peer.ErrOverLimit, "wrong version": peer.ErrWrongVersion,
}

// Serve answers the other servers' requests for seats, until the connection to NATS is closed.
func (p *Placer) Serve() error {
	_, err := p.NATS.Subscribe(p.Subject+p.Host.ID(), func(request *nats.Msg) {
		answer, err := p.offer(request.Data)
		if err != nil {
			answer = answerOf(err)
		}
		if data, err := record.Encode(answer); err == nil {
			_ = request.Respond(data) // the asker tries elsewhere, and the seat is freed in time
		}
	})
	return err
}

func (p *Placer) offer(data []byte) (record.Answer, error) {
	ask, err := record.Parse[record.Ask](data)
	if err != nil {
		return record.Answer{}, err
	}
	addr, err := p.Addr(ask.Carrier)
	if err != nil {
		return record.Answer{}, err
	}
	if p.Version != "" && p.Version != ask.Version {
		return record.Answer{}, &peer.CloseError{Err: peer.ErrWrongVersion, Reason: "the version of the room's server is " + p.Version}
	}
	if err := p.checkDrain(ask.ID, ask.Try, ask.LastResort); err != nil {
		return record.Answer{}, err
	}
	origin, _ := netip.ParsePrefix(ask.Origin) // clients that have none count as one network
	ticket, err := p.Host.Offer(roomhook.Request{
		ID: ask.ID, Kind: ask.Kind, Labels: ask.Labels, Mode: ask.Mode,
		Client: ask.Client, Origin: origin, Identity: ask.Identity, Token: ask.Token,
	}, ask.Try)
	return record.Answer{Addr: addr, Ticket: ticket}, err
}

// checkDrain refuses a stranger who could go elsewhere, while this server drains. The asker's mirror may not show the drain yet.
func (p *Placer) checkDrain(id string, mode roomhook.Mode, lastResort bool) error {
	if p.Draining() && id == "" && mode != roomhook.Return && !lastResort {
		return &peer.CloseError{Err: peer.ErrNotAccepting, Reason: "the server is draining"}
	}
	return nil
}

func answerOf(err error) record.Answer {
	answer := record.Answer{Refusal: "not accepting", Reason: err.Error()}
	if closed, ok := errors.AsType[*peer.CloseError](err); ok {
		answer.Reason = closed.Reason
	}
	for name, kind := range refusals {
		if errors.Is(err, kind) {
			answer.Refusal = name
		}
	}
	return answer
}
