package e2e_test

import (
	"bytes"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// segmentSize is the most that a relay reads at once: what TCP puts in a packet, and more than any datagram here.
const segmentSize = 1460

// A path decides the fate of what the relays carry, alike in both directions.
type path struct {
	mu        sync.Mutex
	random    *rand.Rand
	delay     time.Duration
	loss      float64
	downUntil time.Time
	lost      int
}

func newPath() *path { return &path{random: rand.New(rand.NewPCG(1, 2))} }

func (p *path) spoil(delay time.Duration, loss float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.delay, p.loss = delay, loss
}

func (p *path) interrupt(d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.downUntil = time.Now().Add(d)
}

// losses reports whether the path was made to lose packets, and how many it has lost.
func (p *path) losses() (lossy bool, lost int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.loss > 0 || !p.downUntil.IsZero(), p.lost
}

// fate says whether a packet that is sent now is lost, and when it arrives. For one
// that is lost, that is when TCP's second try would: a round trip later, or after the outage.
func (p *path) fate() (arrival time.Time, lost bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	switch {
	case now.Before(p.downUntil):
		p.lost++
		return p.downUntil.Add(p.delay), true
	case p.random.Float64() < p.loss:
		p.lost++
		return now.Add(3 * p.delay), true
	default:
		return now.Add(p.delay), false
	}
}

// carry hands on what read returns, in order and each at its time, until read
// fails. It drops what is lost, unless the protocol resends.
func (p *path) carry(read func([]byte) (int, error), write func([]byte), resends bool) {
	type packet struct {
		data    []byte
		arrival time.Time
	}
	line := make(chan packet, 4096)
	go func() {
		defer close(line)
		buffer := make([]byte, segmentSize)
		for {
			n, err := read(buffer)
			if err != nil {
				return
			}
			if arrival, lost := p.fate(); !lost || resends {
				line <- packet{bytes.Clone(buffer[:n]), arrival}
			}
		}
	}()
	for next := range line {
		time.Sleep(time.Until(next.arrival))
		write(next.data)
	}
}

// A udpRelay is a NAT: each client reaches the server from a port of the relay's.
type udpRelay struct {
	front  net.PacketConn
	server string
	path   *path

	mu      sync.Mutex
	routes  map[string]udpRoute // by the client's address
	blocked bool
}

type udpRoute struct {
	back    net.Conn
	packets chan []byte // from the client
}

func relayUDP(t *testing.T, p *path, server string) *udpRelay {
	front, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &udpRelay{front: front, server: server, path: p, routes: map[string]udpRoute{}}
	done := make(chan struct{})
	go func() {
		defer close(done)
		buffer := make([]byte, segmentSize)
		for {
			n, client, err := front.ReadFrom(buffer)
			if err != nil {
				return
			}
			r.forward(client, bytes.Clone(buffer[:n]))
		}
	}()
	t.Cleanup(func() {
		_ = front.Close()
		<-done
		r.rebind()
	})
	return r
}

func (r *udpRelay) addr() string { return r.front.LocalAddr().String() }

func (r *udpRelay) forward(client net.Addr, packet []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.blocked {
		return
	}
	route, ok := r.routes[client.String()]
	if !ok {
		back, err := net.Dial("udp", r.server)
		if err != nil {
			return
		}
		route = udpRoute{back, make(chan []byte, 4096)}
		r.routes[client.String()] = route
		// A write that fails is one more lost packet.
		go r.path.carry(route.fromClient, func(packet []byte) { _, _ = back.Write(packet) }, false)
		go r.path.carry(back.Read, func(packet []byte) { _, _ = r.front.WriteTo(packet, client) }, false)
	}
	route.packets <- packet
}

func (route udpRoute) fromClient(buffer []byte) (int, error) {
	packet, open := <-route.packets
	if !open {
		return 0, net.ErrClosed
	}
	return copy(buffer, packet), nil
}

// rebind forgets each client's port, so that its next packet comes from a new one.
func (r *udpRelay) rebind() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, route := range r.routes {
		_ = route.back.Close()
		close(route.packets)
	}
	clear(r.routes)
}

// block drops all that clients send from now on.
func (r *udpRelay) block() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blocked = true
}

// A tcpRelay cannot lose bytes, as it stands above TCP. It does what a loss does
// to TCP's user: it holds up the segment, and all behind it.
type tcpRelay struct {
	listener net.Listener

	mu    sync.Mutex
	conns []net.Conn
}

func relayTCP(t *testing.T, p *path, server string) *tcpRelay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &tcpRelay{listener: listener}
	pour := func(from, to net.Conn) {
		p.carry(from.Read, func(data []byte) { _, _ = to.Write(data) }, true) // the other direction notices a failure
		_ = to.Close()
	}
	go func() {
		for {
			front, err := listener.Accept()
			if err != nil {
				return
			}
			back, err := net.Dial("tcp", server)
			if err != nil {
				_ = front.Close()
				continue
			}
			r.mu.Lock()
			r.conns = append(r.conns, front, back)
			r.mu.Unlock()
			go pour(front, back)
			go pour(back, front)
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		r.reset()
	})
	return r
}

func (r *tcpRelay) addr() string { return r.listener.Addr().String() }

// reset breaks every connection, as a NAT does that has forgotten them.
func (r *tcpRelay) reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, conn := range r.conns {
		_ = conn.Close()
	}
	r.conns = nil
}
