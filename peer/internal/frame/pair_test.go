package frame

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	bundleSize = 1160
	maxMessage = 4 << 20
	ttl        = time.Second
)

// An end is a Sender and a Receiver, with what has been delivered and not released.
type end struct {
	sender    *Sender
	receiver  *Receiver
	delivered []Delivery
	out       Output
}

func newEnd(queue int) *end {
	e := &end{sender: NewSender(queue, ttl)}
	e.receiver = NewReceiver(e.sender, e, maxMessage)
	e.out.Reliable.Data, e.out.Unreliable.Data = make([]byte, 0, bundleSize), make([]byte, 0, bundleSize)
	return e
}

func (e *end) Deliver(d Delivery) { e.delivered = append(e.delivered, d) }
func (*end) Writable()            {}

func (e *end) push(t *testing.T, m Message) {
	t.Helper()
	_, err := e.sender.Push(&m)
	require.NoError(t, err)
}

// release gives back the credit of all that was delivered, and returns that.
func (e *end) release() []Delivery {
	delivered := e.delivered
	for _, d := range delivered {
		e.receiver.Release(d.Mode, d.Channel, len(d.Data))
	}
	e.delivered = nil
	return delivered
}

// A packet is a bundle on its way.
type packet struct {
	data     []byte
	reliable bool
	receipts []func(bool)
}

// fill returns what one Fill yields.
func (e *end) fill(t testing.TB, settled bool) (packets []packet) {
	e.sender.Fill(&e.out, settled)
	for _, b := range []*Bundle{&e.out.Unreliable, &e.out.Reliable} {
		if cap(b.Data) != bundleSize {
			t.Fatalf("a bundle grew to %d bytes", len(b.Data))
		}
		if len(b.Data) > 0 {
			packets = append(packets, packet{bytes.Clone(b.Data), b == &e.out.Reliable, b.Receipts})
		}
	}
	for _, receipt := range e.out.Lost {
		receipt(false)
	}
	return packets
}

// drain returns all that the sender may send.
func (e *end) drain(t testing.TB) (packets []packet) {
	for e.sender.Ready() {
		packets = append(packets, e.fill(t, true)...)
	}
	return packets
}

func (e *end) take(t *testing.T, packets ...packet) {
	for _, p := range packets {
		if err := e.receiver.Receive(p.data, p.reliable); err != nil {
			t.Fatalf("refused an honest bundle: %v", err)
		}
		for _, receipt := range p.receipts {
			receipt(true)
		}
	}
}
