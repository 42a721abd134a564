package inspect

import (
	"time"

	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

const (
	sampleEvery   = time.Second
	watchFor      = 30 * time.Second // after the last request
	historyLength = 60
)

// A watch holds all that is measured while somebody looks, and is dropped whole afterwards.
type watch struct {
	rpc         *rpc3.RPC
	connections connections
	calls       calls
	world       *worldWatch // nil if there is no world

	sampledAt time.Time
	removers  []func()
}

func startWatch(r *rpc3.RPC, world *replica.World) *watch {
	w := &watch{rpc: r, sampledAt: time.Now()}
	w.connections.sample(r.Conns(), 0)
	w.removers = []func(){
		r.InterceptIncoming(w.calls.interceptor(incoming)),
		r.InterceptOutgoing(w.calls.interceptor(outgoing)),
	}
	if world != nil {
		w.world = newWorldWatch(world)
	}
	return w
}

// sample adds a point to every chart. Calls must not overlap.
func (w *watch) sample() {
	now := time.Now()
	elapsed := now.Sub(w.sampledAt).Seconds()
	w.sampledAt = now
	w.connections.sample(w.rpc.Conns(), elapsed)
	w.calls.sample(elapsed)
	if w.world != nil {
		w.world.sample(elapsed)
	}
}

func (w *watch) stop() {
	for _, remove := range w.removers {
		remove()
	}
}

// A history holds a chart's latest points, oldest first. A point is never
// overwritten, so a copy of a history can be read without its owner's lock.
type history[T any] []T

func (h *history[T]) add(point T) {
	*h = append((*h)[max(0, len(*h)-historyLength+1):], point)
}

func (h history[T]) last() (point T) {
	if len(h) > 0 {
		point = h[len(h)-1]
	}
	return point
}

// ratio is 0 where a division would give what JSON cannot hold.
func ratio[T ~uint64 | ~int64 | ~float64](amount T, per float64) float32 {
	if per <= 0 {
		return 0
	}
	return float32(float64(amount) / per)
}

func seconds(d time.Duration) float32 { return float32(d.Seconds()) }
