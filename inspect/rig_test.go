package inspect

import (
	"context"
	"encoding/json"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

type player struct {
	netid.Object
	Name   string  `rep:""`
	Ammo   int64   `rep:"owner"`
	Speed  float64 `rep:""`
	Target *player `rep:""`
}

type crate struct {
	netid.Object
	Label string `rep:""`
}

// A rig is a game, with its server's inspector.
type rig struct {
	*farcalltest.Game
	t       *testing.T
	handler http.Handler
	host    *room.Host // nil until hostRooms
}

var quiet = farcalltest.MachineConfig{RPC: rpc3.Config{Logger: slog.New(slog.DiscardHandler)}}

// newRig connects a client for each identity.
func newRig(t *testing.T, identities ...string) *rig {
	return newRigWith(t, func(*replica.World) error { return nil }, identities...)
}

// newRigWith also has setUp add to each world.
func newRigWith(t *testing.T, setUp func(*replica.World) error, identities ...string) *rig {
	cfg := farcalltest.Config{Link: netsim.Link{Delay: 20 * time.Millisecond}, Server: quiet, Client: quiet}
	cfg.Server.Peer.Timeout, cfg.Client.Peer.Timeout = 5*time.Minute, 5*time.Minute // a silent client outlasts a slow browser
	waiting := make(chan string, len(identities))
	for _, identity := range identities {
		waiting <- identity
	}
	close(waiting) // later clients have no name
	cfg.Server.Peer.Admit = func(context.Context, peer.Applicant) (any, error) { return <-waiting, nil }
	world := func(create func(*rpc3.RPC, replica.Config) (*replica.World, error)) func(*rpc3.RPC) (*replica.World, error) {
		return func(r *rpc3.RPC) (*replica.World, error) {
			w, err := create(r, replica.Config{})
			require.NoError(t, err)
			require.NoError(t, replica.Register[player](w, "Player"))
			require.NoError(t, replica.Register[crate](w, "Crate"))
			return w, setUp(w)
		}
	}
	game := farcalltest.NewGame(t, len(identities), cfg, world(replica.NewServer), world(replica.NewClient))
	game.Settle()
	return &rig{Game: game, t: t, handler: Handler(game.Cluster.Server.RPC, game.Server)}
}

func addMotion(w *replica.World) error {
	_, err := motion.New(w, motion.Config{})
	return err
}

// simulate runs a test in virtual time.
func simulate(t *testing.T, identities []string, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) { test(t, newRig(t, identities...)) })
}

func (r *rig) conn(i int) *peer.Conn { return r.Cluster.Clients[i].ServerConn }

func (r *rig) spawn(head netid.Networked, opts ...replica.SpawnOption) *replica.Node {
	node, err := r.Server.Spawn(head, opts...)
	require.NoError(r.t, err)
	return node
}

// cut has a client fall silent, as if it had been killed.
func (r *rig) cut(i int) {
	r.Cluster.Network.SetPath(r.Cluster.Clients[i].Host(), r.Cluster.Server.Host(), netsim.Link{Loss: 1})
}

// addMisfit connects a client whose types the world will refuse.
func (r *rig) addMisfit() {
	cfg := quiet
	cfg.RPC.Polled = true
	cfg.Setup = func(rpc *rpc3.RPC) {
		w, err := replica.NewClient(rpc, replica.Config{})
		require.NoError(r.t, err)
		require.NoError(r.t, replica.Register[crate](w, "Player"))
	}
	r.Cluster.AddClient(cfg)
}

// hostRooms defines the kind "match", whose world has one crate.
func (r *rig) hostRooms() {
	var err error
	r.host, err = room.NewHost(r.Cluster.Server.RPC, room.Config{})
	require.NoError(r.t, err)
	r.t.Cleanup(func() { require.NoError(r.t, r.host.Close()) })
	require.NoError(r.t, r.host.Define("match", room.Kind{MaxClients: 8, Open: func(in *room.Room) (func() error, error) {
		in.RPC().MustRegister("Ready", func() {})
		w, err := replica.NewServer(in.RPC(), replica.Config{})
		if err == nil {
			err = replica.Register[crate](w, "Crate")
		}
		if err == nil {
			_, err = w.Spawn(&crate{Label: "in a room"})
		}
		return w.Tick, err
	}}))
}

// addStuckRoom opens a room of a new kind, whose loop stands still until the test ends.
func (r *rig) addStuckRoom(kind string) {
	require.NoError(r.t, r.host.Define(kind, room.Kind{StallTimeout: time.Hour, Open: func(*room.Room) (func() error, error) {
		return func() error {
			<-r.t.Context().Done()
			return nil
		}, nil
	}}))
	_, err := r.host.Create(r.t.Context(), kind, nil)
	require.NoError(r.t, err)
}

// openStream has the first client call for an endless stream, and stop reading after one item.
func (r *rig) openStream(name string) (stop func()) {
	r.Cluster.Server.RPC.MustRegister(name, func() iter.Seq2[[]byte, error] {
		return func(yield func([]byte, error) bool) {
			for more := true; more; {
				more = yield(make([]byte, 8000), nil)
			}
		}
	})
	ctx, cancel := context.WithCancel(r.t.Context())
	go func() {
		blocks := rpc3.Stream[[]byte](ctx, r.Cluster.Clients[0].RPC.All(), name)
		for _, err := range blocks {
			if err != nil {
				return
			}
			<-ctx.Done()
		}
	}()
	return cancel
}

// during runs the game for as long as fn runs on another goroutine.
func (r *rig) during(fn func()) {
	ctx, done := context.WithCancel(r.t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		defer done()
		fn()
	})
	for ctx.Err() == nil {
		r.Run(0)
	}
	wg.Wait()
}

func get(h http.Handler, query string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	h.ServeHTTP(response, httptest.NewRequest(http.MethodGet, "http://localhost/?"+query, nil))
	return response
}

// maxResponse is what no answer in these tests may pass.
const maxResponse = 400_000

func (f *figure) UnmarshalJSON(data []byte) error {
	*f = unknown // null leaves it so
	return json.Unmarshal(data, (*float32)(f))
}

// decodeAnswer puts the view where view points.
func decodeAnswer(t *testing.T, response *httptest.ResponseRecorder, view any) answer {
	t.Helper()
	require.Equal(t, http.StatusOK, response.Code, response.Body.String())
	require.Less(t, response.Body.Len(), maxResponse)
	a := answer{View: view}
	require.NoError(t, json.Unmarshal(response.Body.Bytes(), &a))
	return a
}

func decode[T any](t *testing.T, response *httptest.ResponseRecorder) (view T) {
	t.Helper()
	decodeAnswer(t, response, &view)
	return view
}

// ask gets a view while the game runs.
func ask[T any](r *rig, query string) T {
	r.t.Helper()
	var response *httptest.ResponseRecorder
	r.during(func() { response = get(r.handler, query) })
	return decode[T](r.t, response)
}

func column[T, V any](rows []T, cell func(T) V) (values []V) {
	for _, row := range rows {
		values = append(values, cell(row))
	}
	return values
}
