package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/time/rate"

	"github.com/farcall/farcall/fleet/internal/identity"
	"github.com/farcall/farcall/fleet/internal/placement"
	"github.com/farcall/farcall/fleet/internal/store"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// joinTimeout leaves a NATS cluster time to elect its leaders.
const joinTimeout = 20 * time.Second

// Join makes a server a member of a fleet. server is the peer that listens, and rpc its
// handler, whose logger the member uses. A program that only calls services, or signals, passes a nil server.
//
// Join returns once the member is listed, and has read the list. It fails if NATS is not there, or
// refuses it. It waits for a JetStream that is still starting until ctx ends, or for 20 s.
func Join(ctx context.Context, rpc *rpc3.RPC, server *peer.Peer, cfg Config) (*Member, error) {
	m, err := join(ctx, rpc, server, cfg)
	if err != nil {
		return nil, fmt.Errorf("fleet: join: %w", err)
	}
	return m, nil
}

func join(ctx context.Context, rpc *rpc3.RPC, server *peer.Peer, cfg Config) (*Member, error) {
	if rpc == nil {
		return nil, errors.New("the RPC is nil")
	}
	cfg, err := cfg.withDefaults(server)
	if err != nil {
		return nil, err
	}
	identities, err := identity.NewTypes(cfg.Identities)
	if err != nil {
		return nil, fmt.Errorf("Config.Identities: %w", err)
	}
	m := &Member{id: rand.Text()[:roomhook.HostIDLength], log: rpc.Config().Logger, detach: func() {}}
	m.profile.cfg, m.profile.server = &cfg, server
	if cfg.Host != nil {
		m.profile.host = roomhook.Of(cfg.Host)
		m.id = m.profile.host.ID()
	}
	if addr, err := netip.ParseAddrPort(cfg.PublicAddr); err == nil && addr.Addr().IsUnspecified() && cfg.URL != "" {
		m.log.Warn("farcall: only this machine's clients can be sent to this server; set fleet.Config.PublicAddr", "addr", addr)
	}
	if m.conn, err = connect(&cfg, m.log); err != nil {
		return nil, err
	}
	m.life, m.end = context.WithCancel(context.Background())
	m.signals = signals{rpc: rpc, nats: m.conn.Conn, subject: cfg.subject("signal")}
	err = m.start(identities)
	if err == nil {
		err = m.awaitList(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

// start takes requests and signals, before the others can hear of the member.
func (m *Member) start(identities identity.Types) error {
	p, cfg := &m.profile, m.profile.cfg
	js, err := jetstream.New(m.conn.Conn)
	if err != nil {
		return err
	}
	m.store = store.New(store.Config{
		JetStream: js, Bucket: "farcall-" + cfg.Name, Replicas: cfg.Replicas,
		ID: m.id, Host: p.host, Describe: p.describe, Mirror: &m.mirror, Logger: m.log,
	})
	if err := m.signals.listen(); err != nil || p.host == nil {
		return err
	}
	placer := &placement.Placer{
		NATS: m.conn.Conn, Subject: cfg.subject("seat."), Host: p.host, Mirror: &m.mirror,
		Version: transport.PeerOf(p.server).Version(), Addr: p.addr, Draining: p.draining.Load,
		Logger: m.log, Warnings: &rate.Sometimes{Interval: time.Minute},
	}
	detach, err := p.host.Attach(hostsFleet{placer, m.store, identities}, p.server)
	if err != nil {
		return err
	}
	m.detach = detach
	return placer.Serve()
}

// awaitList starts the store, and waits until it has read the list. From then on, the log hears of each outage and its end.
func (m *Member) awaitList(ctx context.Context) error {
	outcomes := make(chan error)
	ctx, cancel := context.WithTimeout(ctx, joinTimeout)
	defer cancel()
	joined, down := false, false
	m.running.Go(func() {
		m.store.Run(m.life, func(err error) {
			switch {
			case !joined:
				joined = err == nil
				select {
				case outcomes <- err:
				case <-ctx.Done():
				}
			case err != nil && !down:
				m.log.Warn("farcall: the fleet's list is out of reach; rooms and local joins go on", "error", err)
			case err == nil:
				m.log.Info("farcall: the fleet's list is back")
			}
			down = err != nil
		})
	})
	m.running.Go(m.drainAtShutdown)

	var last error
	for {
		select {
		case last = <-outcomes:
			if refused := m.conn.refusal(last); refused != nil || last == nil {
				return refused
			}
		case <-ctx.Done():
			return errors.Join(context.Cause(ctx), last, m.conn.LastError())
		}
	}
}
