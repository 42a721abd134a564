package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

func TestAServerOffersWebRTCOnlyIfItHasAGateway(t *testing.T) {
	rpc := rpc3.New(rpc3.Config{})
	host, err := room.NewHost(rpc, room.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, host.Close()) })
	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, server.Close()) })
	p := &profile{cfg: &Config{}, server: server, host: roomhook.Of(host)}

	_, err = p.addr(peer.WebRTC)
	require.ErrorContains(t, err, "no address for webrtc")
	assert.Equal(t, []peer.Carrier{peer.UDP}, p.describe().Carriers)

	p.cfg.Gateway, err = web.Accept(server, web.Config{})
	require.NoError(t, err)
	addr, err := p.addr(peer.WebRTC)
	require.NoError(t, err)
	assert.Equal(t, p.cfg.Gateway.Addr(), addr)
	assert.Equal(t, []peer.Carrier{peer.UDP, peer.WebRTC}, p.describe().Carriers)
}
