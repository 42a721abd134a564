package e2e_test

import (
	"context"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

// A secondServer has the rooms of the kind "far". It stands in for the fleet of both servers, which is a module of its own.
type secondServer struct {
	host  *room.Host
	addrs map[peer.Carrier]string
}

// addSecondServer has the stage's game send every join on to another server. The game answers "Guests" with how many that has.
func (s *stage) addSecondServer(t *testing.T) {
	rpc := rpc3.New(rpc3.Config{})
	host, err := room.NewHost(rpc, room.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, host.Close()) })
	require.NoError(t, host.Define("far", room.Kind{MaxClients: 1, Open: func(r *room.Room) (func() error, error) {
		return nil, r.RPC().Register("WhoAmI", func(c *rpc3.Caller) any { return c.Conn().Identity() })
	}}))
	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{Version: "v1", Admit: peer.Password("only tickets get in")})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	gateway, err := web.Accept(server, web.Config{Origins: []string{s.origin}})
	require.NoError(t, err)
	site := httptest.NewServer(gateway)
	t.Cleanup(site.Close)

	second := &secondServer{host, map[peer.Carrier]string{
		peer.WebRTC: gateway.Addr(), peer.WebSocket: strings.Replace(site.URL, "http", "ws", 1),
	}}
	_, err = roomhook.Of(host).Attach(second, server)
	require.NoError(t, err)
	_, err = roomhook.Of(s.game.host).Attach(second, s.game.peer)
	require.NoError(t, err)
	s.game.rpc.MustRegister("Guests", func() int { return len(server.Conns()) })
}

func (*secondServer) Changed(string)                                              {}
func (*secondServer) List(string, string, map[string]string, int) []roomhook.Info { return nil }
func (*secondServer) EncodeIdentity(identity any) ([]byte, error) {
	return []byte(identity.(string)), nil
}
func (*secondServer) DecodeIdentity(encoded []byte) (any, error) { return string(encoded), nil }

func (s *secondServer) Place(_ context.Context, search roomhook.Search) (roomhook.Referral, error) {
	ticket, err := roomhook.Of(s.host).Offer(search.Request, search.Mode)
	return roomhook.Referral{Addr: s.addrs[search.Carrier], Ticket: ticket}, err
}
