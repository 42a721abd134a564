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

// InstrumentWorld measures w's ticks, nodes and traffic until stop is called.
// Both may be called from any goroutine. The figures are taken inside
// [replica.World.Tick], once a second, so a collection never waits for the game
// loop. Of cfg, only MeterProvider and Attributes apply.
func InstrumentWorld(w *replica.World, cfg Config) (stop func() error, err error) {
	m := newMeter(cfg.withDefaults())
	ticks := m.total("farcall.replica.ticks", "{tick}", "Ticks of the server.")
	nodes := m.level("farcall.replica.nodes", "{node}", "Nodes in the world.")
	sent := m.total("farcall.replica.sent", "By", "Values that the server sent, to all clients together.")

	var latest atomic.Pointer[replica.Snapshot]
	unregister, err := m.start(func(_ context.Context, o metric.Observer) error {
		snapshot := latest.Load()
		if snapshot == nil {
			return nil
		}
		o.ObserveInt64(ticks, int64(snapshot.Tick), m.with())
		o.ObserveInt64(nodes, int64(snapshot.Total), m.with())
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
