package replication

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

// pause has the client sit out d, and returns how many callbacks it then runs until it has caught up.
func (h *herd) pause(d time.Duration) (callbacks int) {
	g := h.game
	simulate := g.Simulate
	for s := range replica.All[sheep](g.Clients[0]) {
		s.heard = 0
	}
	g.runServerAlone(d)
	h.rest()
	g.Simulate = simulate
	for s := range replica.All[sheep](g.Clients[0]) {
		callbacks += s.heard
	}
	return callbacks
}

func TestAClientThatPausedIsNotReplayedEveryUpdate(t *testing.T) {
	pasture(1, mobile).play(t, func(t *testing.T, g *game) {
		const size = 100
		assert.LessOrEqual(t, newHerd(g, size).pause(8*time.Second), 10*size)
	})
}

func TestALongPauseCostsAClientNoMoreThanAShortOne(t *testing.T) {
	for name, stir := range map[string]func(h *herd, number int){
		"conditions": func(h *herd, i int) { h.sheep[i].hidden = h.frame%2 == 0 },
		"owners": func(h *herd, i int) {
			require.NoError(h.game.t, h.node(i).SetOwner([]*replica.Client{nil, h.game.player(0)}[h.frame%2]))
		},
	} {
		pasture(1, nearby).playCase(t, name, func(t *testing.T, g *game) {
			h := newHerd(g, 30)
			g.Simulate = func() {
				h.move()
				for i := range h.sheep {
					stir(h, i)
				}
			}
			short := h.pause(2 * time.Second)
			assert.LessOrEqual(t, h.pause(8*time.Second), short*5/4, "callbacks")
		})
	}
}

type terrain struct {
	netid.Object
	Tiles []int       `rep:""`
	Marks map[int]int `rep:""`
}

// Building the collection anew for each update would pass what a client may decode between two ticks.
func TestAClientSurvivesAPauseWhileALargeCollectionChanges(t *testing.T) {
	const size = 2000
	for name, edit := range map[string]func(*terrain){
		"a slice": func(land *terrain) { land.Tiles[7]++ },
		"a map":   func(land *terrain) { land.Marks[7]++ },
	} {
		s := setup{clients: 1, world: replica.Config{MaxMemory: 4 << 20}}
		s.Link, s.prepare = nearby, func(w *replica.World) error { return replica.Register[terrain](w, "Terrain") }
		s.playCase(t, name, func(t *testing.T, g *game) {
			land := &terrain{Tiles: make([]int, size), Marks: map[int]int{}}
			for i := range size {
				land.Marks[i] = i
			}
			g.spawn(land)
			g.Settle()
			g.Simulate = func() { edit(land) }
			g.runServerAlone(8 * time.Second)
			g.Simulate = nil
			g.Settle()
		})
	}
}

// A server that loads a level neither polls nor ticks, and its clients are not to blame.
func TestAServersPauseDisconnectsNobody(t *testing.T) {
	needLong(t)
	const size, loading = 4200, 31 * time.Second
	despawn := func(_ *game, n *replica.Node) error {
		n.Despawn()
		return nil
	}
	for name, c := range map[string]struct {
		before, after time.Duration
		change        func(*game, *replica.Node) error
	}{
		"then despawns":  {before: loading, change: despawn},
		"after despawns": {after: loading, change: despawn},
		"after calls":    {after: loading, change: func(g *game, n *replica.Node) error { return g.Server.Call(n.Head(), "Bleat", []byte{}) }},
	} {
		pasture(1, nearby).playCase(t, name, func(t *testing.T, g *game) {
			h := newHerd(g, size)
			time.Sleep(c.before)
			h.move()
			for i := range size {
				require.NoError(t, c.change(g, h.node(i)))
			}
			time.Sleep(c.after)
			require.NoError(t, g.Server.Tick())
			h.rest()
		})
	}
}

func TestAClientThatPollsWithoutTickingStaysFresh(t *testing.T) {
	things(1).play(t, func(t *testing.T, g *game) {
		x := &thing{Name: "x"}
		g.spawn(x)
		g.Settle()
		g.Simulate = func() {
			x.Value++
			g.Cluster.Clients[0].RPC.Poll()
		}
		for range 20 {
			g.runServerAlone(200 * time.Millisecond)
			require.InDelta(t, x.Value, named(g.Clients[0], "x").Value, 5)
		}
	})
}
