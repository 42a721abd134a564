package netsim_test

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
)

func TestPacketsDueTogetherArriveOnTimeAndInOrder(t *testing.T) {
	for _, delay := range []time.Duration{0, 25 * ms} {
		withPair(t, netsim.Link{Delay: delay}, func(t *testing.T, _ *netsim.Network, a, b *socket) {
			a.send(b.addr(), 1000, 0)
			got := b.arrivals()
			require.Len(t, got, 1000)
			for i, p := range got {
				require.Equal(t, arrival{i, a.addr(), p.sent, delay}, p)
			}
		})
	}
}

func TestJitterVariesDelayAndKeepsOrder(t *testing.T) {
	withPair(t, netsim.Link{Delay: 20 * ms, Jitter: 10 * ms}, func(t *testing.T, _ *netsim.Network, a, b *socket) {
		a.send(b.addr(), 1000, 20*ms)
		delays := b.delays()
		assert.InDelta(t, 20.1, slices.Min(delays).Seconds()*1000, 0.1)
		assert.InDelta(t, 29.9, slices.Max(delays).Seconds()*1000, 0.1)

		a.send(b.addr(), 1000, ms)
		assert.IsIncreasing(t, b.numbers())
	})
}

// gaps returns the length of each run of missing numbers.
func gaps(numbers []int) []int {
	var runs []int
	for i := 1; i < len(numbers); i++ {
		if missing := numbers[i] - numbers[i-1] - 1; missing > 0 {
			runs = append(runs, missing)
		}
	}
	return runs
}

func TestLossIsIndependentUnlessItComesInBursts(t *testing.T) {
	const sent = 100_000
	for burst, wantRun := range map[time.Duration]float64{0: 1 / 0.8, 30 * ms: 30} {
		withPair(t, netsim.Link{Loss: 0.2, Burst: burst}, func(t *testing.T, n *netsim.Network, a, b *socket) {
			a.send(b.addr(), sent, ms)
			got := b.numbers()
			lost := sent - len(got)
			assert.InDelta(t, 0.2, float64(lost)/sent, 0.02)
			assert.InEpsilon(t, wantRun, float64(lost)/float64(len(gaps(got))), 0.03)
			assert.EqualValues(t, lost, n.Stats().Lost)
		})
	}
}

func TestBurstsAtTheExtremesOfLoss(t *testing.T) {
	for loss, want := range map[float64]int{0: 100, 1e-300: 100, 1: 0} {
		withPair(t, netsim.Link{Loss: loss, Burst: 30 * ms}, func(t *testing.T, _ *netsim.Network, a, b *socket) {
			a.send(b.addr(), 100, 10*ms)
			assert.Len(t, b.arrivals(), want)
		})
	}
}

func TestDuplicatesArriveTwice(t *testing.T) {
	withPair(t, netsim.Link{Duplicate: 0.1}, func(t *testing.T, n *netsim.Network, a, b *socket) {
		a.send(b.addr(), 10_000, ms)
		got := b.numbers()
		assert.InDelta(t, 11_000, len(got), 100)
		assert.EqualValues(t, len(got)-10_000, n.Stats().Duplicated)
		assert.Len(t, slices.Compact(got), 10_000)
	})
}

func TestReorderHoldsSomePacketsBackAndLosesNone(t *testing.T) {
	withPair(t, netsim.Link{Delay: 20 * ms, Reorder: 0.1}, func(t *testing.T, _ *netsim.Network, a, b *socket) {
		a.send(b.addr(), 10_000, ms/10)
		got := b.numbers()
		require.Len(t, got, 10_000)
		overtaken, highest := 0, 0
		for _, number := range got {
			if number < highest {
				overtaken++
			}
			highest = max(highest, number)
		}
		assert.InDelta(t, 1000, overtaken, 100)
	})
}

// On this link, 1,000 bytes with their headers take a millisecond.
var narrow = netsim.Link{Bandwidth: 8_000_000, Queue: 3 * ms}

func TestBandwidthCountsHeadersAndDropsTheTail(t *testing.T) {
	for _, c := range []struct {
		from, to string
		size     int
	}{{"10.0.0.1:1", "10.0.0.2:1", 972}, {"[fd00::1]:1", "[fd00::2]:1", 952}} {
		synctest.Test(t, func(t *testing.T) {
			n := netsim.New(1, narrow)
			a, b := open(t, n, c.from), open(t, n, c.to)
			a.size = c.size
			a.send(b.addr(), 10, 0)
			assert.Equal(t, []time.Duration{ms, 2 * ms, 3 * ms, 4 * ms}, b.delays())
			want := netsim.Stats{Sent: 10, SentBytes: 10 * int64(c.size), WireBytes: 10_000, Delivered: 4, Overflowed: 6}
			assert.Equal(t, want, n.Stats())
		})
	}
}

func TestSendersShareAQueueOnlyOnAPathFromAny(t *testing.T) {
	withPair(t, narrow, func(t *testing.T, n *netsim.Network, a, b *socket) {
		c := open(t, n, "10.0.0.3:1")
		a.size, c.size = 972, 972
		both := func() []time.Duration {
			a.send(b.addr(), 1, 0)
			c.send(b.addr(), 1, 0)
			return b.delays()
		}
		assert.Equal(t, []time.Duration{ms, ms}, both())
		n.SetPath(netsim.Any, "10.0.0.2", narrow)
		assert.Equal(t, []time.Duration{ms, 2 * ms}, both())
	})
}

func TestPacketsOverTheMTUVanish(t *testing.T) {
	withPair(t, netsim.Link{MTU: 1280}, func(t *testing.T, n *netsim.Network, a, b *socket) {
		for _, a.size = range []int{1253, 1252} {
			a.send(b.addr(), 1, 0)
		}
		assert.Equal(t, []int{1}, b.numbers())
		assert.EqualValues(t, 1, n.Stats().TooLarge)
	})
}

func TestTheSeedAloneDecidesAFlowsFate(t *testing.T) {
	run := func(seed uint64, burst time.Duration, crossTraffic bool) (got []arrival) {
		synctest.Test(t, func(t *testing.T) {
			n := netsim.New(seed, netsim.Link{Delay: 9 * ms, Jitter: 5 * ms, Loss: 0.2, Burst: burst, Duplicate: 0.1, Reorder: 0.1})
			a, b := open(t, n, "10.0.0.1:1"), open(t, n, "10.0.0.2:1")
			if crossTraffic {
				c, d := open(t, n, "10.0.0.1:2"), open(t, n, "10.0.0.2:2")
				go c.send(d.addr(), 500, ms)
			}
			a.send(b.addr(), 500, ms)
			got = b.arrivals()
		})
		return got
	}
	for _, burst := range []time.Duration{0, 10 * ms} {
		assert.Equal(t, run(1, burst, false), run(1, burst, true))
		assert.NotEqual(t, run(1, burst, false), run(2, burst, false))
	}
}

func TestNonsenseInALinkOrHostPanicsWithItsValue(t *testing.T) {
	assert.PanicsWithValue(t, "netsim: Loss, Duplicate and Reorder are fractions from 0 to 1, not 5",
		func() { netsim.New(1, netsim.Link{Loss: 5}) })
	n := netsim.New(1, netsim.Link{})
	assert.Panics(t, func() { n.SetLink(netsim.Link{Reorder: math.NaN()}) })
	assert.Panics(t, func() { n.SetPath(netsim.Any, netsim.Any, netsim.Link{Delay: -1}) })
	assert.PanicsWithValue(t, `netsim: host "server" is neither an IP address nor Any`,
		func() { n.Partition("server", netsim.Any) })
}
