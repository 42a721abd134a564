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

var (
	broadband = netsim.Link{Delay: oneWay, Bandwidth: 10e6, Queue: 50 * time.Millisecond}
	narrow    = netsim.Link{Delay: oneWay, Bandwidth: 256e3, Queue: 200 * time.Millisecond}
)

func TestCallsPassATransfer(t *testing.T) {
	for _, c := range []struct {
		name   string
		link   netsim.Link
		hertz  int
		target time.Duration
		share  float64
	}{
		{"10 Mbit", broadband, 60, 150 * time.Millisecond, 0.7},
		{"256 kbit", narrow, 20, 500 * time.Millisecond, 0.7},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScene(t, 1, peer.Config{SendQueue: 1 << 20})
				s.net.SetLink(c.link)
				to, conn := s.dial()
				s.saturate(to, 0, 4<<10)
				warm, count := 3*c.hertz, size(300, 10_000)
				s.probe(to, c.hertz, warm)
				share := s.rates(func() { s.probe(to, c.hertz, count) })[0] / float64(c.link.Bandwidth)
				time.Sleep(time.Second)
				times := s.take()[warm:]
				t.Logf("p50 %v, p99 %v; the transfer got %.0f%% of the link",
					percentile(times, 50), percentile(times, 99), 100*share)
				assert.Len(t, times, count)
				assert.Less(t, percentile(times, 99), c.target)
				assert.Greater(t, share, c.share)
				conn.Abort(nil)
			})
		})
	}
}

func TestTwoConnectionsShareABottleneck(t *testing.T) {
	needLong(t)
	shallow := broadband
	shallow.Queue = 5 * time.Millisecond
	for name, link := range map[string]netsim.Link{"10 Mbit": broadband, "10 Mbit, 5 ms queue": shallow, "256 kbit": narrow} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newScene(t, 1, peer.Config{SendQueue: 1 << 20})
				s.net.SetPath(netsim.Any, serverHost, link)
				first, a := s.dial()
				s.saturate(first, 0, 4<<10)
				time.Sleep(3 * time.Second) // the second joins a link that is already full
				second, b := s.dial()
				s.saturate(second, 1, 4<<10)
				time.Sleep(3 * time.Second)
				// Long enough for a thousand packets on the slow link.
				span := max(size(4*time.Second, time.Minute), time.Duration(10e6/link.Bandwidth)*time.Second)
				rates := s.rates(func() { time.Sleep(span) })
				ratio, used := max(rates[0], rates[1])/min(rates[0], rates[1]), (rates[0]+rates[1])/float64(link.Bandwidth)
				t.Logf("%.2f to 1, using %.0f%% of the link; loss %.1f%%", ratio, 100*used, 100*a.Stats().Loss)
				assert.Less(t, ratio, 2.0)
				assert.Greater(t, used, 0.6)
				a.Abort(nil)
				b.Abort(nil)
			})
		})
	}
}

func TestAnUnreliableFloodBacksOffAndStaysFresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t, 1, peer.Config{})
		link := netsim.Link{Delay: oneWay, Bandwidth: 2e6, Queue: 100 * time.Millisecond}
		s.net.SetLink(link)
		to, conn := s.dial()
		to = to.Reliability(peer.Unreliable)
		const seconds = 5
		for range 1000 * seconds { // four times what the link carries
			time.Sleep(time.Millisecond)
			require.NoError(t, to.Call("Probe", time.Now().UnixNano(), make([]byte, 1000)))
		}
		stats, times := conn.Stats(), s.take()
		offered := 8 * float64(stats.BytesSent) / seconds / float64(link.Bandwidth)
		t.Logf("sent %.0f%% of the link's rate, lost %d of %d packets; %d calls expired; the stalest took %v",
			100*offered, stats.PacketsLost, stats.PacketsSent, stats.Expired, percentile(times, 100))
		assert.InDelta(t, 0.9, offered, 0.2)
		assert.Less(t, stats.PacketsLost, stats.PacketsSent/20)
		assert.Positive(t, stats.Expired)
		assert.Less(t, percentile(times, 100), 500*time.Millisecond+link.Queue+2*oneWay)
	})
}
