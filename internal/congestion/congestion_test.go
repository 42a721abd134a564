package congestion

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	ms   = time.Millisecond
	base = 50 * ms
	tick = 100 * time.Microsecond
)

// A path plays one bottleneck to a controller. integration/delivery has the real stack, and real rivals.
type path struct {
	Controller
	now time.Duration

	service time.Duration // of one packet at the bottleneck
	foreign time.Duration // a wait that others cause
	loss    float64
	gap     time.Duration // between the packets that the application offers; 0 for a transfer

	random    *rand.Rand
	flights   []flight
	idleAt    time.Duration // of the bottleneck
	offeredAt time.Duration
}

type flight struct{ sentAt, ackAt time.Duration }

// newPath returns a path of about 10 Mbit/s, whose base the controller has measured.
func newPath() *path {
	p := &path{Controller: New(time.Time{}), now: base, service: ms, random: rand.New(rand.NewPCG(1, 1))}
	p.Sample(base, 1, p.now)
	return p
}

// run returns the packets that arrived, and the longest round trip.
func (p *path) run(d time.Duration) (arrived int, longest time.Duration) {
	for end := p.now + d; p.now < end; p.now += tick {
		for ; len(p.flights) > 0 && p.flights[0].ackAt <= p.now; p.flights = p.flights[1:] {
			f := p.flights[0]
			if p.random.Float64() < p.loss {
				p.Lost(packet, f.sentAt, p.now)
				continue
			}
			p.Acked(packet, f.sentAt, p.now)
			p.Sample(f.ackAt-f.sentAt, f.sentAt, p.now)
			arrived, longest = arrived+1, max(longest, f.ackAt-f.sentAt)
		}
		for p.offeredAt+p.gap <= p.now && p.send() {
			p.offeredAt = p.now
		}
	}
	return arrived, longest
}

func (p *path) send() bool {
	inFlight := (len(p.flights) + 1) * packet
	if inFlight > p.Window() || p.NextSend(p.now) > p.now {
		p.Filled(p.now)
		return false
	}
	p.Sent(packet, inFlight, p.now)
	p.idleAt = max(p.idleAt, p.now) + p.service
	p.flights = append(p.flights, flight{p.now, p.idleAt + p.foreign + base})
	return true
}

func TestTheWindowGrowsOnlyWhenItIsUsed(t *testing.T) {
	p := newPath()
	p.service, p.gap = 0, 20*ms
	p.run(5 * time.Second)
	assert.Equal(t, initialWindow, p.Window())
	assert.False(t, p.Busy(p.now))

	p.gap = 0
	p.run(time.Second)
	assert.Equal(t, MaxWindow, p.Window())
	assert.True(t, p.Busy(p.now))
}

func TestOurOwnQueueStaysShort(t *testing.T) {
	for name, gap := range map[string]time.Duration{"a transfer": 0, "a stream that is a little too fast": 900 * time.Microsecond} {
		t.Run(name, func(t *testing.T) {
			p := newPath()
			p.gap = gap
			p.run(3 * time.Second)
			arrived, longest := p.run(10 * time.Second)
			assert.Greater(t, arrived, 9500)
			assert.Less(t, longest, base+maxTarget)
		})
	}
}

func TestAStreamSlowsDownWithItsLink(t *testing.T) {
	p := newPath()
	p.gap = 10 * ms
	p.run(2 * time.Second)
	p.service = 12 * ms
	p.run(3 * time.Second)
	arrived, longest := p.run(6 * time.Second)
	assert.Greater(t, arrived, 400)
	assert.Less(t, longest, base+80*ms)
}

func TestAStreamKeepsItsRateBehindAnothersQueue(t *testing.T) {
	p := newPath()
	p.service, p.gap = 0, 10*ms
	p.run(time.Second)
	for ; p.foreign < 800*ms; p.foreign += ms {
		p.run(10 * ms)
	}
	arrived, _ := p.run(10 * time.Second)
	assert.GreaterOrEqual(t, arrived, 1000-3*int(probePause/p.gap+1), "all but what three probes hold back")
}

func TestATransferCompetesOnlyWhileThereIsARival(t *testing.T) {
	p := newPath()
	p.run(3 * time.Second)
	p.foreign = 200 * ms
	p.run(10 * time.Second)
	assert.Greater(t, p.Window(), 100*packet, "delay that a cut does not cure is no reason for more cuts")

	p.flights, p.foreign = nil, 0
	p.run(3 * time.Second)
	_, longest := p.run(3 * time.Second)
	assert.Less(t, longest, base+maxTarget)
}

func TestNoiseLeavesAFloorButAPolicerDoesNot(t *testing.T) {
	noisy, policed := newPath(), newPath()
	noisy.loss, policed.loss = 0.15, 0.7
	noisy.run(5 * time.Second)
	policed.run(5 * time.Second)
	assert.GreaterOrEqual(t, noisy.Window(), noiseFloor)
	assert.Less(t, policed.Window(), initialWindow/2)
}

func TestATickLeavesAtOnceAndATransferIsSpread(t *testing.T) {
	burst := func(p *path) (packets int) {
		for ; p.NextSend(p.now) <= p.now; packets++ {
			p.Sent(packet, packet, p.now)
		}
		return packets
	}
	assert.GreaterOrEqual(t, burst(newPath()), initialWindow/packet)
	busy := newPath()
	busy.Filled(busy.now)
	assert.LessOrEqual(t, burst(busy), 2)
}

// The other end chooses when to acknowledge, and what delay to report, so any round trip can come.
func TestNoSequenceOfEventsStopsASender(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for range 300 {
		c, now := New(time.Time{}), time.Duration(1)
		scale := time.Duration(1) << random.IntN(37) // up to a minute
		for range 500 {
			rtt := time.Duration(random.Int64N(int64(scale)))
			size := 1 + random.IntN(packet)
			now += rtt / 4
			switch random.IntN(4) {
			case 0:
				c.Sent(size, random.IntN(MaxWindow), max(now, c.NextSend(now)))
				now = max(now, c.NextSend(now))
			case 1:
				c.Lost(size, now-rtt, now)
			default:
				c.Acked(size, now-rtt, now)
				c.Sample(rtt, now-rtt, now)
			}
			require.True(t, c.Window() >= minWindow && c.Window() <= MaxWindow, "window %d", c.Window())
			require.LessOrEqual(t, c.NextSend(now), now+scale+probePause)
		}
	}
}

func BenchmarkPacket(b *testing.B) {
	c, now := New(time.Time{}), base
	for b.Loop() {
		now += ms
		c.Sent(packet, c.Window(), max(now, c.NextSend(now)))
		c.Acked(packet, now-base, now)
		c.Sample(base, now-base, now)
	}
}
