package otelfarcall

import (
	"context"
	"errors"
	"maps"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/replica"
)

// sampleInterval is well within the ten seconds for which a snapshot keeps a world counting its traffic.
const sampleInterval = time.Second

// InstrumentWorld measures w's ticks and nodes, a server's clients and traffic, and w's
// motion.Motion if it has one, until stop is called. InstrumentWorld and stop may be
// called from any goroutine. The figures are taken inside the game loop, so a collection never
// waits for it. Of cfg, only MeterProvider and Attributes apply.
func InstrumentWorld(w *replica.World, cfg Config) (stop func() error, err error) {
	if w == nil {
		return nil, errors.New("otelfarcall: the world is nil")
	}
	m := newMeter(cfg.withDefaults())
	instruments, probe := newWorldInstruments(m), new(worldProbe)
	unregister, err := m.start(func(_ context.Context, o metric.Observer) error {
		var tally worldTally
		tally.add(w, probe)
		instruments.observe(o, &tally)
		return nil
	})
	if err != nil {
		return nil, err
	}
	stopSampling := sampleUntilStopped(func() { probe.ask(w) })
	return sync.OnceValue(func() error {
		stopSampling()
		return unregister()
	}), nil
}

// sampleUntilStopped runs sample at once, and then after each interval.
func sampleUntilStopped(sample func()) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var sampler sync.WaitGroup
	sampler.Go(func() {
		for ctx.Err() == nil {
			sample()
			select {
			case <-time.After(sampleInterval):
			case <-ctx.Done():
			}
		}
	})
	return func() {
		cancel()
		sampler.Wait()
	}
}

// A worldProbe gets a world's traffic from the goroutine that ticks it.
type worldProbe struct {
	asked  atomic.Bool
	latest atomic.Pointer[replica.Snapshot]
}

// ask has the next Tick take a snapshot, unless w is a client's and so counts no traffic. It never waits.
func (p *worldProbe) ask(w *replica.World) {
	if !observe.IsServer(w) || p.asked.Swap(true) {
		return
	}
	queued := observe.AfterTick(w, func() {
		p.latest.Store(new(w.Snapshot(replica.Query{Offset: math.MaxInt}))) // an offset past every node copies none of them
		p.asked.Store(false)
	})
	if !queued {
		p.asked.Store(false)
	}
}

type fieldName struct{ typ, field string }

// A worldTally adds up the figures of worlds.
type worldTally struct {
	ticked                  bool // a world has ticked, so there is something to report
	onServer                bool // only a server knows of clients, lost updates and budgets
	ticks, lost, overBudget uint64
	tickTime                time.Duration
	sent                    map[fieldName]int64
	nodes, clients          int
	motion                  motionTally
}

func (t *worldTally) add(w *replica.World, probe *worldProbe) {
	stats := w.Stats()
	if stats.Ticks == 0 {
		return
	}
	t.ticked, t.onServer = true, observe.IsServer(w)
	t.ticks += stats.Ticks
	t.lost += stats.UpdatesLost
	t.overBudget += stats.OverBudget
	t.tickTime += stats.TickTime
	t.nodes += stats.Nodes
	t.clients += stats.Clients
	t.motion.add(w)

	if t.sent == nil {
		t.sent = map[fieldName]int64{}
	}
	if snapshot := probe.latest.Load(); snapshot != nil {
		for typ, fields := range snapshot.Traffic {
			for field, bytes := range fields {
				t.sent[fieldName{typ, field}] += bytes
			}
		}
	}
}

// totals returns a copy with only the counts that never fall, which is what is left of worlds that have ended.
func (t *worldTally) totals() worldTally {
	totals := *t
	totals.sent, totals.nodes, totals.clients, totals.motion.waiting = maps.Clone(t.sent), 0, 0, 0
	return totals
}

type worldInstruments struct {
	meter                                         *meter
	ticks, clients, lost, overBudget, nodes, sent metric.Int64Observable
	tickTime                                      metric.Float64Observable
	motion                                        motionInstruments
}

func newWorldInstruments(m *meter) *worldInstruments {
	return &worldInstruments{
		meter:      m,
		ticks:      m.total("farcall.replica.ticks", "{tick}", "Ticks of this world."),
		tickTime:   m.amount("farcall.replica.tick.time", "s", "Time spent in ticks."),
		clients:    m.level("farcall.replica.clients", "{client}", "Clients that have joined."),
		lost:       m.total("farcall.replica.lost", "{update}", "Updates that the server has given up on."),
		overBudget: m.total("farcall.replica.over_budget", "{tick}", "Ticks that left something for later, for each client."),
		nodes:      m.level("farcall.replica.nodes", "{node}", "Nodes in the world."),
		sent:       m.total("farcall.replica.sent", "By", "Values that the server sent, to all clients together."),
		motion:     newMotionInstruments(m),
	}
}

func (in *worldInstruments) observe(o metric.Observer, t *worldTally, attrs ...attribute.KeyValue) {
	if !t.ticked {
		return
	}
	m := in.meter.under(attrs...)
	common := m.with()
	o.ObserveInt64(in.ticks, int64(t.ticks), common)
	o.ObserveFloat64(in.tickTime, t.tickTime.Seconds(), common)
	o.ObserveInt64(in.nodes, int64(t.nodes), common)
	if t.onServer {
		o.ObserveInt64(in.clients, int64(t.clients), common)
		o.ObserveInt64(in.lost, int64(t.lost), common)
		o.ObserveInt64(in.overBudget, int64(t.overBudget), common)
	}
	for name, bytes := range t.sent {
		o.ObserveInt64(in.sent, bytes, m.with(typeKey.String(name.typ), fieldKey.String(name.field)))
	}
	in.motion.observe(o, &t.motion, common)
}
