package delivery_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

const (
	clientHost = "10.0.1.1" // of a scene's first client
	// nearby is the one-way time within a building.
	nearby = 200 * time.Microsecond
)

// home returns a 10 Mbit/s link.
func home(delay, queue time.Duration) netsim.Link {
	return netsim.Link{Delay: delay, Bandwidth: 10e6, Queue: queue}
}

// homes returns the links on which a connection meets a download.
func homes() []netsim.Link {
	links := []netsim.Link{
		home(oneWay, 800*time.Millisecond), home(oneWay, 200*time.Millisecond),
		home(oneWay, 20*time.Millisecond), withCoDel(home(oneWay, time.Second)),
	}
	return size(links, append(links,
		home(oneWay, 50*time.Millisecond), home(nearby, 800*time.Millisecond), home(nearby, 200*time.Millisecond),
		home(10*time.Millisecond, 20*time.Millisecond), withCoDel(home(10*time.Millisecond, time.Second)),
	))
}

func withCoDel(link netsim.Link) netsim.Link {
	link.CoDel = true
	return link
}

func describe(link netsim.Link) string {
	if link.CoDel {
		return fmt.Sprintf("%v round trip, CoDel", 2*link.Delay)
	}
	return fmt.Sprintf("%v round trip, %v queue", 2*link.Delay, link.Queue)
}

// overSeeds runs play in a scene on link for each seed, and returns the results in order of size.
// The seed also shifts the moment at which play is told to start its cross traffic.
func overSeeds(t *testing.T, link netsim.Link, play func(s *scene, lead time.Duration) float64) (results []float64) {
	for seed := range uint64(size(1, 5)) {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t, seed+1, peer.Config{SendQueue: 1 << 20})
			s.net.SetLink(link)
			results = append(results, play(s, 2*time.Second+time.Duration(seed)*137*time.Millisecond))
		})
	}
	slices.Sort(results)
	return results
}

// stream sends unreliable state, 0.8 Mbit/s of it in 30 ticks a second. It
// returns the fraction that arrived in each second, of what a second's ticks hold.
func (s *scene) stream(to rpc3.Target, seconds int) (arrived []float64) {
	const hertz, parts, partSize = 30, 3, 1040
	to = to.Reliability(peer.Unreliable)
	for range seconds {
		before := s.bulk[1].Load()
		for range hertz {
			for range parts {
				require.NoError(s.t, to.Call("Bulk", 1, make([]byte, partSize)))
			}
			time.Sleep(time.Second / hertz)
		}
		arrived = append(arrived, float64(s.bulk[1].Load()-before)/(hertz*parts*partSize))
	}
	return arrived
}

func mean(values []float64) (sum float64) {
	for _, v := range values {
		sum += v
	}
	return sum / float64(len(values))
}

func TestAGameIsNotSlowedByADownload(t *testing.T) {
	for _, link := range homes() {
		t.Run(describe(link), func(t *testing.T) {
			worst := 1.0
			means := overSeeds(t, link, func(s *scene, lead time.Duration) float64 {
				to, conn := s.dial()
				defer conn.Abort(nil)
				time.AfterFunc(lead, func() { s.net.StartDownload(clientHost, serverHost) })
				arrived := s.stream(to, 22)[2:]
				worst = min(worst, slices.Min(arrived))
				return mean(arrived)
			})
			t.Logf("%.0f%% arrived; %.0f%% in the worst second", 100*means[0], 100*worst)
			assert.Greater(t, means[0], 0.85)
			if link.Queue != 800*time.Millisecond {
				assert.Greater(t, worst, 0.75)
			}
		})
	}
}

func TestAGameJoinsALinkThatADownloadHasFilled(t *testing.T) {
	means := overSeeds(t, home(oneWay, 800*time.Millisecond), func(s *scene, lead time.Duration) float64 {
		s.net.StartDownload(clientHost, serverHost)
		time.Sleep(4 * lead)
		to, conn := s.dial()
		defer conn.Abort(nil)
		return mean(s.stream(to, 25)[10:])
	})
	t.Logf("%.0f%% arrived, from the tenth second on", 100*means[0])
	assert.Greater(t, means[0], 0.85)
}

