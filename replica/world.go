package replica

import (
	"cmp"
	"iter"
	"math"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/replica/internal/mirror"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/sender"
	"github.com/farcall/farcall/rpc3"
)

// Config tunes a [World]. The zero Config works.
type Config struct {
	// Budget is about the most bytes of spawns and values that one Tick of a
	// server sends to one client. Congestion lowers it. The default is 64 KiB.
	Budget int
	// CellSize is the side of the relevancy grid's cells. It affects only speed,
	// which is best near the radius of a view. The default is 64.
	CellSize float64
	// Hysteresis is the fraction of a view's radius by which a node must be
	// outside it to stop being relevant. The default is 0.1; negative means none.
	Hysteresis float64
	// MaxMemory is about the most bytes that a server's objects may take on a
	// client, which disconnects past it. The default is 1 GiB.
	MaxMemory int64
	// Heartbeat has a server tell each client of every Tick, even one in which
	// nothing that the client sees has changed; see [World.Stamps]. That is a small
	// packet a tick. By default a world at rest sends nothing.
	Heartbeat bool
	// Linger is how long a client whose connection was lost keeps its place. The
	// default, 0, is not at all, and a connection that is closed never lingers.
	//
	// On a server, a new connection takes the place if it has the same comparable,
	// non-nil Identity, or comes from the same client World, even while the old one
	// seems open. A client keeps its objects that long, and brings them up to date in place.
	Linger time.Duration
	// MaxAway is the most clients that a server lets linger at once. Past it, the
	// one that has been away longest leaves. The default is 4,096.
	MaxAway int
}

