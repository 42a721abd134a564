package inspect

import (
	"sync"
	"time"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

const (
	sampleEvery = time.Second
	watchFor    = 30 * time.Second // after the last request
)

// A watch holds all that is measured of one RPC while somebody looks, and is dropped whole afterwards.
type watch struct {
	rpc         *rpc3.RPC
	since       time.Time
	connections connections
	closures    closures
	calls       calls
	streams     streams
	rooms       rooms
	world       *worldWatch // nil if there is no world
	removers    []func()

	mu      sync.Mutex
	moments history[time.Time] // when each point of the charts was taken
}

func startWatch(r *rpc3.RPC, world *replica.World) *watch {
	w := &watch{rpc: r, since: time.Now()}
	w.rooms.misfits.report = w.closures.refused
	w.removers = []func(){
		rpchook.Of(r).InterceptOutermost(w.calls.interceptor(incoming), w.calls.interceptor(outgoing)),
		observe.Watch(r, observe.Observer{
			Opened: w.closures.opened, Closed: w.closed, Refused: w.refused,
			NotRun: w.calls.notRun, FailedLater: w.calls.failedLater, RoomOpening: w.rooms.opening,
		}),
	}
	w.sampleRPC(0)
	if world != nil {
		w.world = newWorldWatch(world)
	}
	return w
}

func (w *watch) closed(conn *peer.Conn, cause error) {
	last := sampleConnection(conn, nil, 0)
	last.History = w.connections.historyOf(conn)
	w.connections.bandwidth.ended(last)
	w.closures.closed(last, cause)
}

func (w *watch) refused(r observe.Refusal) {
	w.closures.refused(r)
	if r.Function != "" {
		w.calls.failedLater(observe.Failure{Name: r.Function, Err: r.Cause})
	}
}

// sample adds a point to every chart, unless the watch has only just begun. Calls must not overlap.
func (w *watch) sample() {
	now, last := time.Now(), w.since
	if len(w.moments) > 0 {
		last = w.moments.last()
	}
	if now.Sub(last) < sampleEvery/2 {
		return
	}
	elapsed := now.Sub(last).Seconds()
	w.sampleRPC(elapsed)
	w.calls.sample(elapsed)
	if w.world != nil {
		w.world.sample(elapsed)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.moments.add(now)
}

// sampleRPC takes an elapsed time of 0 for the first sample, which has no rates.
func (w *watch) sampleRPC(elapsed float64) {
	conns := w.rpc.Conns()
	w.connections.sample(conns, elapsed)
	w.streams.sample(w.rpc, conns, elapsed)
	w.rooms.sample(observe.HostOf(w.rpc), elapsed)
}

// ages returns how many seconds before the newest point of the charts each was
// taken. They are a second apart unless the process has stood still.
func (w *watch) ages() []figure {
	w.mu.Lock()
	defer w.mu.Unlock()
	ages := make([]figure, len(w.moments))
	for i, at := range w.moments {
		ages[i] = seconds(w.moments.last().Sub(at))
	}
	return ages
}

func (w *watch) stop() {
	for _, remove := range w.removers {
		remove()
	}
	w.rooms.stop()
}

// A lease keeps a watch for as long as somebody looks. Its owner's lock guards it.
type lease struct {
	watch    *watch // nil while nobody looks
	lookedAt time.Time
}

// look returns the watch, which it starts or keeps going.
func (l *lease) look(r *rpc3.RPC, world *replica.World) *watch {
	l.lookedAt = time.Now()
	if l.watch != nil && l.watch.world == nil && world != nil {
		l.end() // a room has made its world since, as when it was first looked at during its Open
	}
	if l.watch == nil {
		l.watch = startWatch(r, world)
	}
	return l.watch
}

// sampleOrEnd reports whether the watch goes on.
func (l *lease) sampleOrEnd() bool {
	if time.Since(l.lookedAt) >= watchFor {
		l.end()
		return false
	}
	l.watch.sample()
	return true
}

func (l *lease) end() {
	l.watch.stop()
	l.watch = nil
}
