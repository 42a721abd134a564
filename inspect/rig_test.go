package inspect

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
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
}

// newRig connects a client for each identity.
func newRig(t *testing.T, identities ...string) *rig {
	cfg := farcalltest.Config{Link: netsim.Link{Delay: 20 * time.Millisecond}}
	cfg.Server.RPC.Logger = slog.New(slog.DiscardHandler)
	cfg.Client.RPC.Logger = cfg.Server.RPC.Logger
	waiting := make(chan string, len(identities))
	for _, identity := range identities {
		waiting <- identity
	}
	cfg.Server.Peer.Admit = func(context.Context, peer.Applicant) (any, error) { return <-waiting, nil }
	world := func(create func(*rpc3.RPC, replica.Config) (*replica.World, error)) func(*rpc3.RPC) (*replica.World, error) {
		return func(r *rpc3.RPC) (*replica.World, error) {
			w, err := create(r, replica.Config{})
			require.NoError(t, err)
			require.NoError(t, replica.Register[player](w, "Player"))
			return w, replica.Register[crate](w, "Crate")
		}
	}
	game := farcalltest.NewGame(t, len(identities), cfg, world(replica.NewServer), world(replica.NewClient))
	game.Settle()
	return &rig{Game: game, t: t, handler: Handler(game.Cluster.Server.RPC, game.Server)}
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

func decode[T any](t *testing.T, response *httptest.ResponseRecorder) (view T) {
	t.Helper()
	require.Equal(t, http.StatusOK, response.Code, response.Body.String())
	require.Less(t, response.Body.Len(), maxResponse)
	require.NoError(t, json.Unmarshal(response.Body.Bytes(), &view))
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
