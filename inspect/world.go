package inspect

import (
	"context"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/internal/replicahook"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/replica"
)

// tickWait is how long a loop may go without a tick before it counts as stalled.
const tickWait = 2 * time.Second

// A worldPoint is in events or bytes a second, but for TickTime, the mean seconds in a Tick.
type worldPoint struct{ Ticks, TickTime, UpdateBytes, ReliableBytes, UpdatesLost, OverBudget figure }

// A motionPoint is in events a second, but for Waiting, a count; Delay, in seconds; and Distance, the mean of a correction.
type motionPoint struct{ Inputs, Late, Lost, Waiting, Corrections, Distance, Delay, Rewinds, Clamped figure }

// worldFigures are those that can be read without waiting for a Tick.
type worldFigures struct {
	Stats         replica.Stats
	History       history[worldPoint]
	Motion        *motion.Stats // nil if the world has no Motion
	MotionHistory history[motionPoint]
}

// A worldWatch follows a world from outside the goroutine that ticks it.
type worldWatch struct {
	world    *replica.World
	isServer bool
	traffic  traffic

	mu       sync.Mutex
	figures  worldFigures
	ticks    uint64    // the last count that was seen
	tickedAt time.Time // when it was first seen

	// turn is a lock on survey, held while waiting for the game loop. So however
	// many look, a Tick copies one lot of nodes at most.
	turn   chan struct{}
	survey survey
}

func newWorldWatch(world *replica.World) *worldWatch {
	w := &worldWatch{world: world, isServer: observe.IsServer(world), tickedAt: time.Now(), turn: make(chan struct{}, 1)}
	w.figures = worldFigures{Stats: world.Stats(), Motion: motionStats(world)}
	w.ticks = w.figures.Stats.Ticks
	w.countTraffic()
	return w
}

func motionStats(world *replica.World) *motion.Stats {
	if m := observe.MotionOf(world); m != nil {
		return new(m.Stats())
	}
	return nil
}

func (w *worldWatch) countTraffic() {
	if w.isServer {
		w.traffic.ask(w.world)
	}
}

func (w *worldWatch) sample(elapsed float64) {
	w.countTraffic()
	w.mu.Lock()
	defer w.mu.Unlock()
	old, f := w.figures, &w.figures
	f.Stats, f.Motion = w.world.Stats(), motionStats(w.world)
	w.noteTicks(f.Stats.Ticks)
	f.History.add(worldPoint{
		Ticks:         ratio(f.Stats.Ticks-old.Stats.Ticks, elapsed),
		TickTime:      meanTickTime(f.Stats, old.Stats),
		UpdateBytes:   ratio(f.Stats.UpdateBytes-old.Stats.UpdateBytes, elapsed),
		ReliableBytes: ratio(f.Stats.ReliableBytes-old.Stats.ReliableBytes, elapsed),
		UpdatesLost:   ratio(f.Stats.UpdatesLost-old.Stats.UpdatesLost, elapsed).when(w.isServer),
		OverBudget:    ratio(f.Stats.OverBudget-old.Stats.OverBudget, elapsed).when(w.isServer),
	})
	if old.Motion != nil {
		f.MotionHistory.add(motionSince(f.Motion, old.Motion, elapsed, f.Stats.Ticks != old.Stats.Ticks))
	}
}

func meanTickTime(now, old replica.Stats) figure {
	return ratio((now.TickTime - old.TickTime).Seconds(), float64(now.Ticks-old.Ticks))
}

// motionSince takes whether the loop has run meanwhile, as the levels stand still otherwise.
func motionSince(now, old *motion.Stats, elapsed float64, running bool) motionPoint {
	corrections := now.Corrections - old.Corrections
	return motionPoint{
		Inputs: ratio(now.Inputs-old.Inputs, elapsed), Waiting: figure(now.WaitingInputs).when(running),
		Late: ratio(now.LateInputs-old.LateInputs, elapsed), Lost: ratio(now.LostInputs-old.LostInputs, elapsed),
		Corrections: ratio(corrections, elapsed), Distance: ratio(now.CorrectionDistance-old.CorrectionDistance, float64(corrections)),
		Delay:   seconds(now.Delay).when(running && now.Delay > 0),
		Rewinds: ratio(now.Rewinds-old.Rewinds, elapsed), Clamped: ratio(now.ClampedRewinds-old.ClampedRewinds, elapsed),
	}
}

func (w *worldWatch) latest() worldFigures {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.figures
}

// noteTicks needs w.mu held.
func (w *worldWatch) noteTicks(ticks uint64) {
	if ticks != w.ticks {
		w.ticks, w.tickedAt = ticks, time.Now()
	}
}

// untilStalled returns how much longer the loop may go without a tick. It has stalled unless that is positive.
func (w *worldWatch) untilStalled() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteTicks(w.world.Stats().Ticks)
	return tickWait - time.Since(w.tickedAt)
}

// visit runs fn when it is this request's turn.
func (w *worldWatch) visit(ctx context.Context, fn func()) error {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	fn()
	return nil
}

// A reading is a snapshot, and the options of each field's tag that keep it from the client that is explained.
type reading struct {
	replica.Snapshot
	unmet map[fieldKey][]string
}

// read is for use inside visit. It fails if the request has ended or the loop has stalled.
func (w *worldWatch) read(ctx context.Context, q replica.Query) (reading, bool) {
	ctx, cancel := context.WithTimeout(ctx, w.untilStalled())
	defer cancel()
	result := make(chan reading, 1)
	take := func() {
		if ctx.Err() == nil {
			result <- readWorld(w.world, q)
		}
	}
	if ctx.Err() != nil {
		return reading{}, false // a stalled loop's queue must not fill with functions that nobody waits for
	}
	select {
	case replicahook.ToolsOf(w.world).AfterTick() <- take:
	case <-ctx.Done():
	}
	select {
	case r := <-result:
		return r, true
	case <-ctx.Done():
		return reading{}, false
	}
}

// readWorld is for the goroutine that ticks.
func readWorld(world *replica.World, q replica.Query) reading {
	r := reading{world.Snapshot(q), map[fieldKey][]string{}}
	for _, n := range r.Nodes {
		for _, object := range n.Objects {
			for i, field := range object.Fields {
				if field.Explanation.Reason == replica.Condition {
					r.unmet[fieldKey{object.ID, i}] = replicahook.ToolsOf(world).UnmetConditions(q.Explain, object.ID, i)
				}
			}
		}
	}
	return r
}
