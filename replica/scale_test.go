package replica_test

import (
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
)

// onBudget is play with a server that may send each client so many bytes a tick.
func onBudget(t *testing.T, budget int, test func(*testing.T, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, 1, cleanLink, only[store]())
		r.serve(replica.Config{Budget: budget})
		test(t, r)
	})
}

func (r *rig) stores(n int) (stores []*store) {
	for range n {
		stores = append(stores, &store{})
		r.spawn(stores[len(stores)-1])
	}
	return stores
}

func TestTheGridHasHysteresisAndANodeReturnsWithCurrentState(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		m, s, own := r.connect(), &store{}, &store{}
		n := r.spawn(s, replica.At(0, 0))
		r.spawn(own, replica.At(1e6, 0), replica.OwnedBy(r.client(m)))
		r.converge()
		assert.Equal(t, 1, count[store](m), "with no view, it sees only its own")

		r.client(m).SetView(0, 0, 100)
		var seen []bool
		for _, x := range []float64{99, 109, 111, 101, 100} {
			s.Count++
			n.MoveTo(x, 0)
			r.converge()
			seen = append(seen, copyOf(m, s) != nil)
		}
		assert.Equal(t, []bool{true, true, false, false, true}, seen)
		assert.Equal(t, 5, copyOf(m, s).Count)
	})
}

func TestPrioritiesShareAShortBudgetAndNothingStarves(t *testing.T) {
	onBudget(t, 100, func(t *testing.T, r *rig) {
		stores := r.stores(200)
		replica.NodeOf(stores[199]).SetPriority(5)
		replica.NodeOf(stores[0]).SetPriority(0.2)
		m := r.join()
		before, updates, last := r.server.Stats().UpdateBytes, make([]int, len(stores)), make([]int, len(stores))
		const ticks = 200
		for range ticks {
			for _, s := range stores {
				s.Count++
			}
			r.step()
			for i, s := range stores {
				if now := copyOf(m, s).Count; now != last[i] {
					last[i] = now
					updates[i]++
				}
			}
		}
		assert.InDelta(t, 90, float64(r.server.Stats().UpdateBytes-before)/ticks, 10)
		assert.InDelta(t, 4.5, float64(updates[199])/float64(updates[100]), 1.5)
		assert.InDelta(t, 0.2, float64(updates[0])/float64(updates[100]), 0.1)
		assert.NotContains(t, updates, 0)
		assert.GreaterOrEqual(t, r.server.Stats().OverBudget, uint64(ticks))
		r.converge()
	})
}

func TestASlowLinkLowersItsOwnBudgetOnly(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		stores, slow, fast := r.stores(500), r.connect(), r.connect()
		r.settle()
		r.net.SetPath(r.server.host, slow.host, netsim.Link{Delay: 20 * time.Millisecond, Bandwidth: 128_000})
		for range 250 { // about eight times what the slow link carries
			for _, s := range stores {
				s.Count++
			}
			r.step()
			require.Equal(t, stores[499].Count, copyOf(fast, stores[499]).Count)
		}
		for _, s := range stores {
			require.Less(t, s.Count-copyOf(slow, s).Count, 75, "no object is more than 1.5 s behind")
		}
		assert.Less(t, slow.remote.Stats().SendQueue, 32<<10)
		r.converge()
	})
}

func TestStateKeepsMovingBesideABulkTransfer(t *testing.T) {
	play(t, netsim.Link{Delay: 25 * time.Millisecond, Bandwidth: 10e6, Queue: 50 * time.Millisecond}, only[store](), func(t *testing.T, r *rig) {
		stores, m := r.stores(20), r.join()
		m.rpc.MustRegister("File", func(string) {})
		for range 40 {
			require.NoError(t, r.server.rpc.All().Priority(peer.Low).Call("File", strings.Repeat("x", 64<<10)))
		}
		for range 60 {
			for _, s := range stores {
				s.Count++
			}
			r.step()
			require.Less(t, stores[19].Count-copyOf(m, stores[19]).Count, 12)
		}
		assert.Positive(t, m.remote.Stats().SendQueue, "the transfer is still going")
	})
}

func TestALateJoinerIsStreamedAtAPaceAndBothEndsHearWhenItIsDone(t *testing.T) {
	onBudget(t, 1000, func(t *testing.T, r *rig) {
		stores := r.stores(1000)
		replica.NodeOf(stores[999]).SetPriority(10)
		r.steps(50)
		m := r.connect()
		var heard []int
		for _, end := range []*machine{m, r.server} {
			end.OnSynced(func(c *replica.Client) {
				assert.Equal(t, r.client(m).ID(), c.ID())
				heard = append(heard, count[store](m))
			})
			end.OnSynced(func(*replica.Client) { t.Error("it was removed") })()
		}
		r.until(func() bool { return count[store](m) > 0 })
		assert.Less(t, count[store](m), 100)
		assert.NotNil(t, copyOf(m, stores[999]), "the highest priority comes first")
		assert.Equal(t, replica.OverBudget, r.server.Explain(m.remote, stores[998], "Count").Reason)
		r.converge()
		assert.Equal(t, []int{1000, 1000}, heard)

		stores[0].Count++
		r.step()
		assert.Equal(t, r.server.ServerTick(), m.ServerTick())
		assert.InDelta(t, r.server.ServerTime(), m.ServerTime(), float64(cleanLink.Delay))
		assert.Greater(t, m.ServerTime(), time.Second)
	})
}

func TestAnIntervalSetsTheRateAndDormancyStopsIt(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		s, m := r.stores(1)[0], r.join()
		n := replica.NodeOf(s)
		updatesInASecond := func() uint64 {
			before := m.Stats().Updates
			for range time.Second / frame {
				s.Count++
				r.step()
			}
			return m.Stats().Updates - before
		}
		assert.EqualValues(t, 50, updatesInASecond())
		n.SetInterval(50 * time.Millisecond)
		assert.EqualValues(t, 20, updatesInASecond())
		n.SetDormant(true)
		assert.EqualValues(t, 1, updatesInASecond())
		n.SetDormant(false)
		r.converge()
	})
}

func TestAnIdleWorldSendsNothingEitherWay(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		r.stores(100)
		m := r.join()
		r.steps(5)
		m.takeHeard()
		r.server.takeHeard()
		r.steps(100)
		assert.Zero(t, m.takeBytes()+r.server.takeBytes())
	})
}

func TestStateResumesSoonAfterAnOutage(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		s, m := r.stores(1)[0], r.join()
		r.net.Partition(m.host, netsim.Any)
		s.Count = 1
		r.steps(int(3 * time.Second / frame))
		r.net.Heal(m.host, netsim.Any)
		start := time.Now()
		r.until(func() bool { return copyOf(m, s).Count == 1 })
		assert.Less(t, time.Since(start), 1500*time.Millisecond)
	})
}
