package main

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// A match is the arena on a bad simulated network.
type match struct {
	*farcalltest.Game
	t      *testing.T
	server *game
	newest *game // of the clients
}

func newMatch(t *testing.T) *match {
	m := &match{t: t}
	link := netsim.Link{Delay: 30 * time.Millisecond, Loss: 0.1, Reorder: 0.1}
	m.Game = farcalltest.NewGame(t, 0, farcalltest.Config{Link: link},
		func(rpc *rpc3.RPC) (_ *replica.World, err error) {
			m.server, err = newServer(rpc)
			require.NoError(t, err)
			return m.server.world, nil
		},
		func(rpc *rpc3.RPC) (_ *replica.World, err error) {
			m.newest, err = newGame(rpc, replica.NewClient)
			require.NoError(t, err)
			return m.newest.world, nil
		})
	m.Simulate = func() { require.NoError(t, m.server.simulate()) }
	return m
}

// enter adds a client, and puts its player in a cell.
func (m *match) enter(name string, at vec) *game {
	m.Join()
	require.NoError(m.t, m.newest.rpc.Call("Enter", name))
	m.Settle()
	place(named(m.server, name), at)
	m.Settle()
	return m.newest
}

// press presses keys, and lets each have its effect.
func (m *match) press(g *game, keys string) {
	for _, key := range keys {
		require.NoError(m.t, g.press(g.me(), key))
		m.Run(time.Second)
	}
}

func named(g *game, name string) *Player {
	return find(g.world, func(p *Player) bool { return p.Name == name })
}

func TestPlayersSeeOnlyWhatIsNearAndTheirOwnAmmo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMatch(t)
		ada, bob := m.enter("ada", vec{1, 1}), m.enter("bob", vec{40, 1})
		assert.Nil(t, named(ada, "bob"))
		assert.Len(t, ada.board.Rows, 2)

		m.press(bob, "a")
		m.Run(5 * time.Second)
		m.Settle()
		seen := named(ada, "bob")
		require.NotNil(t, seen)
		assert.Equal(t, vec{2, 1}, seen.Pos)
		assert.True(t, seen.shield.Up)
		assert.Zero(t, seen.gun.Ammo)
		assert.Equal(t, maxAmmo, bob.me().gun.Ammo)

		m.Leave(1)
		m.Settle()
		assert.Nil(t, named(ada, "bob"))
		assert.Len(t, ada.board.Rows, 1)
	})
}

func TestShotsBreakAShieldThenKillAndScore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMatch(t)
		ada, bob := m.enter("ada", vec{1, 1}), m.enter("bob", vec{6, 1})
		m.press(ada, "l")
		assert.False(t, bob.me().shield.Up)
		assert.Equal(t, maxHP, bob.me().HP)

		m.press(ada, "ll")
		assert.Equal(t, "ada got you!", bob.me().message)
		assert.Equal(t, score{"ada", 1, 0}, bob.board.Rows[ada.world.Local().ID()])
		assert.Equal(t, score{"bob", 0, 1}, ada.board.Rows[bob.world.Local().ID()])

		m.Run(respawnTicks * tick)
		m.Settle()
		assert.Equal(t, maxHP, bob.me().HP)
		assert.Empty(t, bob.me().message)
		assert.Empty(t, slices.Collect(replica.All[Shot](ada.world)))
	})
}

func TestALateJoinerFindsTheMapAsItWasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMatch(t)
		ada := m.enter("ada", vec{11, 1})
		m.press(ada, "kkkk")
		onServer := named(m.server, "ada")
		onServer.HP = 1
		place(onServer, vec{5, 4})

		bob := m.enter("bob", vec{8, 1})
		assert.Nil(t, bob.crateAt(vec{11, 3}))
		assert.Equal(t, crateHP-1, bob.crateAt(vec{11, 4}).HP)
		assert.True(t, find(bob.world, func(k *Medkit) bool { return k.Pos == onServer.Pos }).Taken)
		assert.Equal(t, maxHP, ada.me().HP)
	})
}

func TestALeapDisconnects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMatch(t)
		ada := m.enter("ada", vec{1, 1})
		require.NoError(t, ada.world.Call(ada.me(), "Steer", vec{5, 0}))
		m.Run(5 * time.Second)
		assert.ErrorContains(t, context.Cause(m.Cluster.Clients[0].Conn.Context()), "Steer")
		assert.Empty(t, m.server.board.Rows)
	})
}

func TestWhatAServerSendsIsDrawnAsText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const odd, shown = "a\x1b[2Jb\rc\u009bd\u202ee", "a?[2Jb?c?d?e"
		m := newMatch(t)
		ada := m.enter("ada", vec{1, 1})
		onServer := named(m.server, "ada")
		m.server.board.Rows[99], m.server.board.News, onServer.HP = score{Name: "1" + odd}, "2"+odd, -1
		require.NoError(t, m.Server.Call(onServer, "Tell", "3"+odd))
		m.Settle()
		for _, place := range []string{"1", "2", "3"} {
			assert.Contains(t, ada.draw(ada.me(), 80, 24), place+shown)
		}
		assert.Contains(t, ada.draw(ada.me(), 0, 0), help)
	})
}
