package peer

import (
	"net/netip"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer/internal/handshake"
)

// reportRefusal tells the tools that watch the handler of a dialler that has not got in.
func (p *Peer) reportRefusal(from netip.AddrPort, cause error) {
	transport.Refused(p.handler, transport.Refusal{Stage: transport.AtPeer, From: from, Cause: cause})
}

// reportRoomRefusal is reportRefusal for a request that came over outer. To be sent on to another room or server is no refusal.
func reportRoomRefusal(outer *Conn, goodbye handshake.Goodbye) {
	if goodbye.Code != handshake.CodeMoved && goodbye.Code != handshake.CodeElsewhere {
		transport.Refused(outer.peer.handler, transport.Refusal{
			Stage: transport.AtRoom, Conn: outer, Cause: errorOf(goodbye, false),
		})
	}
}
