package main

import (
	"fmt"
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

type player struct {
	netid.Object
	Name   string                 `rep:"initial"`
	HP     int                    `rep:""`
	Ammo   int                    `rep:"owner"`
	Pos    struct{ X, Y float64 } `rep:""`
	Target *player                `rep:""`
}

type bag struct {
	netid.Object
	Coins map[string]int `rep:""`
}

// A game is a server whose world ticks until its test ends.
type game struct {
	*server
	t     *testing.T
	world *replica.World
	edits chan func()
}

func newGame(t *testing.T) *game {
	g := &game{server: serve(t, rpc3.Config{Polled: true}, peer.Config{}), t: t, edits: make(chan func())}
	var err error
	g.world, err = replica.NewServer(g.RPC, replica.Config{})
	require.NoError(t, err)
	require.NoError(t, replica.Register[player](g.world, "Player"))
	require.NoError(t, replica.Register[bag](g.world, "Bag"))
	stopped := make(chan struct{})
	t.Cleanup(func() { <-stopped })
	go func() {
		defer close(stopped)
		for t.Context().Err() == nil {
			select {
			case edit := <-g.edits:
				edit()
			case <-time.After(2 * time.Millisecond):
			}
			g.Poll()
			assert.NoError(t, g.world.Tick())
		}
	}()
	return g
}

// do runs edit in the game's loop.
func (g *game) do(edit func()) {
	done := make(chan struct{})
	g.edits <- func() {
		defer close(done)
		edit()
	}
	<-done
}

func (g *game) spawn(head netid.Networked, opts ...replica.SpawnOption) netid.ID {
	g.do(func() {
		_, err := g.world.Spawn(head, opts...)
		assert.NoError(g.t, err)
	})
	return head.NetworkID()
}

func TestWatchFollowsObjectsWithoutTheirTypes(t *testing.T) {
	g := newGame(t)
	ada := &player{Name: "ada", HP: 100, Ammo: 30}
	adaID := g.spawn(ada)
	g.spawn(&player{Name: "hidden"}, replica.OwnerOnly())

	watch := start(t, "watch", g.addr, "--interval", "10ms")
	assert.Equal(t, fmt.Sprintf(`+ Player %d Name="ada" HP=100 Ammo=null Pos={"X":0.0,"Y":0.0} Target=null`, adaID), watch.line())

	g.do(func() { ada.HP, ada.Ammo, ada.Pos.X = 90, 29, math.NaN() })
	assert.Equal(t, fmt.Sprintf(`~ Player %d HP=100->90 Pos={"X":0.0,"Y":0.0}->{"X":{"$float":"NaN"},"Y":0.0}`, adaID), watch.line())

	purse := &bag{Coins: map[string]int{"gold": 2}}
	bobID := g.spawn(&player{Name: hostile, Target: ada}, replica.WithItems(purse), replica.ChildOf(replica.NodeOf(ada)))
	purseID := purse.NetworkID()
	assert.Contains(t, watch.line(), fmt.Sprintf(`Target={"$object":%d} (parent)={"$object":%[1]d}`, adaID))
	assert.Equal(t, fmt.Sprintf(`+ Bag %d Coins={"gold":2} (node)={"$object":%d}`, purseID, bobID), watch.line())

	g.do(replica.NodeOf(purse).Despawn)
	assert.Equal(t, fmt.Sprint("- Player ", bobID), watch.line())
	assert.Equal(t, fmt.Sprint("- Bag ", purseID), watch.line())

	watch.interrupt()
	assert.Equal(t, outcome{}, watch.wait())
}

func TestWatchOncePrintsTheChosenTypesAndExits(t *testing.T) {
	g := newGame(t)
	assert.Equal(t, outcome{log: "there are no objects to show\n"}, farcall(t, "watch", g.addr, "--duration", "20ms"))

	g.spawn(&player{Name: "ada"})
	id := g.spawn(&bag{Coins: map[string]int{"gold": 2}})
	assert.Regexp(t, fmt.Sprintf(`^{"event":"appeared","tick":\d+,"type":"Bag","id":"%d","fields":{"Coins":{"gold":2}}}\n$`, id),
		succeeds(t, "watch", g.addr, "--once", "--type", "Bag", "--json"))
}

func TestWatchSaysThatTheServerHasGoneRatherThanItsObjects(t *testing.T) {
	g := newGame(t)
	g.spawn(&player{Name: "ada"})
	watch := start(t, "watch", g.addr, "--interval", "10ms")
	watch.line()
	require.NoError(t, g.Conns()[0].CloseWithReason("maintenance"))
	o := watch.wait()
	assert.Equal(t, exitUnreachable, o.code)
	assert.Contains(t, o.log, "maintenance")
	assert.Empty(t, o.out)
}

func TestWatchExplainsAServerWithNoWorld(t *testing.T) {
	t.Parallel()
	fails(t, exitTimeout, "replica.NewServer", "watch", newServer(t).addr, "--timeout", "2s")
}
