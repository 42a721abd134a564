package motion_test

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
)

func gunOf(p *Pawn) *Gun { return replica.NodeOf(p).Items()[0].(*Gun) }

func TestADeterministicMoveIsNeverCorrected(t *testing.T) {
	rough := netsim.Link{Delay: 40 * time.Millisecond, Loss: 0.1, Reorder: 0.1, Duplicate: 0.1}
	var ran []uint8
	setup{link: rough, prepare: func(m *machine) {
		m.onMove = func(p *Pawn, in Keys) {
			gunOf(p).Ammo--
			p.Trail = append(p.Trail[max(len(p.Trail)-3, 0):], in.DX)
			if m.world.Local() == m.world.Host() {
				ran = append(ran, in.Spare)
			}
		}
	}}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		served, mine := g.pawn(replica.WithItems(&Gun{Ammo: 1000}))
		served.Speed = 1.004 // which the client has as 1
		var made []uint8
		client.play = func() {
			made = append(made, uint8(len(made)))
			require.NoError(t, motion.Steer(client.Motion, mine, Keys{DX: int8(len(made)) | 1, Spare: made[len(made)-1]}))
			require.Equal(t, 1000-len(made), gunOf(mine).Ammo, "no update overwrites a predicted field")
		}
		g.run(4 * time.Second)
		g.rest()
		assert.Equal(t, made, ran, "each input runs once, in order")
		assert.Zero(t, client.Stats().Corrections)
		assert.Zero(t, mine.notified)
		assert.Equal(t, served.Pos, mine.Pos)
		assert.Equal(t, served.Trail, mine.Trail)
		assert.Equal(t, float32(1.004), served.Speed, "what Move only reads is not rounded")
	})
}

func TestACorrectionIsReplayedExplainedAndHidden(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		served, mine := g.pawn()
		g.hold(client, mine, Keys{DX: 7})
		var corrections []motion.Correction
		client.OnCorrection(func(c motion.Correction) { corrections = append(corrections, c) })
		sounds, replays := 0, 0
		client.onMove = func(*Pawn, Keys) {
			if client.Replaying() {
				replays++
			} else {
				sounds++
			}
		}
		g.run(time.Second)

		served.Pos[1] = 3
		served.Steps += 100
		g.await(func() bool { return len(corrections) > 0 })
		assert.Equal(t, [2]float32{float32(sounds), 3}, mine.Pos, "the later inputs are replayed")
		assert.Greater(t, replays, 5)
		assert.Less(t, motion.Shown(client.Motion, mine).Pos[1], float32(0.5))
		require.Len(t, corrections, 2)
		x := corrections[0].Actual.([2]float32)[0]
		assert.Equal(t, motion.Correction{Object: mine, Field: "Pos", Predicted: [2]float32{x, 0}, Actual: [2]float32{x, 3}}, corrections[0])
		assert.Equal(t, 1, mine.notified)

		g.run(200 * time.Millisecond)
		assert.Equal(t, mine.Pos, motion.Shown(client.Motion, mine).Pos)
		stats := client.Stats()
		assert.EqualValues(t, 1, stats.Corrections)
		assert.InDelta(t, 3, stats.CorrectionDistance, 0.01)
		assert.EqualValues(t, sounds, stats.Inputs)

		for _, jump := range []func(){func() { served.Pos[1] += 500 }, func() { served.Pos[1]++; g.server.Teleport(served) }} {
			jump()
			g.await(func() bool { return mine.Pos[1] == served.Pos[1] })
			assert.Equal(t, mine.Pos, motion.Shown(client.Motion, mine).Pos, "a large correction and a teleport are not hidden")
		}
	})
}

func TestAPawnThatIsNotSteeredStillFollowsTheServer(t *testing.T) {
	setup{link: netsim.Link{Delay: 20 * time.Millisecond, Loss: 0.4}}.play(t, func(t *testing.T, g *game) {
		served, mine := g.pawn()
		g.hold(g.clients[0], mine, Keys{DX: 7})
		g.run(time.Second)
		g.rest()
		for y := range 5 {
			served.Pos[1] = float32(y)
			g.await(func() bool { return mine.Pos == served.Pos })
		}
	})
}

func TestWhatOnlyTheClientsMoveWritesIsTakenBack(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		_, mine := g.pawn(replica.WithItems(&Gun{Ammo: 5}))
		g.clients[0].onMove = func(p *Pawn, _ Keys) { gunOf(p).Ammo = 4 }
		require.NoError(t, motion.Steer(g.clients[0].Motion, mine, Keys{}))
		assert.Equal(t, 4, gunOf(mine).Ammo)
		g.rest()
		assert.Equal(t, 5, gunOf(mine).Ammo)
	})
}