func TestATransferSharesWithADownload(t *testing.T) {
	needLong(t)
	for _, link := range homes() {
		t.Run(describe(link), func(t *testing.T) {
			var loss float64
			shares := overSeeds(t, link, func(s *scene, lead time.Duration) float64 {
				to, conn := s.dial()
				defer conn.Abort(nil)
				s.saturate(to, 0, 16<<10)
				time.Sleep(lead)
				download := s.net.StartDownload(clientHost, serverHost)
				const span = 20 * time.Second
				ours := s.rates(func() { time.Sleep(span) })[0]
				stats := conn.Stats()
				loss = max(loss, float64(stats.PacketsLost)/float64(stats.PacketsSent))
				return ours / (ours + 8*float64(download.Bytes())/span.Seconds())
			})
			least, most := shares[0], shares[len(shares)-1]
			t.Logf("a share of %.0f%% to %.0f%%, with up to %.1f%% loss", 100*least, 100*most, 100*loss)
			if link.Queue == 800*time.Millisecond {
				assert.Greater(t, least, 0.10)
			} else {
				assert.Greater(t, least, 0.25)
			}
			assert.Less(t, most, 0.67)
			assert.Less(t, loss, 0.03)
		})
	}
}

// While they compete with a download, transfers fill the queue too. They must not go on competing with each other.
func TestTheQueueEmptiesWhenADownloadEnds(t *testing.T) {
	needLong(t)
	for _, transfers := range size([]int{2}, []int{1, 2, 4}) {
		t.Run(fmt.Sprint(transfers, " transfers"), func(t *testing.T) {
			medians := overSeeds(t, home(oneWay, 400*time.Millisecond), func(s *scene, lead time.Duration) float64 {
				s.net.SetPath(netsim.Any, serverHost, home(oneWay, 400*time.Millisecond))
				var to rpc3.Target
				for i := range transfers {
					var conn *peer.Conn
					to, conn = s.dial()
					defer conn.Abort(nil)
					s.saturate(to, i%2, 16<<10)
				}
				time.Sleep(lead)
				download := s.net.StartDownload(clientHost, serverHost)
				time.Sleep(8 * time.Second)
				download.Stop()
				time.Sleep(10 * time.Second)
				s.probe(to, 60, 180)
				return percentile(s.take(), 50).Seconds()
			})
			slowest := medians[len(medians)-1]
			t.Logf("10 s later, calls take %.0f ms", 1000*slowest)
			assert.Less(t, slowest, 0.06)
		})
	}
}

func TestOurOwnQueueIsNotMistakenForAnothers(t *testing.T) {
	for _, queue := range []time.Duration{time.Second, 2 * time.Second} {
		t.Run(queue.String(), func(t *testing.T) {
			slowest := overSeeds(t, netsim.Link{Delay: oneWay}, func(s *scene, lead time.Duration) float64 {
				to, conn := s.dial()
				defer conn.Abort(nil)
				s.net.SetLink(netsim.Link{Delay: oneWay, Bandwidth: 4e6, Queue: queue})
				s.saturate(to, 0, 4<<10)
				for range size(4, 30) {
					for _, bandwidth := range []int{4e6, 4e5} {
						s.net.SetLink(netsim.Link{Delay: oneWay, Bandwidth: bandwidth, Queue: queue})
						s.probe(to, 60, int(60*(time.Second+lead).Seconds()))
					}
				}
				return percentile(s.take(), 100).Seconds()
			})
			t.Logf("the slowest call took %.2f s", slices.Max(slowest))
			assert.Less(t, slices.Max(slowest), 1.5)
		})
	}
}

// To each of many games, the others look like a download. Together they must still back off.
// The delay is a limit that docs/delivery.md states, and has no target.
func TestGamesBackOffOnAnOverloadedUplink(t *testing.T) {
	const games = 8
	link := netsim.Link{Delay: oneWay, Bandwidth: 4e6, Queue: 400 * time.Millisecond} // for five of them
	var loss float64
	medians := overSeeds(t, link, func(s *scene, lead time.Duration) float64 {
		s.net.SetPath(netsim.Any, serverHost, link)
		var playing sync.WaitGroup
		for range games {
			to, conn := s.dial()
			defer conn.Abort(nil)
			playing.Go(func() { s.stream(to, 20) })
			time.Sleep(lead / 7)
		}
		to, _ := s.dial()
		time.Sleep(5 * time.Second)
		before := s.net.Stats()
		s.probe(to, 20, 200)
		after := s.net.Stats()
		loss = max(loss, float64(after.Overflowed-before.Overflowed)/float64(after.Sent-before.Sent))
		playing.Wait()
		return percentile(s.take(), 50).Seconds()
	})
	t.Logf("calls take %.0f to %.0f ms, with up to %.1f%% loss", 1000*medians[0], 1000*slices.Max(medians), 100*loss)
	assert.Less(t, loss, 0.1, "senders that did not back off would lose over a third")
}
