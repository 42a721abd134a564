package link

import (
	"time"

	"github.com/farcall/farcall/internal/congestion"
)

const (
	minStreamWindow     = 4 << 10
	initialStreamWindow = 16 << 10
	// streamReserve is how far unreliable bundles may overdraw the window.
	streamReserve = 2 << 10
	// minQueueTarget is the queue that is let stand on a short path. It outlasts a page's frame.
	minQueueTarget = 30 * time.Millisecond
)

// A streamWindow is the controller for a pipe over TCP, which does the congestion
// control itself, and hides all loss. It only keeps short the queue before TCP,
// which otherwise holds megabytes. It goes by the round trip alone.
type streamWindow struct {
	window   int
	base     time.Duration // the round trip with no queue of ours
	sampled  bool
	gain     float64 // the growth for each byte that is acknowledged
	filledAt time.Duration
	cutAt    time.Duration
}

func newStreamWindow() *streamWindow { return &streamWindow{window: initialStreamWindow} }

func (w *streamWindow) Window() int              { return w.window }
func (w *streamWindow) Filled(now time.Duration) { w.filledAt = now }
func (w *streamWindow) Reset()                   { *w = *newStreamWindow() }

func (*streamWindow) NextSend(now time.Duration) time.Duration { return now }
func (*streamWindow) WantsSample() bool                        { return false }
func (*streamWindow) Sent(_, _ int, _ time.Duration)           {}
func (*streamWindow) Lost(_ int, _, _ time.Duration)           {}

func (w *streamWindow) Acked(size int, sentAt, _ time.Duration) {
	if w.filledAt >= sentAt {
		w.window = min(w.window+int(w.gain*float64(size)), congestion.MaxWindow)
	}
}

func (w *streamWindow) Sample(rtt, sentAt, now time.Duration) {
	if !w.sampled || rtt < w.base {
		w.base, w.sampled = rtt, true
	}
	allowed := max(w.base/2, minQueueTarget)
	target := w.base + allowed
	w.gain = max(float64(target-rtt)/float64(allowed)/2, 0)
	if rtt <= target || sentAt <= w.cutAt { // a cut shows only in what is sent after it
		return
	}
	if w.window == minStreamWindow { // there is nothing left to cut, so the path itself is longer
		w.base = rtt
	}
	w.window = max(int(float64(w.window)*float64(target)/float64(rtt)), minStreamWindow)
	w.cutAt = now
}
