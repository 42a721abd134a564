package inspect

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/farcall/farcall/replica"
)

// tickWait is how long a request waits for a Tick before the loop counts as stalled.
const tickWait = 2 * time.Second

var errStalled = errors.New("the game loop is not ticking")

// A worldPoint is in events or bytes a second, but for TickTime, the mean seconds in a Tick.
type worldPoint struct{ Ticks, TickTime, UpdateBytes, ReliableBytes, UpdatesLost, OverBudget float32 }

// A worldWatch reaches a world only through its Stats and Inspect.
type worldWatch struct {
	world *replica.World

	mu      sync.Mutex
	stats   replica.Stats
	history history[worldPoint]

	// turn is a lock on what follows, held while waiting for the game loop. So
	// however many look, a Tick takes one snapshot at most.
	turn      chan struct{}
	stalled   bool
	stalledAt uint64 // the count of ticks
	traffic   traffic
	survey    survey
}

func newWorldWatch(world *replica.World) *worldWatch {
	return &worldWatch{world: world, stats: world.Stats(), turn: make(chan struct{}, 1)}
}

func (w *worldWatch) sample(elapsed float64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	now, old := w.world.Stats(), w.stats
	w.stats = now
	w.history.add(worldPoint{
		Ticks:         ratio(now.Ticks-old.Ticks, elapsed),
		TickTime:      ratio((now.TickTime - old.TickTime).Seconds(), float64(now.Ticks-old.Ticks)),
		UpdateBytes:   ratio(now.UpdateBytes-old.UpdateBytes, elapsed),
		ReliableBytes: ratio(now.ReliableBytes-old.ReliableBytes, elapsed),
		UpdatesLost:   ratio(now.UpdatesLost-old.UpdatesLost, elapsed),
		OverBudget:    ratio(now.OverBudget-old.OverBudget, elapsed),
	})
}

func (w *worldWatch) latest() (replica.Stats, history[worldPoint]) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stats, w.history
}

// worldStatus is the part that the views of a world share.
type worldStatus struct {
	HasWorld bool
	Stalled  bool // so the view holds what was last seen
}

// visit runs fn when it is this request's turn.
func (w *worldWatch) visit(ctx context.Context, fn func()) (worldStatus, error) {
	select {
	case w.turn <- struct{}{}:
		defer func() { <-w.turn }()
	case <-ctx.Done():
		return worldStatus{}, context.Cause(ctx)
	}
	w.stalled = w.stalled && w.world.Stats().Ticks == w.stalledAt
	fn()
	return worldStatus{HasWorld: true, Stalled: w.stalled}, nil
}

// snapshot is for use inside visit. It fails if the request has ended or the
// loop has stalled; it does not wait again for a loop that has not moved since.
func (w *worldWatch) snapshot(ctx context.Context, q replica.Query) (replica.Snapshot, bool) {
	if w.stalled {
		return replica.Snapshot{}, false
	}
	ctx, cancel := context.WithTimeoutCause(ctx, tickWait, errStalled)
	defer cancel()
	snapshot, err := w.world.Inspect(ctx, q)
	w.stalled, w.stalledAt = errors.Is(err, errStalled), w.world.Stats().Ticks
	return snapshot, err == nil
}
