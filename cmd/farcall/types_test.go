package main

import (
	"context"
	"encoding/json"
	"iter"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/cmd/farcall/internal/typescript"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/guide"
	"github.com/farcall/farcall/internal/skip"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

type (
	spot struct{ X, Y float32 }
	tree struct {
		Label string `msgpack:"label"`
		Note  string `msgpack:"note,omitempty"`
		Kids  []*tree
	}
	pair struct {
		_msgpack struct{} `msgpack:",as_array"` //nolint:unused // read by the codec
		A        int
		B        string
	}
	joystick struct {
		Aim  float32 `rep:"angle=10"`
		Look struct{ Up bool }
	}
	knight struct {
		netid.Object
		Name  string            `rep:"initial"`
		Gold  uint64            `rep:"owner"`
		Pos   spot              `rep:"quant=0.01" smooth:"linear"`
		Turn  [4]float32        `rep:"quaternion=10"`
		Foe   *knight           `rep:""`
		Bag   map[spot][]string `rep:""`
		Face  []byte            `rep:""`
		Since time.Time         `rep:"owner"`
	}
)

func (*knight) Buy(_ string, _ int) (*knight, error) { return nil, nil }
func (*knight) Cry(string)                           {}

// newTypedServer has functions, and a room of the kind "joust" with a world.
func newTypedServer(t *testing.T) *server {
	s := newServer(t)
	s.MustRegister(rpc3.ListFunctions, s.Functions)
	s.MustRegister("Prune", func(context.Context, *rpc3.Caller, tree, ...pair) (map[int]netip.Addr, error) { return nil, nil })
	s.MustRegister("Greet", func(string, bool) map[string]time.Time { return nil }, rpc3.MinArgs(1))
	s.MustRegister("Sums", func(int, iter.Seq2[spot, error]) iter.Seq2[float64, error] { return nil })
	s.MustRegister(hostile+`"(): void }; evil(); //`, func() {})
	s.MustRegister("new", func(struct {
		Field int `msgpack:"'*/ x: 1; }; evil()'"`
	}) {
	})

	host, err := room.NewHost(s.RPC, room.Config{})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, host.Close()) })
	require.NoError(t, host.Define("joust", room.Kind{Rate: 60, Open: func(r *room.Room) (func() error, error) {
		w, err := replica.NewServer(r.RPC(), replica.Config{})
		require.NoError(t, err)
		require.NoError(t, replica.Register[knight](w, "Knight", replica.ServerCall("Buy", (*knight).Buy), replica.Multicast("Cry", (*knight).Cry)))
		m, err := motion.New(w, motion.Config{})
		require.NoError(t, err)
		r.RPC().MustRegister("Champion", func() *knight { return nil })
		r.RPC().MustRegister(rpc3.ListFunctions, r.RPC().Functions)
		return w.Tick, errors.Join(motion.Smooth[knight](m), motion.Predict(m, func(*knight, joystick) {}))
	}}))
	_, err = host.Create(t.Context(), "joust", nil)
	require.NoError(t, err)
	return s
}

func TestTypesDeclaresAServerAndARoom(t *testing.T) {
	s := newTypedServer(t)
	for file, args := range map[string][]string{"server.ts": nil, "joust.ts": {"--kind", "joust", "--name", "Joust"}} {
		want, err := os.ReadFile(filepath.Join("testdata", "types", file))
		require.NoError(t, err)
		assert.Equal(t, strings.ReplaceAll(string(want), "\r", ""), succeeds(t, append([]string{"types", s.addr}, args...)...))
	}
}

// The page in testdata uses the declarations above. Each of its mistakes is marked as one that tsc must find.
func TestAWrongNameOrArgumentFailsToCompile(t *testing.T) {
	const tsc = "../../js/node_modules/typescript/bin/tsc"
	_, noNode := exec.LookPath("node")
	if _, noCompiler := os.Stat(tsc); noNode != nil || noCompiler != nil {
		skip.Aloud(t, "the declarations are not compiled: that needs Node.js, and npm ci run in js/")
	}
	output, err := exec.CommandContext(t.Context(), "node", tsc, "-p", "testdata/types").CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func TestTypesLearnsNoMoreThanListDoes(t *testing.T) {
	s := newServer(t)
	fails(t, exitRemote, "A server opts in", "types", s.addr)

	s.MustRegister(rpc3.ListFunctions, s.Functions, rpc3.Guard(func(*rpc3.Caller) error { return errors.Forbidden }))
	assert.Equal(t, farcall(t, "list", s.addr), farcall(t, "types", s.addr))

	s.Unregister(rpc3.ListFunctions)
	s.MustRegister("Secret", func() {})
	s.MustRegister(rpc3.ListFunctions, func() []rpc3.Signature { return []rpc3.Signature{{Name: "Add"}, {Name: "Gone"}} })
	declared := succeeds(t, "types", s.addr)
	assert.Contains(t, declared, "Add(arg1: Integer, arg2: Integer): Integer")
	assert.NotContains(t, declared, "Secret")
	assert.Equal(t, declared, decode[string](t, succeeds(t, "types", s.addr, "--json")))

	fails(t, exitUsage, "--name", "types", s.addr, "--name", "x; evil()")
}

func TestTypesSaysThatAnOlderServerMustBeUpgraded(t *testing.T) {
	s := newServer(t)
	s.MustRegister(rpc3.ListFunctions, func() []map[string]string { return []map[string]string{{"Name": "Add"}} })
	assert.Contains(t, farcall(t, "types", s.addr).log, "upgrade it")
}

func TestAHostileGuideGivesAnErrorOrShortText(t *testing.T) {
	declare := func(types ...guide.Type) (string, error) {
		function := guide.Function{Name: "F", Func: guide.Func{Result: 1, Variadic: true, Optional: 9}}
		return typescript.Declare("Server", &guide.Functions{List: []guide.Function{function}, Types: types}, &guide.World{})
	}
	chain := func(length int) []guide.Type {
		types := make([]guide.Type, length)
		for i := range length - 1 {
			types[i] = guide.Type{Kind: guide.List, Len: 16, Elem: guide.Index(i + 2)}
		}
		return types
	}
	_, err := declare(guide.Type{Kind: guide.List, Elem: 2})
	require.ErrorContains(t, err, "refers to type 2 of 1")
	_, err = declare(chain(2000)...)
	require.ErrorContains(t, err, "nested too deep")

	text, err := declare(chain(100)...) // spelled out, it would have 16^99 parts
	require.NoError(t, err)
	assert.Less(t, len(text), 200_000)

	text, err = declare(guide.Type{Kind: guide.Struct, Name: "x {}; evil(); //", Members: []guide.Member{{Name: hostile, Type: 1}}})
	require.NoError(t, err)
	assert.Contains(t, text, "export interface Xevil {")
	_, member, _ := strings.Cut(text, "Xevil {\n  ")
	member, _, _ = strings.Cut(member, ": Xevil;")
	var name string
	require.NoError(t, json.Unmarshal([]byte(member), &name))
	assert.Equal(t, hostile, name)
}
