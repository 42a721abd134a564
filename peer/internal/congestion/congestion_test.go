package congestion

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const base = 50 * time.Millisecond

// A driver plays round trips to a controller.
type driver struct {
	Controller
	now time.Duration
}

func newDriver() *driver {
	d := &driver{Controller: New()}
	d.round(base, 0, false)
	return d
}

// round sends a window, or one packet unless full, and loses every nth packet if n is not 0.
func (d *driver) round(rtt time.Duration, n int, full bool) {
	d.now += time.Microsecond
	sentAt, packets := d.now, 1
	if full {
		packets = d.Window() / packet
		d.Filled(sentAt)
	}
	d.now += rtt
	for i := 1; i <= packets; i++ {
		if n > 0 && i%n == 0 {
			d.Lost(packet, sentAt, d.now)
			continue
		}
		d.Acked(packet, sentAt, d.now)
		d.Sample(rtt, 0, sentAt, d.now)
	}
}

func TestTheWindowGrowsOnlyWhenItHoldsSomethingBack(t *testing.T) {
	d := newDriver()
	for range 20 {
		d.round(base, 0, false)
	}
	assert.Equal(t, initialWindow, d.Window())
	assert.False(t, d.Busy(d.now))
	d.round(base, 0, true)
	assert.Equal(t, 2*initialWindow, d.Window())
	for range 20 {
		d.round(base, 0, true)
	}
	assert.Equal(t, MaxWindow, d.Window())
}

func TestAQueueShrinksTheWindowOnceARoundTrip(t *testing.T) {
	d := newDriver()
	d.round(base, 0, true)
	before := d.Window()
	d.round(base+2*queueTarget, 0, true)
	assert.InDelta(t, 0.6*float64(before), d.Window(), 0.1*float64(before))
	assert.True(t, d.Busy(d.now))
}

func TestDelayThatIsNotOursIsTolerated(t *testing.T) {
	d := newDriver()
	for range 20 {
		d.round(4*base, 0, true)
	}
	assert.Greater(t, d.Window(), initialWindow)
}

func TestNoiseLeavesAFloorButAPolicerDoesNot(t *testing.T) {
	noisy, policed := newDriver(), newDriver()
	for range 40 {
		noisy.round(base, 5, true)
		policed.round(base, 2, true)
	}
	assert.GreaterOrEqual(t, noisy.Window(), noiseFloor)
	assert.Less(t, policed.Window(), initialWindow)
}

func TestATickLeavesAtOnceAndATransferIsSpread(t *testing.T) {
	burst := func(d *driver) (packets int) {
		for ; d.NextSend(d.now) <= d.now; packets++ {
			d.Sent(packet, d.now)
		}
		return packets
	}
	assert.GreaterOrEqual(t, burst(newDriver()), initialWindow/packet)
	busy := newDriver()
	busy.Filled(busy.now)
	assert.LessOrEqual(t, burst(busy), 2)
}

// A busy connection takes this many samples in days, and an int may have 32 bits.
func TestSamplesOutnumberAnInt32(t *testing.T) {
	d := newDriver()
	d.samples = math.MaxInt32
	for range 8 {
		d.round(base/2, 0, false)
	}
	assert.Equal(t, base/2, d.delay())
}
