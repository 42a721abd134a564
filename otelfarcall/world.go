package otelfarcall

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/farcall/farcall/replica"
)

// sampleInterval is well within the ten seconds for which a snapshot keeps a world counting its traffic.
const sampleInterval = time.Second

// InstrumentWorld measures w's ticks, clients, nodes and traffic until stop is
// called. Both may be called from any goroutine. The figures are taken inside
// [replica.World.Tick], so a collection never waits for the game loop.
// Of cfg, only MeterProvider and Attributes apply.
func InstrumentWorld(w *replica.World, cfg Config) (stop func() error, err error) {
	m := newMeter(cfg.withDefaults())
	ticks := m.total("farcall.replica.ticks", "{tick}", "Ticks of this world.")
	tickTime := m.seconds("farcall.replica.tick.time", "Time spent in ticks.")
	clients := m.level("farcall.replica.clients", "{client}", "Clients that have joined.")
	lost := m.total("farcall.replica.lost", "{update}", "Updates that the server has given up on.")
	overBudget := m.total("farcall.replica.over_budget", "{tick}", "Ticks that left something for later, for each client.")
	nodes := m.level("farcall.replica.nodes", "{node}", "Nodes in the world.")
	sent := m.total("farcall.replica.sent", "By", "Values that the server sent, to all clients together.")

	var latest atomic.Pointer[replica.Snapshot]
	unregister, err := m.start(func(_ context.Context, o metric.Observer) error {
		snapshot := latest.Load()
		if snapshot == nil {
			return nil
		}
		stats, common := w.Stats(), m.with()
		o.ObserveInt64(ticks, int64(stats.Ticks), common)
		o.ObserveFloat64(tickTime, stats.TickTime.Seconds(), common)
		o.ObserveInt64(clients, int64(stats.Clients), common)
		o.ObserveInt64(lost, int64(stats.UpdatesLost), common)
		o.ObserveInt64(overBudget, int64(stats.OverBudget), common)
		o.ObserveInt64(nodes, int64(stats.Nodes), common)
		for typ, fields := range snapshot.Traffic {
			for field, bytes := range fields {
				o.ObserveInt64(sent, bytes, m.with(typeKey.String(typ), fieldKey.String(field)))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}

	ctx, cancel := context.WithCancel(context.Background())
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for ctx.Err() == nil {
			// An offset past every node copies none of them.
			if snapshot, err := w.Inspect(ctx, replica.Query{Offset: math.MaxInt}); err == nil {
				latest.Store(&snapshot)
			}
			select {
			case <-time.After(sampleInterval):
			case <-ctx.Done():
			}
		}
	})
	return sync.OnceValue(func() error {
		cancel()
		sampler.Wait()
		return unregister()
	}), nil
}
