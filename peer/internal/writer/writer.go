// Package writer moves a connection's messages from its queues to its carrier.
// It is the one place that decides when they leave, and on which goroutine. The
// layers above only state facts; see [Writer.Queued].
package writer

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/packet"
	"github.com/farcall/farcall/internal/workers"
	"github.com/farcall/farcall/peer/internal/frame"
)

const (
	// patientDelay is how long a patient message waits for others to share its packet.
	patientDelay = 10 * time.Millisecond
	// maxCorked is the largest message that gains from waiting for a cork.
	maxCorked = frame.MaxUnreliable / 4
	// turnParcels is the most that one connection sends before others get a turn.
	turnParcels = packet.MaxBatch
)

// One goroutine at a time writes for a connection. It claims the writer, and
// releases it only once its packets have left, so that no later ones overtake them.
const (
	free = iota
	claimed
	wanted // claimed, and there is news since its goroutine last looked
)

// A Writer writes for one connection. It is safe for concurrent use.
type Writer struct {
	state      atomic.Int32
	stopped    atomic.Bool
	delaying   atomic.Bool // a timer runs for patient messages
	onIdle     atomic.Pointer[func()]
	pool       *Pool
	sender     *frame.Sender
	carrier    carrier.Carrier
	stream     carrier.Stream // nil unless the carrier is one, or a share of one
	bundleSize int
	cork       cork
}

// Init readies w. It writes nothing until Start.
func (w *Writer) Init(pool *Pool, sender *frame.Sender) {
	w.pool, w.sender = pool, sender
	w.state.Store(claimed)
}

// SetStream has unreliable messages dropped if they cannot leave at once. It must come before Start.
func (w *Writer) SetStream(s carrier.Stream) { w.stream = s }

// Start begins to write to a carrier.
func (w *Writer) Start(c carrier.Carrier) {
	w.carrier, w.bundleSize = c, c.BundleSize()
	w.pool.enqueue(w)
}

// Stop ends the writing for good. A parcel that is being sent may still leave.
func (w *Writer) Stop() { w.stopped.Store(true) }

// A Message is the facts about a message that has been queued.
type Message struct {
	Size int
	// Queued is the cost of all that the connection has queued.
	Queued int
	// Held says that Flush will follow.
	Held bool
	// Last says that nothing is about to follow.
	Last bool
	// Urgent says that it must not wait for others, and Patient that it may wait long.
	Urgent, Patient bool
}

// Queued decides when a message leaves. Sharing a packet is far cheaper than
// sending another, so a message waits if others are likely to follow. If none is,
// handing it to another goroutine would cost more than sending it.
func (w *Writer) Queued(m Message) {
	switch {
	case m.Held: // Flush sends it
	case !m.Urgent && m.Size <= maxCorked && w.cork.hold(): // Uncork does
	case m.Last && m.Size <= frame.MaxUnreliable:
		w.writeHere()
	case m.Patient && m.Queued < carrier.MaxBundle:
		w.wakeLater()
	default:
		w.Wake()
	}
}

// Cork says that a goroutine is about to run which is likely to send.
func (w *Writer) Cork() { w.cork.add() }

// Uncork says that it has started.
func (w *Writer) Uncork() {
	if w.cork.done() {
		w.Wake()
	}
}

// Wake has one of the pool's goroutines write whatever may leave.
func (w *Writer) Wake() {
	if w.claim() {
		w.pool.enqueue(w)
	}
}

func (w *Writer) wakeLater() {
	if w.delaying.CompareAndSwap(false, true) {
		time.AfterFunc(patientDelay, func() {
			w.delaying.Store(false)
			w.Wake()
		})
	}
}

// writeHere sends one parcel on this goroutine, and leaves the rest to the pool.
func (w *Writer) writeHere() {
	if w.claim() {
		w.write(nil, 1)
		w.Sent()
	}
}

// Flush writes into a batch on this goroutine, and leaves to the pool what takes more than a turn.
func (w *Writer) Flush(batch *packet.Batch) {
	if w.claim() {
		w.write(batch, turnParcels)
		batch.Notify(w)
	}
}

// Sent implements [packet.Waiter].
func (w *Writer) Sent() {
	if !w.release() {
		w.pool.enqueue(w)
	}
}

// Idle reports whether every message that has been taken from the queues has
// reached the socket. From then on, notify is called whenever that becomes true.
func (w *Writer) Idle(notify func()) bool {
	w.onIdle.Store(&notify)
	return w.state.Load() == free
}

// claim reports whether the caller is now the one who writes. If not, the one who is will look again.
func (w *Writer) claim() bool {
	for {
		if w.state.Load() == wanted || w.state.CompareAndSwap(claimed, wanted) {
			return false
		}
		if w.state.CompareAndSwap(free, claimed) {
			return true
		}
	}
}

// release gives up the claim, unless there is more to write.
func (w *Writer) release() bool {
	if !w.state.CompareAndSwap(claimed, free) {
		return false
	}
	if notify := w.onIdle.Load(); notify != nil {
		(*notify)()
	}
	return true
}

var outputs = sync.Pool{New: func() any { return new(frame.Output) }}

// write sends up to so many parcels. It needs the claim.
func (w *Writer) write(batch *packet.Batch, parcels int) {
	w.state.Store(claimed) // this turn sees all that has been queued so far
	if w.stream != nil {
		defer func() { w.reportLost(w.sender.DropStarved()) }()
	}
	if !w.sender.Ready() {
		return
	}
	out, _ := outputs.Get().(*frame.Output)
	defer outputs.Put(out)
	for range parcels {
		if w.stopped.Load() || !w.fill(out) {
			return
		}
		if len(out.Reliable.Data)+len(out.Unreliable.Data) > 0 {
			w.carrier.Send(&out.Parcel, batch)
		}
		w.reportLost(out.Lost)
		out.Lost = nil
		if !out.More {
			return
		}
	}
	w.state.Store(wanted) // the turn is over and more is left, so release will fail
}

// fill fills out with what may leave, and reports false if the carrier has no room.
func (w *Writer) fill(out *frame.Output) bool {
	switch {
	case w.carrier.Ready():
		w.sender.Fill(out, w.bundleSize)
	case w.stream == nil:
		return false
	case w.stream.HasReserve():
		w.sender.FillUnreliable(out, w.bundleSize)
	default:
		w.reportLost(w.sender.DropUnreliable())
		return false
	}
	return true
}

// reportLost calls receipts on another goroutine, as this one may be a sender's that holds a lock.
func (w *Writer) reportLost(receipts []func(arrived bool)) {
	if len(receipts) == 0 {
		return
	}
	w.pool.workers.Go(workers.Func(func() {
		for _, receipt := range receipts {
			receipt(false)
		}
	}))
}
