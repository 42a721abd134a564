package congestion

import "time"

// Windows, in bytes.
const (
	packet        = 1200
	minWindow     = 2 * packet
	initialWindow = 16 * packet
	noiseFloor    = 30 * packet // loss that is only noise never shrinks the window below this
	// MaxWindow caps the window.
	MaxWindow = 2 << 20
)

const (
	// Loss beyond maxNoise is a policer or a shallow queue, whatever the delay says.
	maxNoise = 0.4
	// cubicScale is CUBIC's constant C, in bytes: t seconds add cubicScale × t³ to the window.
	cubicScale = 0.4 * 1500
	// rivalGrowth is the least growth while a rival has more, in bytes a second. It stands
	// for CUBIC's quick return toward the window that it had before a loss.
	rivalGrowth = 16 * packet
	// queuedStep is a round's growth behind a queue. CUBIC's least is about 800 bytes.
	queuedStep = 1000
	// bulkRounds is how many rounds in a row a sender uses its window before it counts as a transfer.
	bulkRounds = 3
)

// A window is the limit on bytes in flight, with the state that decides how
// it grows. It is a plain value, so a copy can undo a cut.
type window struct {
	size      int
	slowStart bool // doubling each round trip, until the first cut
	limited   int  // rounds in a row that used most of it, up to bulkRounds

	cutAt   time.Duration // of the latest cut
	cutFrom int           // the size before it
	growing time.Duration // time in use since then
	clear   int           // rounds in a row above cutFrom with no queue and no loss
}

func newWindow() window { return window{size: initialWindow, slowStart: true, cutAt: -1} }

func (w *window) resize(size int) { w.size = min(max(size, minWindow), MaxWindow) }

// cut sets the window to a fraction of from, and starts its growth anew.
func (w *window) cut(from int, factor float64, now time.Duration) {
	*w = window{limited: w.limited, cutAt: now, cutFrom: w.size}
	if w.limited > 0 {
		w.limited = bulkRounds // or headroom would give back what was cut
	}
	w.resize(int(float64(from) * factor))
}

// account notes whether a round used the window, and charges for its loss, which was noise.
func (w *window) account(r *round, now time.Duration) {
	loss := float64(r.lost) / float64(max(r.acked+r.lost, 1))
	if !r.full && loss <= maxNoise {
		w.limited = 0
		return
	}
	w.limited = min(w.limited+1, bulkRounds)
	w.growing += now - r.start
	switch {
	case r.lost == 0:
		return
	case loss > maxNoise:
		w.resize(int(float64(w.size) * (1 - loss/2)))
		w.slowStart = false
	case w.size >= noiseFloor:
		w.resize(max(int(float64(w.size)*(1-loss/3)), noiseFloor))
		w.slowStart = false
	}
	w.growing, w.clear = 0, 0
}

// keepHeadroom keeps the window at twice what a modest sender has in flight.
// That sender then keeps its rate, however long others make the round trip.
func (w *window) keepHeadroom(r *round) {
	if w.limited < bulkRounds {
		w.resize(max(w.size, 2*r.peakFlight))
	}
}

// grow adds a round's increase to a window that is in use. The step does not
// depend on the size, so senders that share a queue converge on equal shares.
func (w *window) grow(r *round, losing bool, now time.Duration) {
	if w.limited == 0 {
		return
	}
	elapsed := (now - r.start).Seconds()
	step := min(queuedStep, w.size/8)
	if losing {
		step = max(packet, int(min(rivalGrowth*elapsed, MaxWindow)))
	}
	if r.queued {
		w.clear = 0
	} else {
		step = max(step, packet+packet*w.clear/2)
		if w.size > w.cutFrom {
			w.clear = min(w.clear+1, 128)
		}
	}
	t := w.growing.Seconds()
	cubic := int(min(3*cubicScale*t*t*elapsed, MaxWindow))
	w.resize(w.size + min(max(step, cubic), w.size/4))
}
