//go:build !js

package web_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
	"github.com/farcall/farcall/web/internal/webtest"
)

const (
	serverAddr = "10.0.0.1:7777"
	socketURL  = "ws://game.test/farcall/"
	delay      = 25 * time.Millisecond
)

func newPeer(t testing.TB, network *netsim.Network, addr string, h peer.Handler, cfg peer.Config) *peer.Peer {
	socket, err := network.Listen(addr)
	require.NoError(t, err)
	p, err := peer.New(socket, h, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, p.Close()) })
	return p
}

func partition(network *netsim.Network, cut bool) {
	if cut {
		network.Partition(netsim.Any, netsim.Any)
	} else {
		network.Heal(netsim.Any, netsim.Any)
	}
}

// setup is what a scene may be given.
type setup struct {
	peer peer.Config
	web  web.Config
	rpc  rpc3.Config
	rate int // the bytes a second toward a client; 0 is unlimited
}

// A scene is a server with a gateway, 50 ms from its clients and back.
type scene struct {
	t       *testing.T
	network *netsim.Network
	tcp     *webtest.TCP
	rpc     *rpc3.RPC
	server  *peer.Peer
	gateway *web.Gateway
	hosts   int
}

func newScene(t *testing.T, with setup) *scene {
	s := &scene{t: t, network: netsim.New(1, netsim.Link{Delay: delay}), tcp: &webtest.TCP{Delay: delay, Rate: with.rate}, rpc: rpc3.New(with.rpc)}
	if with.rate > 0 {
		s.network.SetPath(serverAddr, netsim.Any, netsim.Link{Delay: delay, Bandwidth: 8 * with.rate, Queue: 2 * time.Second})
	}
	s.rpc.MustRegister("Add", func(a, b int) int { return a + b })
	s.server = newPeer(t, s.network, serverAddr, s.rpc, with.peer)
	var err error
	s.gateway, err = web.Accept(s.server, with.web)
	require.NoError(t, err)
	s.tcp.Serve(t, s.gateway)
	return s
}

// onBoth runs a test in virtual time, for each of the web's carriers.
func onBoth(t *testing.T, test func(t *testing.T, over peer.Carrier)) {
	for _, over := range []peer.Carrier{peer.WebRTC, peer.WebSocket} {
		t.Run(string(over), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, over) })
		})
	}
}

// A client has a host of its own.
type client struct {
	*peer.Conn
	scene   *scene
	host    string
	rpc     *rpc3.RPC
	peer    *peer.Peer
	browser *webtest.Browser
}

func (s *scene) newClient(cfg rpc3.Config) *client {
	s.hosts++
	c := &client{scene: s, host: fmt.Sprintf("10.1.%d.%d", s.hosts/256, s.hosts%256), rpc: rpc3.New(cfg)}
	c.peer = newPeer(s.t, s.network, c.host+":1", c.rpc, peer.Config{})
	return c
}

func (c *client) dial(over peer.Carrier, opts ...peer.DialOption) (err error) {
	s, addr := c.scene, c.scene.server.DialAddr()
	switch over {
	case peer.WebRTC:
		c.browser = webtest.NewBrowser(s.network)
		addr, opts = s.gateway.Addr(), append(opts, c.browser.From(c.host+":0"))
	case peer.WebSocket:
		addr, opts = socketURL, append(opts, web.Via(s.tcp.Client(c.host)))
	default:
	}
	c.Conn, err = web.Dial(s.t.Context(), c.peer, addr, opts...)
	return err
}

// connect returns a new client, and the server's end of its connection.
func (s *scene) connect(over peer.Carrier) (*client, *peer.Conn) {
	c := s.newClient(rpc3.Config{})
	require.NoError(s.t, c.dial(over))
	conns := s.server.Conns()
	return c, conns[len(conns)-1]
}

// requireWorks makes a request.
func (c *client) requireWorks() {
	sum, err := rpc3.Invoke[int](c.scene.t.Context(), c.rpc.To(c.Conn), "Add", 1, 2)
	require.NoError(c.scene.t, err)
	require.Equal(c.scene.t, 3, sum)
}

func (s *scene) cut(cut bool) {
	partition(s.network, cut)
	s.tcp.Cut(cut)
}

// causeOf waits for a connection to end.
func causeOf(t *testing.T, conn *peer.Conn) error {
	select {
	case <-conn.Context().Done():
	case <-time.After(time.Minute):
		require.FailNow(t, "the connection is still open")
	}
	return context.Cause(conn.Context())
}