func (c Config) withDefaults() (Config, error) {
	finite := func(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
	switch {
	case !finite(c.CellSize) || !finite(c.Hysteresis):
		return c, errors.New("replica: Config.CellSize and Hysteresis cannot be NaN or infinite")
	case c.Budget < 0 || c.MaxMemory < 0 || c.CellSize < 0 || c.Linger < 0 || c.MaxAway < 0:
		return c, errors.New("replica: Config.Budget, CellSize, MaxMemory, Linger and MaxAway cannot be negative")
	}
	c.Budget = cmp.Or(c.Budget, 64<<10)
	c.CellSize = cmp.Or(c.CellSize, 64)
	c.Hysteresis = max(cmp.Or(c.Hysteresis, 0.1), 0)
	c.MaxMemory = cmp.Or(c.MaxMemory, 1<<30)
	c.MaxAway = cmp.Or(c.MaxAway, 4096)
	return c, nil
}

// A World holds the replicated nodes of a server, or a client's copies of them.
// It is for the goroutine that calls Poll.
type World struct {
	rpc   *rpc3.RPC
	model *model.World
	side  side
	// One of these two is set, and is the side.
	server *sender.Server
	mirror *mirror.Mirror

	calls       map[*model.Type]map[string]*call
	onSynced    listeners
	onPresence  [model.Left + 1]listeners
	inspections chan func()
	motion      atomic.Value // see replicahook.Tools
	value       any

	statsMu sync.Mutex
	stats   Stats // as of the last Tick
}

// A side is what a server and a client each do in their own way.
type side interface {
	Tick()
	CurrentTick() uint64
	Time() time.Duration
	Stamps(*model.Object) (from, through model.Stamp)
	Loaded(*model.Node) error
	Counts() model.Counts
}

// NewServer returns the authoritative world of r, which must be Polled. Every
// connection of r whose other end has a client world becomes its client.
func NewServer(r *rpc3.RPC, cfg Config) (*World, error) {
	w, cfg, err := newWorld(r, cfg)
	if err != nil {
		return nil, err
	}
	w.server, err = sender.New(w.model, r, sender.Config{
		Budget: cfg.Budget, CellSize: cfg.CellSize, Hysteresis: cfg.Hysteresis, Heartbeat: cfg.Heartbeat,
		Linger: cfg.Linger, MaxAway: cfg.MaxAway,
	})
	if err != nil {
		return nil, err
	}
	w.side = w.server
	rooms := rpchook.Of(r).Rooms()
	rooms.World.Store(w)
	rooms.Closed.Store(new(w.server.DismissAll))
	return w, nil
}

// NewClient returns a world that mirrors a server's. r must be Polled. The world
// joins the first of r's connections that has a server at the other end, and
// when that is lost, the next. If two servers answer at once, the later is closed.
func NewClient(r *rpc3.RPC, cfg Config) (*World, error) { return newMirror(r, cfg, false) }

// NewObserver returns a client world that needs no Go types: it takes the
// server's description of them, and shows what it is sent through
// [World.Snapshot]. It is sent what any client would be, except calls.
func NewObserver(r *rpc3.RPC, cfg Config) (*World, error) { return newMirror(r, cfg, true) }

func newMirror(r *rpc3.RPC, cfg Config, observer bool) (*World, error) {
	w, _, err := newWorld(r, cfg)
	if err != nil {
		return nil, err
	}
	w.mirror, err = mirror.New(w.model, r, observer, cfg.Linger)
	if err != nil {
		return nil, err
	}
	w.side = w.mirror
	return w, nil
}

// newWorld returns a world that has no side yet, and cfg with its defaults.
func newWorld(r *rpc3.RPC, cfg Config) (*World, Config, error) {
	if r == nil || !r.Config().Polled {
		return nil, cfg, errors.New("replica: a World needs an RPC made with rpc3.Config{Polled: true}")
	}
	cfg, err := cfg.withDefaults()
	if err != nil {
		return nil, cfg, err
	}
	w := &World{rpc: r, calls: map[*model.Type]map[string]*call{}, inspections: make(chan func(), 16)}
	calls := r.Config()
	w.model = model.NewWorld(model.Config{
		Game: game{w}, Manager: r.Objects(), Limits: calls.Limits, Dialect: calls.Dialect, Logger: calls.Logger, MaxMemory: cfg.MaxMemory,
	})
	return w, cfg, nil
}

// Tick is the world's turn in the game loop, after Poll and the game's own
// code. A server looks for changes and sends them. A client acknowledges what
// Poll has applied.
//
// The error names each field that has come to hold a value which cannot be
// sent. Clients keep that field's last value until it is mended; everything
// else goes out as usual.
func (w *World) Tick() error {
	if w.model.Table.Loading() {
		return errors.New("replica: Tick was called inside Load")
	}
	if watcher := w.model.Watcher; watcher != nil && watcher.Rewound() {
		return errors.New("replica: Tick was called inside Rewind; call it from the game loop")
	}
	start := time.Now()
	if watcher := w.model.Watcher; watcher != nil && w.mirror != nil {
		w.rpc.Batch(func() {
			watcher.Ticking()
			w.side.Tick()
		})
	} else {
		w.side.Tick()
	}
	w.publishStats(time.Since(start))
	for range len(w.inspections) {
		(<-w.inspections)()
	}
	return w.model.TakeScanErrors()
}

// ServerTick returns how many times the server has ticked. On a client it is
// the tick of the latest state that has arrived, so it stands still while
// nothing that the client sees changes. [World.Stamps] has that of one object.
func (w *World) ServerTick() uint64 { return w.side.CurrentTick() }

// ServerTime returns the time since the server's world was made. On a client it
// is an estimate that runs on between updates, and 0 while there is no server.
// Setting either machine's wall clock does not move it.
func (w *World) ServerTime() time.Duration { return w.side.Time() }

// SetValue attaches a value of the program's to the world, such as the game that
// it belongs to. A callback gets there from its node: n.World().Value().
func (w *World) SetValue(v any) { w.value = v }

// Value returns what [World.SetValue] attached, or nil.
func (w *World) Value() any { return w.value }

// All yields the world's objects of type T, heads and items alike, oldest
// first. The loop may spawn and despawn; it does not meet what it spawns.
func All[T any](w *World) iter.Seq[*T] {
	return func(yield func(*T) bool) {
		t := w.model.Types.ByPointer(reflect.TypeFor[*T]())
		if t == nil {
			return
		}
		for o := range t.Objects.All() {
			if !yield(any(o.Value).(*T)) {
				return
			}
		}
	}
}
