package peer

import (
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/internal/warm"
	"github.com/farcall/farcall/peer/internal/frame"
)

// keptMessages is the space for messages that a connection keeps between bundles.
// One bundle holds fewer, but a late one makes due all that waited for it.
const keptMessages = 2048

// inbound turns a connection's bundles into messages for its [Receiver].
type inbound struct {
	ignoring atomic.Bool // bundles are not even parsed

	mu       sync.Mutex // held while the receiver runs
	frames   *frame.Receiver
	receiver Receiver  // set before the first bundle
	messages []Message // of the bundle that is being parsed
	touched  warm.List // by a bundle
	draining bool      // the receiver has been told of the end, and messages are dropped

	budget     *budget
	wakeWriter func()
}

func (in *inbound) init(sender *frame.Sender, wakeWriter func(), b *budget, maxMessage int) {
	in.frames, in.wakeWriter, in.budget = frame.NewReceiver(sender, in, maxMessage), wakeWriter, b
}

// receive takes a bundle. After an error the connection must end.
func (in *inbound) receive(bundle []byte, reliable bool) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ignoring.Load() {
		return nil
	}
	if in.touched.Due() {
		in.survey(&in.touched)
	}
	in.touched.Load()
	err := in.frames.Receive(bundle, reliable)
	if len(in.messages) > 0 {
		in.receiver.Receive(in.messages)
	}
	in.budget.grew(in.frames.Grown())
	clear(in.messages)
	in.messages = in.messages[:0]
	if cap(in.messages) > keptMessages {
		in.messages = nil
	}
	if err != nil {
		in.ignoring.Store(true)
	}
	return err
}

// Deliver implements [frame.Sink].
func (in *inbound) Deliver(d frame.Delivery) {
	m := Message{Data: d.Data, Reliability: Reliability(d.Mode), Channel: d.Channel}
	if d.Mode == frame.Control {
		m.Reliability, m.Control = Reliable, true
	}
	if in.draining {
		in.release(m) // so that the other end, which may be closing too, can finish
		return
	}
	in.messages = append(in.messages, m)
}

// Writable implements [frame.Sink].
func (in *inbound) Writable() { in.wakeWriter() }

func (in *inbound) release(m Message) {
	if !m.Control {
		in.frames.Release(frame.Mode(m.Reliability), m.Channel, len(m.Data))
	}
}

// drain tells the receiver of the end. Later messages only earn their credit.
func (in *inbound) drain(cause error) {
	in.mu.Lock()
	in.draining = true
	in.mu.Unlock()
	if in.receiver != nil {
		in.receiver.Closed(cause)
	}
}

// discard lets go of unfinished messages, as the application may keep the connection for long.
func (in *inbound) discard() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.ignoring.Store(true)
	in.frames.Discard()
}
