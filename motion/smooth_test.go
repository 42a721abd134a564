package motion_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
)

// jerks plays for a time, and returns the share of frames in which position did not move by about stride a step.
func (g *game) jerks(d time.Duration, stride float64, position func() float64) float64 {
	var drawn []float64
	g.draw(func() { drawn = append(drawn, position()) })
	g.run(d)
	g.loops = g.loops[:len(g.loops)-1]
	count := 0
	for i := 1; i < len(drawn); i++ {
		if speed := (drawn[i] - drawn[i-1]) / stride * float64(g.step) / float64(frame); math.Abs(speed-1) > 0.3 {
			count++
		}
	}
	return share(count, len(drawn))
}

func TestAnotherPlayerMovesSteadily(t *testing.T) {
	setup{link: lossy, others: 1}.play(t, func(t *testing.T, g *game) {
		served, mine := g.pawn()
		seen := copyOf(g, 1, served)
		g.hold(g.clients[0], mine, Keys{DX: 7})
		g.run(2 * time.Second)
		jerks := g.jerks(time.Minute, 1, func() float64 { return float64(motion.Shown(g.clients[1].Motion, seen).Pos[0]) })
		t.Logf("frames with a speed off by 30%%: %.2f%%; late inputs: %d", 100*jerks, g.server.Stats().LateInputs)
		assert.Less(t, jerks, 0.01)
	})
}

func TestEachKindOfFieldIsInterpolated(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		rock, seen := g.roll(0)
		turn := func(x float64) [4]float32 {
			return [4]float32{0, 0, float32(math.Sin(x / 2)), float32(math.Cos(x / 2))}
		}
		g.server.play = func() {
			rock.X += 0.5 // radians, so that both rotations wrap often
			rock.Yaw, rock.Turn, rock.Heat = float32(rock.X), turn(rock.X), int(rock.X*100)
			if rock.X >= 40 {
				rock.Label = "far"
			}
		}
		g.run(time.Second)
		g.draw(func() {
			shown := motion.Shown(g.clients[0].Motion, seen)
			require.InDelta(t, 0, math.Remainder(float64(shown.Yaw)-shown.X, 2*math.Pi), 0.01)
			want := turn(shown.X)
			require.InDelta(t, 1, math.Abs(float64(shown.Turn[2]*want[2]+shown.Turn[3]*want[3])), 0.0001)
			require.InDelta(t, shown.X*100, shown.Heat, 1.01)
			require.Equal(t, shown.X >= 40, shown.Label == "far")
		})
		g.run(time.Second)
		assert.Equal(t, "far", motion.Shown(g.clients[0].Motion, seen).Label)
	})
}

func TestAnObjectAtRestCostsNothingAndStartsAndStopsCleanly(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		rock, seen := g.roll(0)
		for range 3 {
			g.rest()
			sent := g.server.world.Stats().UpdateBytes
			g.run(2 * time.Second)
			assert.Equal(t, sent, g.server.world.Stats().UpdateBytes)

			start, last, goal := time.Now(), rock.X, rock.X+20
			g.server.play = func() { rock.X = min(rock.X+1, goal) }
			g.draw(func() {
				x := motion.Shown(client.Motion, seen).X
				if time.Since(start) < 50*time.Millisecond {
					require.Equal(t, last, x)
				}
				require.InDelta(t, 0.25, x-last, 0.25, "it neither jumps nor goes back")
				require.LessOrEqual(t, x, goal)
				last = x
			})
			g.run(time.Second)
			g.loops = g.loops[:len(g.loops)-1]
			assert.Equal(t, goal, last)
		}
	})
}

func TestATeleportDoesNotStreak(t *testing.T) {
	setup{link: netsim.Link{Delay: 50 * time.Millisecond, Loss: 0.2}}.play(t, func(t *testing.T, g *game) {
		rock, seen := g.roll(0.01)
		g.draw(func() {
			require.Less(t, math.Abs(math.Remainder(motion.Shown(g.clients[0].Motion, seen).X, 1000)), 20.0)
		})
		for range 15 {
			g.run(700 * time.Millisecond)
			rock.X += 1000
			g.server.Teleport(rock)
		}
		g.rest()
		assert.InDelta(t, rock.X, motion.Shown(g.clients[0].Motion, seen).X, 0.001)
	})
}

