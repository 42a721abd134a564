package fleet

import (
	"fmt"
	"sync/atomic"

	"github.com/farcall/farcall/fleet/internal/record"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
)

// A profile is what a member tells the others of itself. It is safe for concurrent use.
type profile struct {
	cfg      *Config
	server   *peer.Peer    // nil if the member is no server
	host     roomhook.Host // nil if it has no rooms
	draining atomic.Bool
}

// stopping returns a channel that closes when the peer begins to shut down. It is nil if there is no peer.
func (p *profile) stopping() <-chan struct{} {
	if p.server == nil {
		return nil
	}
	return transport.PeerOf(p.server).Stopping()
}

// occupied reports whether a client has a seat in one of the host's rooms, or is on its way to one.
func (p *profile) occupied() bool {
	if p.host == nil {
		return false
	}
	status := p.host.Status()
	return status.Seats+status.Tickets > 0
}

// dialAddr is worked out each time, as the peer's certificate may be replaced.
func (p *profile) dialAddr() string { return p.cfg.PublicAddr + "#" + p.server.Fingerprint() }

// addr returns where a client that came by the carrier can be sent now.
func (p *profile) addr(carrier peer.Carrier) (string, error) {
	select {
	case <-p.stopping():
		return "", &peer.CloseError{Err: peer.ErrNotAccepting, Reason: "the room's server is shutting down"}
	default:
	}
	switch {
	case carrier == peer.UDP:
		return p.dialAddr(), nil
	case carrier == peer.WebRTC && p.cfg.Gateway != nil:
		return p.cfg.Gateway.Addr(), nil
	case carrier == peer.WebSocket && p.cfg.WebSocketURL != "":
		return p.cfg.WebSocketURL, nil
	}
	return "", fmt.Errorf("the room's server has given its fleet no address for %s", carrier)
}

func (p *profile) describe() (r record.Server) {
	if p.server == nil {
		return r
	}
	r = record.Server{Addr: p.dialAddr(), Version: transport.PeerOf(p.server).Version(), Services: p.cfg.Services, Draining: p.draining.Load()}
	if p.host == nil {
		return r
	}
	status := p.host.Status()
	r.Kinds, r.PrivateRooms, r.PrivateSeats = status.Kinds, status.PrivateRooms, status.PrivateSeats
	for _, carrier := range []peer.Carrier{peer.UDP, peer.WebRTC, peer.WebSocket} {
		if _, err := p.addr(carrier); err == nil {
			r.Carriers = append(r.Carriers, carrier)
		}
	}
	return r
}
