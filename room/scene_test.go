package room_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/internal/logtest"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const (
	delay = 10 * time.Millisecond
	// guest is the credentials of a client whose identity is a nil pointer.
	guest = "guest"
)

var (
	clean = netsim.Link{Delay: delay}
	lossy = netsim.Link{Delay: delay, Jitter: delay / 2, Loss: 0.2, Reorder: 0.2, Duplicate: 0.1}

	anyMatch = room.Query{Kind: "match"}
	newMatch = room.Query{Kind: "match", Create: true}
)

type labels = map[string]string

// A setup describes a scene.
type setup struct {
	clients int
	link    netsim.Link // the default is clean
	peer    peer.Config
	host    room.Config
}

// A scene is a host and its clients. A client's credentials, if it has any, are its identity.
type scene struct {
	*farcalltest.Cluster
	t    *testing.T
	host *room.Host
	log  logtest.Buffer
}

// play runs a test in virtual time.
func play(t *testing.T, cfg setup, test func(*testing.T, *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{t: t}
		if cfg.link.Delay == 0 {
			cfg.link = clean
		}
		cfg.peer.Admit = func(_ context.Context, a peer.Applicant) (any, error) {
			switch a.Credentials {
			case "":
				return nil, nil
			case guest:
				return (*string)(nil), nil
			}
			return a.Credentials, nil
		}
		server := farcalltest.MachineConfig{Peer: cfg.peer, RPC: rpc3.Config{Logger: slog.New(slog.NewTextHandler(&s.log, nil))}}
		s.Cluster = farcalltest.New(t, cfg.clients, farcalltest.Config{Seed: 1, Link: cfg.link, Server: server})
		s.Server.RPC.MustRegister("Ping", func() {})
		var err error
		s.host, err = room.NewHost(s.Server.RPC, cfg.host)
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, s.host.Close()) })
		test(t, s)
	})
}

// define adds the kind "match", whose rooms answer "ID". open may be nil.
func (s *scene) define(kind room.Kind, open func(*room.Room)) {
	kind.Open = func(r *room.Room) (func() error, error) {
		r.RPC().MustRegister("ID", r.ID)
		if open != nil {
			open(r)
		}
		return nil, nil
	}
	require.NoError(s.t, s.host.Define("match", kind))
}

func (s *scene) create(l labels) *room.Room {
	s.t.Helper()
	r, err := s.host.Create(s.t.Context(), "match", l)
	require.NoError(s.t, err)
	return r
}

// A player is a client in a room.
type player struct {
	*peer.Conn
	rpc *rpc3.RPC
}

func (p player) to() rpc3.Target { return p.rpc.To(p.Conn) }

func (p player) roomID() string {
	info, _ := room.Of(p.Conn)
	return info.ID
}

func (s *scene) try(client int, q room.Query) (player, error) {
	rpc := rpc3.New(rpc3.Config{})
	conn, err := room.Join(s.t.Context(), s.Clients[client].Conn, rpc, q)
	return player{conn, rpc}, err
}

func (s *scene) join(client int, q room.Query) player {
	s.t.Helper()
	p, err := s.try(client, q)
	require.NoError(s.t, err)
	return p
}

// refused returns the text of the error with which a join must fail.
func (s *scene) refused(client int, q room.Query, kind error) string {
	s.t.Helper()
	_, err := s.try(client, q)
	require.ErrorIs(s.t, err, kind)
	return err.Error()
}

// race has all clients join at once.
func (s *scene) race(q room.Query) (players []player, errs []error) {
	var mu sync.Mutex
	var joining sync.WaitGroup
	for i := range s.Clients {
		joining.Go(func() {
			p, err := s.try(i, q)
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				errs = append(errs, err)
			} else {
				players = append(players, p)
			}
		})
	}
	joining.Wait()
	return players, errs
}

func (s *scene) list(q room.Query) []room.Info {
	s.t.Helper()
	rooms, err := room.List(s.t.Context(), s.Clients[0].Conn, q)
	require.NoError(s.t, err)
	return rooms
}

// ended waits for a context to end, and returns the cause.
func (s *scene) ended(ctx context.Context) error {
	s.t.Helper()
	s.Await(func() bool { return ctx.Err() != nil })
	return context.Cause(ctx)
}

// stillConnected checks that the host's own RPC answers a client.
func (s *scene) stillConnected(client int) {
	s.t.Helper()
	invoke[struct{}](s.t, s.Clients[client].RPC.All(), "Ping")
}

func byID(r *room.Room) room.Query { return room.Query{ID: r.ID()} }

func invoke[T any](t *testing.T, to rpc3.Target, name string, args ...any) T {
	t.Helper()
	result, err := rpc3.Invoke[T](t.Context(), to, name, args...)
	require.NoError(t, err)
	return result
}
