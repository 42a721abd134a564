package otelfarcall

import (
	"time"

	"go.opentelemetry.io/otel/metric"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/replica"
)

// A motionTally adds up the figures of worlds' Motions.
type motionTally struct {
	onServer, onClient bool // which kinds there have been, as each counts different things

	inputs, late, lost, corrections, rewinds, clamped uint64
	distance                                          float64
	// The most that any one has.
	waiting int
	delay   time.Duration
}

func (t *motionTally) add(w *replica.World) {
	m := observe.MotionOf(w)
	if m == nil {
		return
	}
	if observe.IsServer(w) {
		t.onServer = true
	} else {
		t.onClient = true
	}
	stats := m.Stats()
	t.inputs += stats.Inputs
	t.late += stats.LateInputs
	t.lost += stats.LostInputs
	t.corrections += stats.Corrections
	t.rewinds += stats.Rewinds
	t.clamped += stats.ClampedRewinds
	t.distance += stats.CorrectionDistance
	t.waiting, t.delay = max(t.waiting, stats.WaitingInputs), max(t.delay, stats.Delay)
}

type motionInstruments struct {
	inputs, late, lost, corrections, rewinds, clamped metric.Int64Observable
	distance, waiting, delay                          metric.Float64Observable
}

func newMotionInstruments(m *meter) motionInstruments {
	return motionInstruments{
		inputs:      m.total("farcall.motion.inputs", "{input}", "Inputs that a client has made, or a server has run."),
		late:        m.total("farcall.motion.inputs.late", "{input}", "Inputs that came after the step that wanted them."),
		lost:        m.total("farcall.motion.inputs.lost", "{input}", "Inputs that the server has given up."),
		waiting:     m.gauge("farcall.motion.inputs.waiting", "{input}", "The most inputs that wait for one node."),
		corrections: m.total("farcall.motion.corrections", "{correction}", "Times that the client took the server's state."),
		distance:    m.amount("farcall.motion.corrections.distance", "{distance}", "How far corrections have moved objects, in the game's units."),
		delay:       m.gauge("farcall.motion.delay", "s", "How far behind the server the client shows others."),
		rewinds:     m.total("farcall.motion.rewinds", "{rewind}", "Rewinds that went back in time."),
		clamped:     m.total("farcall.motion.rewinds.clamped", "{rewind}", "Rewinds that MaxRewind cut short."),
	}
}

func (in *motionInstruments) observe(o metric.Observer, t *motionTally, attrs metric.MeasurementOption) {
	if t.onServer || t.onClient {
		o.ObserveInt64(in.inputs, int64(t.inputs), attrs)
		o.ObserveFloat64(in.waiting, float64(t.waiting), attrs)
		o.ObserveInt64(in.rewinds, int64(t.rewinds), attrs)
	}
	if t.onServer {
		o.ObserveInt64(in.late, int64(t.late), attrs)
		o.ObserveInt64(in.lost, int64(t.lost), attrs)
		o.ObserveInt64(in.clamped, int64(t.clamped), attrs)
	}
	if t.onClient {
		o.ObserveInt64(in.corrections, int64(t.corrections), attrs)
		o.ObserveFloat64(in.distance, t.distance, attrs)
	}
	if t.delay > 0 { // 0 is not yet estimated
		o.ObserveFloat64(in.delay, t.delay.Seconds(), attrs)
	}
}