func TestPredictionSurvives(t *testing.T) {
	outage := func(d time.Duration) func(*game) {
		return func(g *game) { g.outage(d, lossy) }
	}
	// A process that is frozen reads no packets either, so its first step afterwards finds no inputs.
	freeze := func(times ...time.Duration) func(*game) {
		return func(g *game) {
			g.cluster.Network.SetLink(netsim.Link{Loss: 1})
			for _, d := range times {
				g.server.stall(d)
				g.run(time.Until(g.server.next) + g.step/2)
			}
			g.cluster.Network.SetLink(lossy)
		}
	}
	for name, test := range map[string]struct {
		upset     func(*game)
		corrected bool
	}{
		"a stall of the client":      {func(g *game) { g.clients[0].stall(time.Second) }, false},
		"a stall of the server":      {func(g *game) { g.server.stall(time.Second) }, false},
		"a long stall of the server": {func(g *game) { g.server.stall(3 * time.Second) }, true},
		"a freeze of the server":     {freeze(500 * time.Millisecond), false},
		"a brief freeze":             {freeze(280 * time.Millisecond), false},
		"two freezes on end":         {freeze(600*time.Millisecond, 400*time.Millisecond), false},
		"a short outage":             {outage(150 * time.Millisecond), false},
		"a long outage":              {outage(3 * time.Second), true},
		"a minute of a clock that is 0.1% fast": {func(g *game) {
			g.clients[0].period -= g.step / 1000
			g.run(40 * time.Second)
		}, false},
		"a client's clock that is 1% slow": {func(g *game) { g.clients[0].period += g.step / 100 }, false},
		"a client's clock that is 5% fast": {func(g *game) {
			g.clients[0].period -= g.step / 20
			g.run(15 * time.Second)
			assert.Less(g.t, g.server.Stats().WaitingInputs, 9)
			g.clients[0].period = g.step
		}, true},
	} {
		t.Run(name, func(t *testing.T) {
			setup{link: lossy}.play(t, func(t *testing.T, g *game) {
				client := g.clients[0]
				served, mine := g.pawn()
				g.hold(client, mine, Keys{DX: 1})
				g.run(time.Second)
				test.upset(g)
				g.run(10 * time.Second)
				corrections := client.Stats().Corrections
				assert.Equal(t, test.corrected, corrections > 0)
				assert.Equal(t, test.corrected, g.server.Stats().LostInputs > 0)
				assert.Less(t, g.server.Stats().WaitingInputs, 5, "the buffer is small again")
				g.run(time.Second)
				g.rest()
				assert.LessOrEqual(t, client.Stats().Corrections, corrections+1)
				assert.Equal(t, served.Pos, mine.Pos)
			})
		})
	}
}

func TestPredictionFollowsTheOwner(t *testing.T) {
	setup{link: lossy, others: 1}.play(t, func(t *testing.T, g *game) {
		served, _ := g.pawn()
		for i, client := range g.clients {
			client.play = func() {
				for p := range replica.All[Pawn](client.world) {
					err := motion.Steer(client.Motion, p, Keys{DX: int8(7 * (1 - i)), DY: int8(7 * i)})
					require.Equal(t, replica.NodeOf(p).Owner() != client.world.Local(), errors.Is(err, errors.Forbidden))
				}
			}
		}
		for turn := range 4 {
			owner := turn % 2
			if turn == 3 { // a respawn
				replica.NodeOf(served).Despawn()
				g.spawn(served)
			}
			require.NoError(t, replica.NodeOf(served).SetOwner(g.player(owner)))
			before := served.Pos
			g.run(time.Second)
			corrections := g.clients[owner].Stats().Corrections
			g.run(time.Second)
			assert.Greater(t, served.Pos[owner], before[owner]+80)
			assert.Equal(t, before[1-owner], served.Pos[1-owner], "no input of the last owner's runs")
			assert.Greater(t, copyOf(g, owner, served).Pos[owner], served.Pos[owner], "the owner is ahead")
			assert.Less(t, motion.Shown(g.clients[1-owner].Motion, copyOf(g, 1-owner, served)).Pos[owner], served.Pos[owner])
			assert.Equal(t, corrections, g.clients[owner].Stats().Corrections)
		}
		g.rest()
		for i := range g.clients {
			assert.Equal(t, served.Pos, copyOf(g, i, served).Pos)
		}
	})
}

func TestPredictionSurvivesAChangeOfOwnerThatTheClientMisses(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		served, mine := g.pawn()
		g.hold(client, mine, Keys{DX: 7})
		g.run(time.Second)
		client.stall(2 * time.Second)
		g.spawn(&Rock{}) // which the client does not confirm, so it counts as behind
		g.run(1500 * time.Millisecond)
		for _, owner := range []*replica.Client{nil, g.player(0)} {
			require.NoError(t, replica.NodeOf(served).SetOwner(owner))
			g.run(2 * g.step)
		}
		before := served.Steps
		g.run(2 * time.Second)
		g.rest()
		assert.Greater(t, served.Steps, before+60)
		assert.Equal(t, served.Pos, mine.Pos)
	})
}

