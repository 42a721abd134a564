// Package relay forwards UDP packets between clients and one server, giving
// each client a simulated link of its own.
package relay

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/farcall/farcall/netsim"
)

const (
	// Idle is how long a client keeps its place without sending.
	Idle = time.Minute

	maxPacket = 1<<16 - 1
	// maxHeld is about the most bytes that wait on all links together, where a
	// packet counts as packetCost more than its size.
	maxHeld    = 64 << 20
	packetCost = 128
	// maxQueue is how long a packet may wait for bandwidth.
	maxQueue = 100 * time.Millisecond
)

// A Socket is a [*net.UDPConn], or a simulated one.
type Socket interface {
	ReadFromUDPAddrPort([]byte) (int, netip.AddrPort, error)
	WriteToUDPAddrPort([]byte, netip.AddrPort) (int, error)
	Close() error
}

// Config holds a relay's settings. All are needed.
type Config struct {
	Server netip.AddrPort
	// Open makes the socket from which one client's packets go to the server.
	Open func() (Socket, error)
	// Link applies to each direction. The nth client's has the seed Seed+n.
	Link       netsim.Link
	Seed       uint64
	MaxClients int
	// OnClient hears when a client comes, and when it has been idle. Calls do not overlap.
	OnClient func(client netip.AddrPort, came bool)
}

// Stats counts what a relay has done. Packets are those of both directions.
type Stats struct {
	Clients   int64 `json:"clients"`
	Received  int64 `json:"received"`
	Forwarded int64 `json:"forwarded"` // duplicates included
	Lost      int64 `json:"lost"`      // on a link, as asked
	Shed      int64 `json:"shed"`      // for want of memory, a socket or a client's place
}

type relay struct {
	Config
	front  Socket
	intake *rate.Limiter
	pumps  sync.WaitGroup

	received, forwarded, shed atomic.Int64

	mu            sync.Mutex
	sessions      map[netip.AddrPort]*session
	clients, lost int64
}

// Run relays the clients that send to front until ctx ends, and closes front.
func Run(ctx context.Context, front Socket, cfg Config) Stats {
	cfg.Link.Queue = maxQueue
	// No packet stays longer than this, so bounding the rate bounds what is held.
	stay := 2*cfg.Link.Delay + cfg.Link.Jitter + 2*maxQueue
	r := &relay{
		Config: cfg, front: front, sessions: map[netip.AddrPort]*session{},
		intake: rate.NewLimiter(rate.Limit(maxHeld/2/stay.Seconds()), maxHeld/2),
	}
	var reader sync.WaitGroup
	reader.Go(func() { pump(front, r.fromClient) })

	sweep := time.NewTicker(Idle / 4)
	defer sweep.Stop()
	for ctx.Err() == nil {
		select {
		case <-sweep.C:
			r.expire()
		case <-ctx.Done():
		}
	}
	_ = front.Close() // nothing is left to lose
	reader.Wait()
	for _, s := range r.sessions {
		r.lost += s.close()
	}
	r.pumps.Wait()
	return Stats{r.clients, r.received.Load(), r.forwarded.Load(), r.lost, r.shed.Load()}
}

// pump passes each packet to handle, until the socket is closed.
func pump(s Socket, handle func(packet []byte, from netip.AddrPort)) {
	buf := make([]byte, maxPacket)
	for {
		switch n, from, err := s.ReadFromUDPAddrPort(buf); {
		case err == nil:
			handle(buf[:n], netip.AddrPortFrom(from.Addr().Unmap(), from.Port()))
		case errors.Is(err, net.ErrClosed):
			return
		default: // some systems report an earlier packet's fate here
			time.Sleep(time.Millisecond)
		}
	}
}

func (r *relay) fromClient(packet []byte, client netip.AddrPort) {
	if s := r.sessionOf(client); s != nil {
		r.enter(s.near, farEnd, packet)
	} else {
		r.received.Add(1)
		r.shed.Add(1)
	}
}

// sessionOf returns nil if there is no room for a new client.
func (r *relay) sessionOf(client netip.AddrPort) *session {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.sessions[client]
	if s == nil {
		if len(r.sessions) >= r.MaxClients {
			return nil
		}
		var err error
		if s, err = r.open(client, r.Seed+uint64(r.clients)); err != nil {
			return nil
		}
		r.sessions[client] = s
		r.clients++
		r.OnClient(client, true)
	}
	s.heardAt = time.Now()
	return s
}

func (r *relay) expire() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for client, s := range r.sessions {
		if time.Since(s.heardAt) >= Idle {
			delete(r.sessions, client)
			r.lost += s.close()
			r.OnClient(client, false)
		}
	}
}

// enter puts a packet on a link.
func (r *relay) enter(end Socket, to netip.AddrPort, packet []byte) {
	r.received.Add(1)
	if !r.intake.AllowN(time.Now(), len(packet)+packetCost) {
		r.shed.Add(1)
	} else if _, err := end.WriteToUDPAddrPort(packet, to); err != nil {
		r.shed.Add(1)
	}
}

// leave sends on a packet that has crossed a link.
func (r *relay) leave(out Socket, to netip.AddrPort, packet []byte) {
	if _, err := out.WriteToUDPAddrPort(packet, to); err != nil {
		r.shed.Add(1)
	} else {
		r.forwarded.Add(1)
	}
}
