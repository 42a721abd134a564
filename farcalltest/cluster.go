// Package farcalltest connects a server and its clients on a simulated network,
// for tests.
//
//	func TestAdd(t *testing.T) {
//		synctest.Test(t, func(t *testing.T) {
//			c := farcalltest.New(t, 1, farcalltest.Config{Link: netsim.Link{Loss: 0.1}})
//			c.Server.RPC.MustRegister("Add", func(a, b int) int { return a + b })
//			sum, err := rpc3.Invoke[int](t.Context(), c.Clients[0].RPC.All(), "Add", 1, 2)
//			...
//		})
//	}
//
// [NewGame] adds a replicated world to each machine, and [NewRooms] a host of rooms to the server.
//
// Inside a [testing/synctest] bubble everything runs in virtual time, and a
// leaked goroutine fails the test. Outside one it runs in real time.
package farcalltest

import (
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

const (
	pollInterval = 5 * time.Millisecond
	awaitLimit   = time.Minute
)

// Config describes a [Cluster]. The zero Config works.
type Config struct {
	// Seed decides the fate of each packet. The default is 0.
	Seed uint64
	// Link is each direction between each two machines. The default delivers everything at once.
	Link netsim.Link
	// Server is for the server, and Client for each of the clients that [New] makes.
	Server, Client MachineConfig
}

// MachineConfig describes a server or a client. The zero MachineConfig works.
type MachineConfig struct {
	RPC  rpc3.Config
	Peer peer.Config
	// Setup, if set, runs before the machine has any connection. It is the place
	// for listeners, and for functions that those call.
	Setup func(*rpc3.RPC)
	// Dial holds a client's options, such as its credentials. The default is none.
	Dial []peer.DialOption
}

// A Machine is one simulated host, with its peer.
type Machine struct {
	RPC  *rpc3.RPC
	Peer *peer.Peer
	// Socket is what Peer owns. Its Rebind changes the machine's address.
	Socket *netsim.Conn
}

// Host returns the machine's IP address, as the methods of [netsim.Network] take it.
func (m *Machine) Host() string { return m.Socket.LocalAddr().(*net.UDPAddr).IP.String() }

// A Client is a machine that has dialled the server.
type Client struct {
	Machine
	// Conn is the client's end of the connection.
	Conn *peer.Conn
	// ServerConn is the server's end. It is nil if the server closed it at once.
	ServerConn *peer.Conn
}

// A Cluster is a server and its clients. Its methods are for the test's own goroutine.
type Cluster struct {
	Network *netsim.Network
	Server  *Machine
	Clients []*Client

	t        testing.TB
	lastHost netip.Addr
}

// New starts a server, and connects so many clients to it, one after another.
// Any error fails the test. All are closed when the test ends.
func New(t testing.TB, clients int, cfg Config) *Cluster {
	t.Helper()
	c := &Cluster{Network: netsim.New(cfg.Seed, cfg.Link), t: t, lastHost: netip.AddrFrom4([4]byte{10, 0, 0, 0})}
	c.Server = c.start(cfg.Server)
	t.Cleanup(c.close)
	for range clients {
		c.AddClient(cfg.Client)
	}
	return c
}

// start makes a machine on a host of its own.
func (c *Cluster) start(cfg MachineConfig) *Machine {
	c.t.Helper()
	m := &Machine{RPC: rpc3.New(cfg.RPC)}
	if cfg.Setup != nil {
		cfg.Setup(m.RPC)
	}
	c.lastHost = c.lastHost.Next()
	var err error
	if m.Socket, err = c.Network.Listen(netip.AddrPortFrom(c.lastHost, 7777).String()); err == nil {
		m.Peer, err = peer.New(m.Socket, m.RPC, cfg.Peer)
	}
	if err != nil {
		c.t.Fatalf("farcalltest: %v", err)
	}
	return m
}

// AddClient connects one more client, and appends it to [Cluster.Clients].
func (c *Cluster) AddClient(cfg MachineConfig) *Client {
	c.t.Helper()
	client := &Client{Machine: *c.start(cfg)}
	var err error
	if client.Conn, err = client.Peer.Dial(c.t.Context(), c.Server.Peer.DialAddr(), cfg.Dial...); err != nil {
		_ = client.Peer.Close()
		c.t.Fatalf("farcalltest: %v", err)
	}
	addr := client.Peer.Addr().String()
	for _, conn := range c.Server.Peer.Conns() {
		if conn.String() == addr {
			client.ServerConn = conn
		}
	}
	c.Clients = append(c.Clients, client)
	return client
}

// Poll polls the server and then each client, once, and returns how much ran.
// It does nothing to machines that are not polled.
func (c *Cluster) Poll() int {
	ran := c.Server.RPC.Poll()
	for _, client := range c.Clients {
		ran += client.RPC.Poll()
	}
	return ran
}

// Run lets d pass, and polls every 5 ms meanwhile.
func (c *Cluster) Run(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); c.Poll() {
		time.Sleep(min(pollInterval, time.Until(end)))
	}
}

// Await is like [Cluster.Run], until done returns true. If that takes a minute,
// it fails the test.
func (c *Cluster) Await(done func() bool) {
	c.t.Helper()
	for start := time.Now(); !done(); c.Run(pollInterval) {
		if time.Since(start) >= awaitLimit {
			c.t.Fatalf("farcalltest: still waiting after %v", awaitLimit)
		}
	}
}

func (c *Cluster) close() {
	// A polled handler that has a stream keeps its goroutine until a Poll lets it end.
	defer pollAll(c.servingStreams())
	closePeer := func(p *peer.Peer) {
		if err := p.Close(); err != nil {
			c.t.Errorf("farcalltest: %v", err)
		}
	}
	var clients sync.WaitGroup
	for _, client := range c.Clients {
		clients.Go(func() { closePeer(client.Peer) })
	}
	clients.Wait()
	closePeer(c.Server.Peer)
}

// servingStreams returns the RPCs that are running a handler which has a stream.
func (c *Cluster) servingStreams() (serving []*rpc3.RPC) {
	rpcs := []*rpc3.RPC{c.Server.RPC}
	for _, client := range c.Clients {
		rpcs = append(rpcs, client.RPC)
	}
	for _, r := range rpcs {
		for _, conn := range r.Conns() {
			if streams := rpchook.Of(r).Streams(conn); len(streams) > 0 && !streams[0].Outgoing {
				serving = append(serving, r)
				break
			}
		}
	}
	return serving
}

func pollAll(rpcs []*rpc3.RPC) {
	for _, r := range rpcs {
		r.Poll()
	}
}