func TestASpawnInMoveIsPredicted(t *testing.T) {
	const both, clientOnly = 1, 2
	setup{link: lossy, prepare: func(m *machine) {
		m.onMove = func(p *Pawn, in Keys) {
			if in.Fire == both || in.Fire == clientOnly && m.world.Local() != m.world.Host() {
				_, err := m.world.Spawn(&Rock{X: float64(p.Pos[0])}, replica.WithItems(&Gun{}))
				require.NoError(t, err)
			}
		}
	}}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		served, mine := g.pawn()
		var events []string
		client.onRock = func(event string, _ *Rock) { events = append(events, event) }
		g.hold(client, mine, Keys{DX: 7})
		g.run(time.Second)

		served.Pos[1] = 1 // so that the shot is replayed
		require.NoError(t, motion.Steer(client.Motion, mine, Keys{Fire: both}))
		rocks := slices.Collect(motion.Visible[Rock](client.Motion))
		require.Len(t, rocks, 1, "it is there at once")
		node := replica.NodeOf(rocks[0])
		g.draw(func() { require.Contains(t, slices.Collect(motion.Visible[Rock](client.Motion)), rocks[0]) })
		g.await(func() bool { return node.Kind() == replica.RunTimeNode })
		assert.NotZero(t, client.Stats().Corrections)
		theirs := slices.Collect(replica.All[Rock](g.server.world))[0]
		assert.Same(t, rocks[0], copyOf(g, 0, theirs))
		theirs.X = 1234
		g.run(time.Second)
		assert.Equal(t, 1234.0, motion.Shown(client.Motion, rocks[0]).X)
		assert.Equal(t, []string{"spawned"}, events)

		require.NoError(t, motion.Steer(client.Motion, mine, Keys{Fire: clientOnly}))
		g.run(400 * time.Millisecond)
		assert.Equal(t, []string{"spawned", "spawned", "destroyed"}, events)
		assert.Equal(t, rocks, slices.Collect(replica.All[Rock](client.world)))
	})
}

func TestAPredictedNodeGoesIfTheServersWentBeforeItWasSent(t *testing.T) {
	setup{link: clean, prepare: func(m *machine) {
		m.onMove = func(*Pawn, Keys) {
			node, err := m.world.Spawn(&Rock{})
			require.NoError(t, err)
			if m.world.Local() == m.world.Host() {
				node.Despawn()
			}
		}
	}}.play(t, func(t *testing.T, g *game) {
		client := g.clients[0]
		_, mine := g.pawn()
		require.NoError(t, motion.Steer(client.Motion, mine, Keys{}))
		require.Len(t, slices.Collect(replica.All[Rock](client.world)), 1)
		g.run(200 * time.Millisecond)
		assert.Empty(t, slices.Collect(replica.All[Rock](client.world)))
	})
}

func TestAValidatorGuardsMove(t *testing.T) {
	setup{link: clean, prepare: func(m *machine) {
		require.NoError(t, motion.Validate(m.Motion, func(_ *Pawn, in Keys) bool { return !math.IsNaN(float64(in.Aim)) }))
	}}.play(t, func(t *testing.T, g *game) {
		bad := Keys{DX: 7, Aim: float32(math.NaN())}
		hosts := &Pawn{Speed: 1}
		g.spawn(hosts, replica.OwnedBy(g.server.world.Host()))
		assert.ErrorContains(t, motion.Steer(g.server.Motion, hosts, bad), "failed validation")
		require.NoError(t, motion.Steer(g.server.Motion, hosts, Keys{DX: 1}))
		assert.Equal(t, [2]float32{0.14, 0}, motion.Shown(g.server.Motion, hosts).Pos, "the host moves at once, rounded like anybody")

		served, mine := g.pawn()
		require.NoError(t, motion.Steer(g.clients[0].Motion, mine, bad))
		assert.ErrorContains(t, g.closeCause(0), "an input for Pawn failed validation")
		assert.Zero(t, served.Steps)
	})
}

func TestANodeThatNobodySteeredHasSavedUpNoInputs(t *testing.T) {
	setup{link: clean}.play(t, func(t *testing.T, g *game) {
		client, served := g.clients[0], &Pawn{Speed: 1}
		node := g.spawn(served)
		require.NoError(t, motion.Steer(g.server.Motion, served, Keys{}))
		mine := copyOf(g, 0, served)
		require.NoError(t, node.SetOwner(g.player(0)))
		g.run(3 * time.Second)
		client.play = func() {
			client.play = nil
			for range 100 {
				require.NoError(t, motion.Steer(client.Motion, mine, Keys{DX: 1}))
			}
		}
		g.await(func() bool { return served.Steps > 0 })
		assert.LessOrEqual(t, served.Steps, 15, "which is a quarter of a second")
	})
}
