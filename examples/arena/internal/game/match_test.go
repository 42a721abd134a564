package game

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
)

func TestAPlayerMovesAtOnceAndOthersSeeItGlide(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArena(t, 10)
		// A run of lost packets may show as a stutter. Jitter alone never does.
		a.Cluster.Network.SetLink(netsim.Link{Delay: 50 * time.Millisecond, Jitter: 10 * time.Millisecond})
		ada, bob := a.enterAt("ada", Vec{2, 1}), a.enterAt("bob", Vec{8, 2})
		ada.input.Run = right
		shown := func() float64 { return motion.Shown(bob.Motion, named(bob.World, "ada")).Pos.X }
		for step := 1; step <= 2*Rate; step++ {
			before := shown()
			a.Run(a.Step)
			require.InDelta(t, 2+float64(step)*stride, ada.Me().Pos.X, 0.001, "the owner is never late or corrected")
			if step > Rate/2 {
				assert.InDelta(t, stride, shown()-before, 0.3*stride, "step %d", step)
			}
		}
		a.rest(ada, bob)
	})
}

func TestAShotHitsARunnerWhereItIsShown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArena(t, 10)
		ada, bob := a.enterAt("ada", Vec{9, 5}), a.enterAt("bob", Vec{2, 1})
		bob.input.Run = right
		a.Await(func() bool { return motion.Shown(ada.Motion, named(ada.World, "bob")).Pos.X > 9-stride })
		a.onServer(bob, func(p *Player) { require.Greater(t, p.Pos.X, 9+hitRadius, "the server has it out of the way") })
		a.fire(ada, Vec{Y: -1}, 1)
		assert.False(t, bob.Me().Shield.Up)
	})
}

func TestPlayersSeeOnlyWhatIsNearAndTheirOwnAmmo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArena(t, 10)
		ada, bob := a.enterAt("ada", Vec{1, 2}), a.enterAt("bob", Vec{40, 1})
		assert.Nil(t, named(ada.World, "bob"))
		assert.Len(t, ada.Board.Rows, 2)

		bob.input.Run = left
		a.Run(6 * time.Second)
		a.rest(ada, bob)
		seen := named(ada.World, "bob")
		require.NotNil(t, seen)
		assert.InDelta(t, 1, seen.Pos.X, 0.001, "the wall stops it")
		assert.Zero(t, seen.Gun.Ammo)
		assert.Equal(t, MaxAmmo, bob.Me().Gun.Ammo)

		a.Leave(bob.guest)
		a.rest(ada)
		assert.Nil(t, named(ada.World, "bob"))
		assert.Len(t, ada.Board.Rows, 1)
	})
}

func TestShotsBreakAShieldThenKillAndScore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArena(t, 10)
		ada, bob := a.enterAt("ada", Vec{1, 1}), a.enterAt("bob", Vec{6, 1})
		a.fire(ada, right, 1)
		assert.False(t, bob.Me().Shield.Up)
		assert.Equal(t, MaxHP, bob.Me().HP)

		a.fire(ada, right, 2)
		a.Run(time.Second)
		assert.Equal(t, "ada got you!", bob.Me().Message)
		assert.Equal(t, Score{"ada", 1, 0}, bob.Board.Rows[ada.World.Local().ID()])
		assert.Equal(t, Score{"bob", 0, 1}, ada.Board.Rows[bob.World.Local().ID()])

		a.rest(ada, bob)
		assert.Equal(t, MaxHP, bob.Me().HP)
		assert.Empty(t, bob.Me().Message)
	})
}

func TestDyingOnTheRunAndComingBackCorrectNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArena(t, 10)
		ada, bob := a.enterAt("ada", Vec{1, 1}), a.enterAt("bob", Vec{3, 1})
		a.onServer(bob, func(p *Player) { p.HP, p.Shield.Up = 1, false })
		before := bob.Motion.Stats().Corrections
		bob.input = Input{Run: right, Fire: right}
		a.fire(ada, right, 1)
		require.Zero(t, bob.Me().HP)

		bob.input = Input{}
		a.Run(3 * time.Second)
		assert.Equal(t, MaxHP, bob.Me().HP)
		assert.Equal(t, before, bob.Motion.Stats().Corrections)
	})
}

func TestTheDeadHitNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArena(t, 10)
		ada, bob := a.enterAt("ada", Vec{1, 1}), a.enterAt("bob", Vec{6, 1})
		a.onServer(ada, func(p *Player) { p.HP, p.respawn = 0, respawnSteps })
		a.fire(ada, right, 1) // before it has heard
		require.Less(t, ada.Me().Gun.Ammo, MaxAmmo)
		assert.True(t, bob.Me().Shield.Up)
	})
}

func TestALateJoinerFindsTheMapAsItWasLeft(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArena(t, 10)
		ada, medkit := a.enterAt("ada", Vec{11, 1}), Vec{5, 4}
		a.fire(ada, down, CrateHP+1)
		a.onServer(ada, func(p *Player) { p.HP, p.Pos = 1, medkit })

		bob := a.enterAt("bob", Vec{8, 1})
		assert.Nil(t, bob.crateAt(Vec{11, 3}))
		assert.Equal(t, CrateHP-1, bob.crateAt(Vec{11, 4}).HP)
		for kit := range replica.All[Medkit](bob.World) {
			assert.True(t, kit.Taken || kit.Pos != medkit)
		}
		a.Await(func() bool { return ada.Me().HP == MaxHP })
	})
}

func TestALeapDisconnects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArena(t, 10)
		ada, bob := a.enter("ada"), a.enter("bob")
		ada.input.Run = Vec{X: 5}
		a.Await(func() bool { return ada.guest.Conn.Context().Err() != nil })
		assert.ErrorContains(t, context.Cause(ada.guest.Conn.Context()), "valid")
		a.Leave(ada.guest)
		a.rest(bob)
		assert.Len(t, bob.Board.Rows, 1)
	})
}
