package main

import (
	"context"
	"errors"

	"github.com/farcall/farcall/fleet"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

type server struct {
	host   *room.Host
	peer   *peer.Peer
	member *fleet.Member
}

// startServer is an ordinary server of rooms, but for its call of fleet.Join.
func startServer(ctx context.Context, natsURL string) (*server, error) {
	rpc := rpc3.New(rpc3.Config{})
	host, err := room.NewHost(rpc, room.Config{})
	if err != nil {
		return nil, err
	}
	if err := host.Define("match", room.Kind{MaxClients: matchSize, Open: openMatch}); err != nil {
		return nil, err
	}
	listener, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{Admit: admit})
	if err != nil {
		return nil, err
	}
	member, err := fleet.Join(ctx, rpc, listener, fleet.Config{URL: natsURL, Host: host})
	if err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	return &server{host, listener, member}, nil
}

// admit takes a bot's word for its name. A real game checks a token here.
func admit(_ context.Context, a peer.Applicant) (identity any, err error) { return a.Credentials, nil }

// openMatch makes a match that ends only when its server drains.
func openMatch(r *room.Room) (tick func() error, err error) {
	tick = func() error {
		if r.Draining() {
			r.Close()
		}
		return nil
	}
	return tick, r.RPC().Register("WhoAmI", func(c *rpc3.Caller) any { return c.Conn().Identity() })
}

// stop leaves the fleet in good order.
func (s *server) stop(ctx context.Context) error {
	return errors.Join(s.member.Drain(ctx), s.peer.Shutdown(ctx), s.member.Close(), s.host.Close())
}
