package fleet

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/farcall/farcall/fleet/internal/mirror"
	"github.com/farcall/farcall/fleet/internal/store"
)

// drainPollInterval is how often [Member.Drain] counts the seats.
const drainPollInterval = 50 * time.Millisecond

// A Member is one program's place in a fleet. It is safe for concurrent use, and must be closed.
type Member struct {
	id      string
	log     *slog.Logger
	conn    connection
	profile profile
	mirror  mirror.Mirror
	store   *store.Store
	signals signals

	life    context.Context
	end     context.CancelFunc
	running sync.WaitGroup
	detach  func() // from the host
	closing sync.Once
}

// ID tells the member from all others, and is new at each start. The IDs of its rooms begin with it.
func (m *Member) ID() string { return m.id }

// URL returns [Config.URL], or else that of the embedded NATS server, with its password.
// Other members on this machine can join by that, for as long as this one lasts.
func (m *Member) URL() string { return m.conn.url }

// A Server is a snapshot of a member that listens.
type Server struct {
	ID string
	// Addr is as peer.Peer.Dial takes it.
	Addr     string
	Services []string
	// Rooms counts private ones too, and Clients the seats that are taken in them all.
	Rooms, Clients int
	Draining       bool
}

// Servers returns those that have been heard from lately, this one too, in the order of
// their IDs. It asks nobody. A few seconds into an outage of NATS, it returns none.
func (m *Member) Servers() (servers []Server) {
	for _, s := range m.mirror.Servers() {
		if s.Addr != "" {
			servers = append(servers, Server{ID: s.ID, Addr: s.Addr, Services: slices.Clone(s.Services), Rooms: s.Rooms, Clients: s.Seats, Draining: s.Draining})
		}
	}
	return servers
}

// Resolve returns an rpc3.PoolConfig.Resolve for the servers that offer a service, and do not
// drain. It asks nobody, so a pool may call it every second. It fails if it knows of none, and also
// while NATS is out of reach and for a few seconds afterwards. A pool then keeps the servers that it has.
func (m *Member) Resolve(service string) func(context.Context) ([]string, error) {
	return func(context.Context) (addrs []string, err error) {
		if !m.mirror.Complete(m.id) {
			return nil, fmt.Errorf("fleet: the servers that offer %q are not known, as NATS is out of reach, or has just been", service)
		}
		for _, s := range m.mirror.Servers() {
			if !s.Draining && slices.Contains(s.Services, service) {
				addrs = append(addrs, s.Addr)
			}
		}
		if len(addrs) == 0 {
			return nil, fmt.Errorf("fleet: no server is known to offer %q", service)
		}
		return addrs, nil
	}
}

// Signal is rpc.Group(group).Target().Signal on every member: each runs its own slots of the
// name, and sends the signal to its members of the group. One goroutine's signals arrive in
// order, and at most once. A member that is cut off from NATS misses them.
//
// If NATS is out of reach, Signal returns an error, and still signals here. No argument may refer to a networked object.
func (m *Member) Signal(group, name string, args ...any) error {
	if err := m.signals.send(group, name, args); err != nil {
		return fmt.Errorf("fleet: signal %q: %w", name, err)
	}
	return nil
}

// Drain has the server take no new rooms, for good, and leave its services. It then waits until
// no seat is taken in its rooms and no client is on its way there, or ctx ends. Those rooms go on,
// and their Draining is true. Players may still come back, or join by ID. Other joins get
// one of them only if no other room will do.
//
// Peer.Shutdown drains too, but lets nobody in. Call it after Drain, and then Close.
func (m *Member) Drain(ctx context.Context) error {
	m.beginDrain()
	for m.profile.occupied() {
		select {
		case <-ctx.Done():
			return fmt.Errorf("fleet: drain: %w", context.Cause(ctx))
		case <-time.After(drainPollInterval):
		}
	}
	return nil
}

func (m *Member) beginDrain() {
	if m.profile.host != nil {
		m.profile.host.Drain()
	}
	m.profile.draining.Store(true)
	m.store.Beat()
}

func (m *Member) drainAtShutdown() {
	select {
	case <-m.profile.stopping():
		m.beginDrain()
	case <-m.life.Done():
	}
}

// Close takes the member and its rooms off the list, and stops an embedded NATS server.
// The peer and the host go on by themselves. Closing again does no harm.
func (m *Member) Close() (err error) {
	m.closing.Do(func() {
		m.detach()
		m.end()
		m.running.Wait()
		err = m.conn.close()
		m.mirror.Replace(new(mirror.Mirror))
	})
	return err
}
