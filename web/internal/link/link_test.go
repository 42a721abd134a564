package link

import (
	"encoding/hex"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/carrier"
)

var vectors = map[string]message{
	"number 1, asking, with the notice 03 00 00 at index 0": {kind: kindNotice, ask: true, number: 1, payload: []byte{3, 0, 0}},
	"number 300, acknowledging 1, 2 and 5 after 3 ms and the indexes below 2, with the unreliable bundle 60 00 00 02 2a": {
		kind: kindUnreliable, number: 300, payload: []byte{0x60, 0, 0, 2, 0x2a},
		hasAck: true, ack: acknowledgement{highest: 5, mask: 0b1100, delay: 3 * time.Millisecond, confirmed: 2},
	},
	"number 2, with the reliable bundle 00 00 02 2a at index 1": {kind: kindReliable, number: 2, index: 1, payload: []byte{0, 0, 2, 0x2a}},
	"number 3, acknowledging 1, at the start of the year 2000": {
		number: 3, hasAck: true, ack: acknowledgement{highest: 1}, payload: []byte{},
		hasClock: true, clock: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro(),
	},
}

func TestTheDocumentedVectors(t *testing.T) {
	page, err := os.ReadFile("../../../docs/wire-web.md")
	require.NoError(t, err)
	for name, m := range vectors {
		_, row, found := strings.Cut(string(page), "| "+name+" | `")
		require.True(t, found, name)
		text, _, _ := strings.Cut(row, "`")
		documented, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
		require.NoError(t, err)
		assert.Equal(t, documented, m.append(nil), name)
		parsed, ok := parse(documented)
		assert.True(t, ok, name)
		assert.Equal(t, m, parsed, name)
	}
}

func TestTheMaskFollowsMessagesInAnyOrder(t *testing.T) {
	var a arrivals
	for _, number := range []uint64{2, 5, 1} {
		require.NoError(t, a.add(&message{number: number}, 1))
	}
	assert.Equal(t, acknowledgement{highest: 5, mask: 0b1100}, a.ack)
	for _, number := range []uint64{37, 3, 1 << 40} {
		require.NoError(t, a.add(&message{number: number}, 1))
		if number < 1<<40 {
			assert.Equal(t, acknowledgement{highest: 37, mask: 1 << 31}, a.ack)
		}
	}
	assert.Equal(t, acknowledgement{highest: 1 << 40}, a.ack)
}

// A probe is both sides of a link: its pipe, and its owner.
type probe struct {
	carrier.Carrier
	receiver Receiver
	written  atomic.Int64
	full     atomic.Bool

	mu     sync.Mutex
	broken error
	fates  map[carrier.Ticket]int
}

func (p *probe) err() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.broken
}

type probePipe struct{ *probe }

func (probePipe) Start(Receiver)         {}
func (p probePipe) Write([]byte)         { p.written.Add(1) }
func (p probePipe) Full() bool           { return p.full.Load() }
func (probePipe) Remote() netip.AddrPort { return netip.AddrPort{} }
func (probePipe) Close()                 {}

type probeEvents struct{ *probe }

func (probeEvents) Notice([]byte)        {}
func (probeEvents) Bundle([]byte, bool)  {}
func (probeEvents) Writable()            {}
func (probeEvents) Moved(netip.AddrPort) {}

func (e probeEvents) Settled(ticket carrier.Ticket, _ bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.fates[ticket]++
}

func (e probeEvents) Broken(err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.broken = err
}

func newProbe(t *testing.T, name string) *probe {
	p := &probe{fates: map[carrier.Ticket]int{}}
	c, err := Opener(probePipe{p}, Config{Name: name, Timeout: 10 * time.Second})(probeEvents{p})
	require.NoError(t, err)
	p.Carrier, p.receiver = c, c.(Receiver)
	t.Cleanup(c.Close)
	return p
}

func TestADiallerThatIsNotAdmittedCannotFillMemory(t *testing.T) {
	p := newProbe(t, carrier.WebSocket)
	for i := range uint64(maxUnadmitted + 1) {
		require.NoError(t, p.err())
		p.receiver.Receive((&message{kind: kindReliable, number: i + 1, index: i, payload: []byte{1}}).append(nil))
	}
	require.ErrorIs(t, p.err(), errTooEarly)
}

func TestAnEndThatOnlyAsksGetsBoundedAnswersAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t, carrier.WebRTC)
		for i := range uint64(2 * maxUnacknowledged) {
			p.receiver.Receive((&message{ask: true, number: i + 1}).append(nil))
		}
		assert.EqualValues(t, maxUnacknowledged, p.written.Load())
		for i := range uint64(12) {
			p.receiver.Receive((&message{number: 1<<20 + i}).append(nil))
			time.Sleep(time.Second)
		}
		require.ErrorIs(t, p.err(), carrier.ErrSilent)
	})
}

func TestAPipeThatStaysFullIsGivenNothingAndTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newProbe(t, carrier.WebSocket)
		p.full.Store(true)
		for i := range uint64(12) {
			assert.False(t, p.Ready())
			p.receiver.Receive((&message{ask: true, number: i + 1}).append(nil))
			time.Sleep(time.Second)
		}
		assert.Zero(t, p.written.Load())
		require.ErrorIs(t, p.err(), carrier.ErrSilent)
	})
}

// FuzzMessages hands any messages to a live link that has bundles in flight.
func FuzzMessages(f *testing.F) {
	for _, m := range vectors {
		f.Add(m.append(nil), m.append(nil), true)
	}
	f.Add([]byte{0x08, 1, 9, 0xff, 0, 0, 0, 0, 4}, []byte{0}, false)
	f.Fuzz(func(t *testing.T, first, second []byte, ordered bool) {
		if m, ok := parse(first); ok {
			again, ok := parse(m.append(nil))
			require.True(t, ok)
			require.Equal(t, m, again)
		}
		synctest.Test(t, func(t *testing.T) {
			p := newProbe(t, map[bool]string{false: carrier.WebRTC, true: carrier.WebSocket}[ordered])
			p.Start()
			for i := range carrier.Ticket(5) {
				p.Send(&carrier.Parcel{
					Reliable: carrier.Bundle{Data: []byte{1}, Ticket: 2*i + 1}, Unreliable: carrier.Bundle{Data: []byte{2}, Ticket: 2*i + 2},
				}, nil)
			}
			for _, encoded := range [][]byte{first, second, first} {
				p.receiver.Receive(encoded)
				time.Sleep(100 * time.Millisecond)
			}
			p.mu.Lock()
			defer p.mu.Unlock()
			for ticket, times := range p.fates {
				assert.Equal(t, 1, times, "ticket %d", ticket)
			}
			stats := p.Stats()
			assert.GreaterOrEqual(t, stats.InFlight, 0)
			assert.Positive(t, stats.Window)
		})
	})
}
