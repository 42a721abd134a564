package replica_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/skip"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/rpc3"
)

// This file holds the TypeScript client to the Go one. Each of the simulation's games gets
// one more player, who joins as a browser does. js/test/world/replay.ts replays what it is sent.

var scriptSeeds = flag.Uint64("script-seeds", 3, "how many seeds TestTheScriptAgreesWithGo runs")

func TestTheScriptAgreesWithGo(t *testing.T) {
	output, err := replay(t, func(games *json.Encoder) {
		for seed := *firstSeed; seed < *firstSeed+*scriptSeeds && !t.Failed(); seed++ {
			if games.Encode(recordGame(t, seed)) != nil {
				return // the script has ended, and says why
			}
		}
	})
	require.NoError(t, err, "%s", output)
	var totals struct{ Games, Checkpoints, Nodes, Returns uint64 }
	require.NoError(t, json.Unmarshal(output, &totals))
	t.Logf("compared %+v", totals)
	assert.Equal(t, *scriptSeeds, totals.Games)
	assert.Positive(t, totals.Nodes)
}

func TestTheScriptIsCaughtIfItMissesUpdates(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()) // where the script keeps the game
	output, err := replay(t, func(games *json.Encoder) {
		game := recordGame(t, 1)
		game.Steps = slices.DeleteFunc(game.Steps, func(s recordedStep) bool { return s.Call == protocol.CallUpdate })
		require.NoError(t, games.Encode(game))
	})
	require.Error(t, err)
	assert.Contains(t, string(output), "seed 1: AssertionError")
}

// replay runs the script on the games that write gives it, and returns what it prints.
func replay(t *testing.T, write func(games *json.Encoder)) ([]byte, error) {
	_, noNode := exec.LookPath("node")
	if _, noPackages := os.Stat("../js/node_modules"); noNode != nil || noPackages != nil {
		skip.Aloud(t, "the TypeScript client is not compared: that needs Node.js, and npm ci run in js/")
	}
	var output bytes.Buffer
	node := exec.CommandContext(t.Context(), "node", "scripts/run.js", "test/world/replay.ts")
	node.Dir, node.Stdout, node.Stderr = "../js", &output, &output
	games, err := node.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, node.Start())
	write(json.NewEncoder(games))
	_ = games.Close() // it fails only if the script has ended, which Wait reports
	err = node.Wait()
	return output.Bytes(), err
}

type recordedGame struct {
	Seed  uint64
	Steps []recordedStep
}

// A recordedStep is a call that the learner was sent, or else what it held at that point.
type recordedStep struct {
	Call  string         `json:",omitempty"`
	Args  []byte         `json:",omitempty"`
	State []recordedNode `json:",omitzero"`
}

type recordedNode struct {
	Owner   uint64
	Parent  any
	Objects []recordedObject
}

type recordedObject struct {
	ID     any
	Type   string
	Fields map[string]any
}

func recordGame(t *testing.T, seed uint64) (game recordedGame) {
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(t, seed)
		g := newLearner(s, seed)
		s.run()
		for start := g.frames; !g.Local().Synced(); s.frame(func() {}) {
			require.Less(t, g.frames-start, 5000, "the learner of seed %d never caught up", seed)
			if !s.dialing[g.player] && g.session == nil && !g.connected() {
				s.join(g.player)
			}
		}
		g.checkpoint()
		game = recordedGame{seed, g.steps}
	})
	return game
}

// A learner is a player with no Go types. Its world is an observer's, but for the hello.
type learner struct {
	*player
	sim    *simulation
	rand   *rand.Rand
	token  string
	server *peer.Conn // the connection of the latest welcome
	frames int
	steps  []recordedStep
}

func newLearner(s *simulation, seed uint64) *learner {
	m := s.equip(s.machine(), replica.NewObserver, replica.Config{}, nil)
	g := &learner{sim: s, rand: rand.New(rand.NewPCG(seed, 1))}
	g.player = &player{machine: m, index: len(s.players), ids: map[netid.ID]bool{}, secrets: map[string]bool{}}
	for _, name := range []string{"Ballast", "replica.Actor.Obey", "replica.Actor.ObeyAll", "replica.Actor.Flash"} {
		m.rpc.MustRegister(name, func(...codec.Raw) {})
	}
	m.rpc.InterceptOutgoing(g.askToLearn)
	m.rpc.InterceptIncoming(g.recordCall)
	rpchook.Of(m.rpc).AfterPoll(g.endFrame)
	s.players, s.clients = append(s.players, g.player), append(s.clients, m)
	s.join(g.player)
	return g
}

func (g *learner) askToLearn(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
	if call.Name != protocol.CallHello {
		return next(ctx)
	}
	args, err := call.Args()
	if err != nil || args[0].(map[string]any)["learns"] != nil {
		return next(ctx)
	}
	hello := protocol.Hello{Learns: true, Lingers: true, Token: g.token}
	return protocol.NewLink(g.rpc, call.Conn).Ordered.Call(protocol.CallHello, hello)
}

func (g *learner) recordCall(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
	if !slices.Contains([]string{protocol.CallWelcome, protocol.CallSync, protocol.CallUpdate, protocol.CallValues}, call.Name) {
		return next(ctx)
	}
	args, err := call.Args()
	require.NoError(g.sim.t, err)
	if call.Name == protocol.CallWelcome {
		terms := args[4].(map[string]any)
		if terms["unasked"] != nil {
			return next(ctx)
		}
		g.server = call.Conn
		g.token, _ = terms["token"].(string)
	}
	if call.Conn == g.server {
		encoded, err := codec.Marshal(args)
		require.NoError(g.sim.t, err)
		g.steps = append(g.steps, recordedStep{Call: call.Name, Args: encoded})
	}
	return next(ctx)
}

func (g *learner) endFrame() {
	g.frames++
	if g.session != nil {
		g.conn = nil // the simulation's own checks of a connected player need Go types
	}
	switch {
	case !g.Local().Synced() || g.server.Context().Err() != nil:
	case g.frames < 80 && g.rand.IntN(25) == 0 && !g.sim.dialing[g.player]:
		g.conn = g.server
		g.sim.interrupt(g.player)
	case g.frames%8 == 0:
		g.checkpoint()
	}
}

func (g *learner) checkpoint() {
	state := []recordedNode{}
	for _, n := range g.Snapshot(replica.Query{}).Nodes {
		node := recordedNode{Owner: n.Owner, Parent: withIDsAsText(n.Parent)}
		for _, o := range n.Objects {
			fields := map[string]any{}
			for _, f := range o.Fields {
				fields[f.Name] = withIDsAsText(f.Value)
			}
			node.Objects = append(node.Objects, recordedObject{withIDsAsText(o.ID), o.Type, fields})
		}
		state = append(state, node)
	}
	g.steps = append(g.steps, recordedStep{State: state})
}

// withIDsAsText rewrites each ID in a snapshot's value, which JSON would round.
func withIDsAsText(value any) any {
	switch v := value.(type) {
	case netid.ID:
		return fmt.Sprintf("#%d", uint64(v))
	case []any:
		for i := range v {
			v[i] = withIDsAsText(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withIDsAsText(v[key])
		}
	}
	return value
}
