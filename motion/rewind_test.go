package motion_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
)

func TestAServerCallRewindsToWhatWasShown(t *testing.T) {
	patient := motion.Config{MaxRewind: 5 * time.Second} // a call that is lost several times is over half a second late
	setup{link: lossy, motion: patient}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		rock, seen := g.roll(1)
		_, mine := g.pawn()
		g.hold(client, mine, Keys{DX: 7})
		g.run(time.Second)
		shots := 0
		g.server.onShoot = func(p *Pawn, at float64) {
			shots++
			own, present := p.Pos, rock.X
			g.server.Rewind(g.player(0), func() {
				assert.InDelta(t, at, rock.X, 0.5)
				assert.Equal(t, own, p.Pos, "the shooter's own pawn stays")
			})
			assert.Equal(t, present, rock.X)
		}
		for range 50 { // some are lost, and come late
			require.NoError(t, client.world.Call(mine, "Shoot", motion.Shown(client.Motion, seen).X))
			g.run(40 * time.Millisecond)
		}
		g.rest()
		assert.Equal(t, 50, shots)
		assert.EqualValues(t, 50, g.server.Stats().Rewinds)
	})
}

func TestAServerCallKeepsItsViewThoughItComesStepsLater(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		rock, seen := g.roll(1)
		_, mine := g.pawn()
		g.hold(client, mine, Keys{DX: 7})
		g.run(time.Second)
		g.server.onShoot = func(_ *Pawn, at float64) {
			g.server.Rewind(g.player(0), func() { assert.InDelta(t, at, rock.X, 1) })
		}
		require.NoError(t, client.Step()) // which gives the delay of this moment
		at, view := motion.Shown(client.Motion, seen).X, client.world.ServerTime()-client.Stats().Delay
		g.forge(0, "motion.view", view.Milliseconds())
		g.draw(func() { motion.Shown(client.Motion, seen) }) // so that later inputs have later views
		g.run(100 * time.Millisecond)                        // as if the packet with the call were lost, and sent again
		require.NoError(t, client.rpc.All().Channel(30).OnID(mine.NetworkID()).Call("replica.Pawn.Shoot", at))
		g.rest()
		assert.EqualValues(t, 1, g.server.Stats().Rewinds)
	})
}

func TestRewind(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		m, shooter := g.server, g.player(0)
		rock, seen := g.roll(1)
		other := &Rock{}
		g.spawn(other)
		m.play = func() { rock.X, other.X = rock.X+1, other.X+1 }
		g.run(time.Second)
		rock.Label = "now"
		present := rock.X

		assert.Panics(t, func() {
			m.Rewind(shooter, func() {
				assert.Empty(t, rock.Label)
				panic("a bug")
			})
		})
		assert.Equal(t, present, rock.X, "it is restored after a panic")
		assert.Equal(t, "now", rock.Label)

		m.Rewind(m.world.Host(), func() { assert.Equal(t, present, rock.X, "the host sees the present") })
		m.RewindOnly(shooter, []netid.Networked{other, nil}, func() {
			assert.Equal(t, present, rock.X, "it was not named")
			past := other.X
			m.Rewind(shooter, func() { assert.Less(t, rock.X, present-5) })
			assert.Equal(t, past, other.X, "rewinds nest")
		})

		m.Rewind(shooter, func() { assert.ErrorContains(t, m.world.Tick(), "inside Rewind", "it would send the past") })

		rang := 0.0
		g.clients[0].onRock = func(string, *Rock) { rang = seen.X }
		m.Rewind(shooter, func() {
			require.NoError(t, m.world.Call(rock, "Ring"))
			assert.Less(t, rock.X, present-5)
		})
		g.await(func() bool { return rang != 0 })
		assert.GreaterOrEqual(t, rang, present, "a call inside a rewind sends the present")
	})
}

func TestAClientCanClaimNoMoreThanMaxRewind(t *testing.T) {
	slow := netsim.Link{Delay: 200 * time.Millisecond}
	setup{link: slow, motion: motion.Config{MaxRewind: 100 * time.Millisecond}}.play(t, func(t *testing.T, g *game) {
		rock, _ := g.roll(1)
		_, mine := g.pawn()
		g.hold(g.clients[0], mine, Keys{})
		g.server.onMove = func(*Pawn, Keys) {
			present := rock.X
			g.server.Rewind(g.player(0), func() { assert.InDelta(t, present-6, rock.X, 0.1) })
		}
		g.run(time.Second)
		assert.Greater(t, g.server.Stats().ClampedRewinds, uint64(30))
	})
}

func TestARewindToThePresentIsNotCounted(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		rock, _ := g.roll(1)
		_, mine := g.pawn()
		g.run(time.Second)
		shots := 0
		g.server.onShoot = func(*Pawn, float64) {
			shots++
			present := rock.X
			g.server.Rewind(g.player(0), func() {
				assert.InDelta(t, present, rock.X, 1)
				rock.X = -1
			})
			assert.Equal(t, present, rock.X, "no claim of a client's makes a write last")
		}
		g.forge(0, "motion.view", (client.world.ServerTime() + time.Second).Milliseconds())
		require.NoError(t, client.rpc.All().Channel(30).OnID(mine.NetworkID()).Call("replica.Pawn.Shoot", 0.0))
		g.rest()
		assert.Equal(t, 1, shots)
		assert.Zero(t, g.server.Stats().Rewinds)
	})
}
