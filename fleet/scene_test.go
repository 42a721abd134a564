package fleet_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/fleet"
	"github.com/farcall/farcall/internal/logtest"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

const seats = 2

var (
	anyMatch = room.Query{Kind: "match"}
	newMatch = room.Query{Kind: "match", Create: true}
)

type (
	account struct {
		Name  string
		Level int
	}
	// A stowaway is an identity whose type the fleet is not told of.
	stowaway struct{ Name string }
)

// admit makes the identity of "ann" an account, and that of "?ann" a stowaway.
func admit(_ context.Context, a peer.Applicant) (any, error) {
	if name, ok := strings.CutPrefix(a.Credentials, "?"); ok {
		return stowaway{name}, nil
	}
	if a.Credentials == "" {
		return nil, nil
	}
	return account{a.Credentials, 7}, nil
}

// A scene is a fleet on loopback, in this process. Its first server embeds NATS.
type scene struct {
	t       *testing.T
	servers []*server
	log     logtest.Buffer
}

type server struct {
	*fleet.Member
	rpc       *rpc3.RPC
	host      *room.Host
	peer      *peer.Peer
	socketURL string
	// delay, while it is locked, holds up the clients that come by WebSocket.
	delay sync.RWMutex
}

func newScene(t *testing.T, servers int) *scene {
	t.Parallel()
	s := &scene{t: t}
	for range servers {
		s.add(peer.Config{}, nil)
	}
	return s
}

// add starts a server, and waits until all know each other. change may be nil.
func (s *scene) add(peerCfg peer.Config, change func(*fleet.Config)) *server {
	t := s.t
	v := &server{rpc: rpc3.New(rpc3.Config{Logger: slog.New(slog.NewTextHandler(&s.log, nil))})}
	var err error
	v.host, err = room.NewHost(v.rpc, room.Config{})
	require.NoError(t, err)
	require.NoError(t, v.host.Define("match", room.Kind{MaxClients: seats, Open: openMatch}))
	peerCfg.Admit = admit
	v.peer, err = peer.Listen("127.0.0.1:0", v.rpc, peerCfg)
	require.NoError(t, err)
	gateway, err := web.Accept(v.peer, web.Config{})
	require.NoError(t, err)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v.delay.RLock()
		defer v.delay.RUnlock()
		gateway.ServeHTTP(w, r)
	}))
	v.socketURL = strings.Replace(site.URL, "http", "ws", 1)

	cfg := fleet.Config{Host: v.host, Identities: []any{account{}}, Gateway: gateway, WebSocketURL: v.socketURL, Services: []string{"game"}}
	if len(s.servers) > 0 {
		cfg.URL = s.servers[0].URL()
	}
	if change != nil {
		change(&cfg)
	}
	v.Member, err = fleet.Join(t.Context(), v.rpc, v.peer, cfg)
	require.NoError(t, err)
	t.Cleanup(func() {
		assert.NoError(t, errors.Join(v.Close(), v.peer.Close(), v.host.Close()))
		site.Close()
	})
	v.rpc.MustRegister("ID", v.ID)
	s.servers = append(s.servers, v)
	s.settle()
	return v
}

func openMatch(r *room.Room) (tick func() error, err error) {
	r.RPC().MustRegister("Who", func(c *rpc3.Caller) string { return fmt.Sprintf("%T%+v", c.Conn().Identity(), c.Conn().Identity()) })
	world, err := replica.NewServer(r.RPC(), replica.Config{Linger: time.Minute})
	return world.Tick, err
}

func (s *scene) await(check func(t *assert.CollectT)) {
	s.t.Helper()
	require.EventuallyWithT(s.t, check, 30*time.Second, 5*time.Millisecond)
}

// settle waits until each server knows the true number of rooms and seats of each.
func (s *scene) settle() {
	s.t.Helper()
	s.await(func(t *assert.CollectT) {
		truth := map[string][2]int{}
		for _, v := range s.servers {
			truth[v.ID()] = v.load()
		}
		for _, v := range s.servers {
			known := map[string][2]int{}
			for _, other := range v.Servers() {
				known[other.ID] = [2]int{other.Rooms, other.Clients}
			}
			assert.Equal(t, truth, known)
		}
	})
}

// load returns the server's rooms and seats.
func (v *server) load() (load [2]int) {
	for _, r := range v.host.Rooms(room.Query{}) {
		load[0]++
		load[1] += r.Info().Clients
	}
	return load
}

func (s *scene) create(on *server, labels map[string]string) *room.Room {
	r, err := on.host.Create(s.t.Context(), "match", labels)
	require.NoError(s.t, err)
	s.settle()
	return r
}

type client struct {
	t    *testing.T
	rpc  *rpc3.RPC
	conn *peer.Conn
}

func (s *scene) dial(addr, credentials string) *client {
	c := &client{t: s.t, rpc: rpc3.New(rpc3.Config{})}
	p, err := peer.Client(c.rpc, peer.Config{Version: "1"})
	require.NoError(s.t, err)
	s.t.Cleanup(func() { assert.NoError(s.t, p.Close()) })
	c.conn, err = web.Dial(s.t.Context(), p, addr, peer.Credentials(credentials))
	require.NoError(s.t, err)
	return c
}

func (s *scene) clientOf(v *server, credentials string) *client {
	return s.dial(v.peer.DialAddr(), credentials)
}

type player struct {
	*peer.Conn
	rpc  *rpc3.RPC
	room string
}

func (c *client) try(game *rpc3.RPC, q room.Query) (player, error) {
	conn, err := room.Join(c.t.Context(), c.conn, game, q)
	if err != nil {
		return player{}, err
	}
	info, _ := room.Of(conn)
	return player{conn, game, info.ID}, nil
}

func (c *client) join(q room.Query) player {
	c.t.Helper()
	p, err := c.try(rpc3.New(rpc3.Config{}), q)
	require.NoError(c.t, err)
	return p
}

// refused returns the text of the error with which a join must fail.
func (c *client) refused(q room.Query, kind error) string {
	c.t.Helper()
	_, err := c.try(rpc3.New(rpc3.Config{}), q)
	require.ErrorIs(c.t, err, kind)
	return err.Error()
}

func (p player) isOn(v *server) bool { return v.host.Room(p.room) != nil }

func invoke(t *testing.T, to rpc3.Target, name string) string {
	t.Helper()
	result, err := rpc3.Invoke[string](t.Context(), to, name)
	require.NoError(t, err)
	return result
}
