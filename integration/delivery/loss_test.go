package delivery_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
)

// measure returns the delivery times of reliable ordered calls after a warm-up,
// and the bytes on the wire for each, in both directions together.
func measure(t *testing.T, link netsim.Link, cfg peer.Config, hertz int, warmUp time.Duration) (times []time.Duration, bytes float64) {
	seeds, samples := size(2, 5), size(1500, 10_000)
	for seed := range uint64(seeds) {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t, seed+1, cfg)
			s.net.SetLink(link)
			to, _ := s.dial()
			warm := hertz * int(warmUp/time.Second)
			s.probe(to, hertz, warm)
			before := s.net.Stats().WireBytes
			s.probe(to, hertz, samples)
			bytes += float64(s.net.Stats().WireBytes-before) / float64(seeds*samples)
			time.Sleep(5 * time.Second)
			all := s.take()
			require.Len(t, all, warm+samples)
			times = append(times, all[warm:]...)
		})
	}
	return times, bytes
}

func TestReliableCallsOutrunLoss(t *testing.T) {
	independent := netsim.Link{Delay: oneWay, Loss: 0.05}
	bursts := netsim.Link{Delay: oneWay, Loss: 0.05, Burst: 30 * time.Millisecond}
	for _, c := range []struct {
		name           string
		link           netsim.Link
		cfg            peer.Config
		hertz          int
		warmUp, target time.Duration
	}{
		{"clean at 60 Hz", netsim.Link{Delay: oneWay}, peer.Config{}, 60, 5 * time.Second, oneWay},
		{"independent at 60 Hz", independent, peer.Config{}, 60, 5 * time.Second, 45 * time.Millisecond},
		{"independent at 5 Hz", independent, peer.Config{}, 5, 30 * time.Second, 60 * time.Millisecond},
		{"bursts at 60 Hz", bursts, peer.Config{}, 60, 5 * time.Second, 130 * time.Millisecond},
		{"independent at 60 Hz, no repeats", independent, peer.Config{DisableRepeats: true}, 60, 5 * time.Second, 200 * time.Millisecond},
	} {
		t.Run(c.name, func(t *testing.T) {
			times, bytes := measure(t, c.link, c.cfg, c.hertz, c.warmUp)
			t.Logf("%d calls: p50 %v, p99 %v, p99.9 %v, %.0f bytes each",
				len(times), percentile(times, 50), percentile(times, 99), percentile(times, 99.9), bytes)
			assert.LessOrEqual(t, percentile(times, 99), c.target)
		})
	}
}

func TestRepeatsCostNothingWhereTheyCannotHelp(t *testing.T) {
	lossy := netsim.Link{Delay: oneWay, Loss: 0.05, Bandwidth: 10e6}
	repeats := func(link netsim.Link, cfg peer.Config, bulk bool) (n uint64) {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t, 1, cfg)
			to, conn := s.dial()
			s.net.SetLink(link)
			if bulk {
				s.saturate(to, 0, 16<<10)
			}
			s.probe(to, 60, 300)
			n = conn.Stats().Repeats
			conn.Abort(nil)
		})
		return n
	}
	assert.Positive(t, repeats(lossy, peer.Config{}, false))
	assert.Zero(t, repeats(netsim.Link{Delay: oneWay}, peer.Config{}, false), "on a clean link")
	assert.Zero(t, repeats(lossy, peer.Config{}, true), "beside a bulk transfer")
	assert.Zero(t, repeats(lossy, peer.Config{DisableRepeats: true}, false), "when turned off")
}

func TestTransfersGoOnUnderLoss(t *testing.T) {
	for _, c := range []struct {
		name   string
		link   netsim.Link
		target float64
	}{
		{"1%", netsim.Link{Loss: 0.01}, 6e6},
		{"5%", netsim.Link{Loss: 0.05}, 3e6},
		{"20%, reordered and duplicated", netsim.Link{Loss: 0.2, Reorder: 0.1, Duplicate: 0.05}, 1e6},
		{"20%, with 10 ms of jitter", netsim.Link{Loss: 0.2, Jitter: 10 * time.Millisecond}, 1e6},
		{"30 ms of jitter", netsim.Link{Jitter: 30 * time.Millisecond}, 3e6},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScene(t, 1, peer.Config{})
				to, conn := s.dial()
				c.link.Delay, c.link.Bandwidth = oneWay, 10e6
				s.net.SetLink(c.link)
				s.saturate(to, 0, 16<<10)
				span := size(5*time.Second, 30*time.Second)
				if c.link.Jitter > oneWay {
					span = 30 * time.Second // its first seconds are a slow climb, which differs much from run to run
				}
				rate := s.rates(func() { time.Sleep(span) })[0]
				stats := conn.Stats()
				t.Logf("%.2f Mbit/s of 10; %d resends for %d losses", rate/1e6, stats.Resends, stats.PacketsLost)
				assert.Greater(t, rate, c.target)
				conn.Abort(nil)
			})
		})
	}
}

func TestTrafficResumesAfterAnOutage(t *testing.T) {
	var slowest time.Duration
	for seed := range uint64(size(3, 20)) {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t, seed, peer.Config{})
			to, _ := s.dial()
			s.probe(to, 60, 60+7*int(seed))
			time.Sleep(time.Second / 4)
			s.take()
			s.net.Partition(netsim.Any, netsim.Any)
			s.probe(to, 60, 180)
			s.net.Heal(netsim.Any, netsim.Any)
			s.probe(to, 60, 120)
			time.Sleep(time.Second)
			times := s.take()
			require.Len(t, times, 300)
			slowest = max(slowest, times[180]) // the first call after the outage runs once all before it have
		})
	}
	t.Logf("caught up within %v", slowest.Round(time.Millisecond))
	assert.Less(t, slowest, 1500*time.Millisecond)
}
