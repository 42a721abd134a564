package relay

import (
	"errors"
	"net/netip"
	"time"

	"github.com/farcall/farcall/netsim"
)

// The two ends of a link, on a simulated network that has nothing else.
var (
	nearEnd = netip.MustParseAddrPort("10.0.0.1:1")
	farEnd  = netip.MustParseAddrPort("10.0.0.2:1")
)

// A session is one client's path:
//
//	client - front - near ~ far - back - server
type session struct {
	network         *netsim.Network
	near, far, back Socket
	heardAt         time.Time // guarded by the relay's mu
}

func (r *relay) open(client netip.AddrPort, seed uint64) (*session, error) {
	network := netsim.New(seed, r.Link)
	near, nearErr := network.Listen(nearEnd.String())
	far, farErr := network.Listen(farEnd.String())
	if err := errors.Join(nearErr, farErr); err != nil {
		return nil, err
	}
	back, err := r.Open()
	if err != nil {
		return nil, err
	}
	r.pumps.Go(func() { pump(far, func(packet []byte, _ netip.AddrPort) { r.leave(back, r.Server, packet) }) })
	r.pumps.Go(func() { pump(near, func(packet []byte, _ netip.AddrPort) { r.leave(r.front, client, packet) }) })
	r.pumps.Go(func() {
		pump(back, func(packet []byte, from netip.AddrPort) {
			if from == r.Server {
				r.enter(far, nearEnd, packet)
			}
		})
	})
	return &session{network: network, near: near, far: far, back: back}, nil
}

// close ends the session's pumps, and returns how many packets its link lost.
func (s *session) close() (lost int64) {
	_ = errors.Join(s.near.Close(), s.far.Close(), s.back.Close()) // nothing is left to lose
	stats := s.network.Stats()
	return stats.Lost + stats.Overflowed
}