func TestATeleportFromRestDoesNotStreakThoughItsUpdateIsLost(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		rock, seen := g.roll(0)
		g.draw(func() { require.Zero(t, math.Remainder(motion.Shown(g.clients[0].Motion, seen).X, 1000)) })
		for lost := range 6 {
			g.rest()
			rock.X += 1000
			g.server.Teleport(rock)
			g.outage(time.Duration(lost)*g.step, clean)
		}
		g.rest()
		assert.Equal(t, rock.X, motion.Shown(g.clients[0].Motion, seen).X)
	})
}

func TestTheDelayFollowsTheLinkAndTheTimelineNeverRunsBackward(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		_, seen := g.roll(1)
		last := 0.0
		g.draw(func() {
			x := motion.Shown(client.Motion, seen).X
			require.GreaterOrEqual(t, x, last)
			last = x
		})
		delayOn := func(link netsim.Link) time.Duration {
			g.cluster.Network.SetLink(link)
			g.run(7 * time.Second)
			return client.Stats().Delay
		}
		calm := delayOn(clean)
		assert.InDelta(t, 77, calm.Milliseconds(), 12)
		assert.Greater(t, delayOn(netsim.Link{Delay: clean.Delay, Jitter: 60 * time.Millisecond}), calm+30*time.Millisecond)
		assert.Greater(t, delayOn(netsim.Link{Delay: clean.Delay, Loss: 0.2}), calm+10*time.Millisecond)
		assert.InDelta(t, calm.Milliseconds(), delayOn(clean).Milliseconds(), 10)

		g.cluster.Network.SetLink(netsim.Link{Loss: 1})
		g.run(time.Second)
		assert.LessOrEqual(t, last, seen.X+2.1, "nothing is extrapolated far")
	})
}

func TestANodeWithALowRateIsSmoothAndCanBeHit(t *testing.T) {
	setup{link: lossy}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		rock, seen := g.roll(1)
		_, mine := g.pawn()
		replica.NodeOf(rock).SetInterval(200 * time.Millisecond)
		g.run(3 * time.Second)
		jerks := g.jerks(10*time.Second, 1, func() float64 { return motion.Shown(client.Motion, seen).X })
		assert.Less(t, jerks, 0.05)
		assert.Less(t, client.Stats().Delay, 130*time.Millisecond, "it holds no other node back")

		shots, hits := 0, 0
		g.server.onShoot = func(_ *Pawn, at float64) {
			g.server.Rewind(g.player(0), func() {
				shots++
				if math.Abs(rock.X-at) <= 0.5 {
					hits++
				}
			})
		}
		client.play = func() { require.NoError(t, client.world.Call(mine, "Shoot", motion.Shown(client.Motion, seen).X)) }
		g.run(5 * time.Second)
		assert.Greater(t, share(hits, shots), 0.8)
	})
}

func TestEventsFallDueWhereTheObjectIsDrawn(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		g.roll(1)
		g.run(time.Second)
		at := map[string]float64{}
		visible := func(r *Rock) bool { return slices.Contains(slices.Collect(motion.Visible[Rock](client.Motion)), r) }
		client.onRock = func(event string, r *Rock) {
			assert.Equal(t, event != "spawned", visible(r), "when the client hears of %s", event)
			client.WhenShown(r, func() {
				at[event] = motion.Shown(client.Motion, r).X
				assert.Equal(t, event != "destroyed", visible(r), "when %s falls due", event)
			})
		}
		rocket := &Rock{}
		g.server.play = func() {
			switch rocket.X++; rocket.X {
			case 1:
				g.spawn(rocket)
			case 20:
				require.NoError(t, g.server.world.Call(rocket, "Ring"))
			case 40:
				replica.NodeOf(rocket).Despawn()
			}
		}
		g.run(time.Second)
		assert.InDeltaMapValues(t, map[string]float64{"spawned": 1.5, "ring": 20.5, "destroyed": 40}, at, 0.55)
	})
}

func TestALoadedNodeStartsFromWhereItWasLoaded(t *testing.T) {
	rocks := map[*machine]*Rock{}
	setup{link: clean, prepare: func(m *machine) {
		rocks[m] = &Rock{X: 5}
		require.NoError(t, m.world.Load(func() error {
			_, err := m.world.Spawn(rocks[m])
			return err
		}))
	}}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		g.rest()
		rocks[g.server].X = 6
		g.await(func() bool { return rocks[client].X == 6 })
		assert.Less(t, motion.Shown(client.Motion, rocks[client]).X, 5.5)
		g.rest()
		assert.Equal(t, 6.0, motion.Shown(client.Motion, rocks[client]).X)
	})
}
