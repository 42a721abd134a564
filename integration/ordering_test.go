package integration_test

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
)

func TestAllReliabilitiesShareAChannel(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		const count = 2000
		s.connect(1)
		var ran tape[int]
		var running atomic.Int32
		s.server.MustRegister("Run", func(id int, _ []byte) {
			assert.EqualValues(t, 1, running.Add(1))
			ran.add(id)
			running.Add(-1)
		})
		random := rand.New(rand.NewPCG(1, 2))
		modes := make([]peer.Reliability, count)
		for id := range modes {
			modes[id] = reliabilities[random.IntN(len(reliabilities))]
			size := []int{0, 10, 100, 2000}[random.IntN(100)/33]
			to := s.toServer.Channel(31).Reliability(modes[id]).Priority(peer.Priority(random.IntN(4)))
			require.NoError(t, to.Call("Run", id, make([]byte, size)))
			if random.IntN(10) == 0 {
				time.Sleep(frame)
			}
		}
		s.sync(s.toServer.Channel(31))
		time.Sleep(settle)

		seen, latest, due := make([]bool, count), -1, 0
		for _, id := range ran.all() {
			require.False(t, seen[id], "call %d ran twice", id)
			seen[id] = true
			if modes[id] == peer.Reliable || modes[id] == peer.Unreliable {
				continue
			}
			require.Greater(t, id, latest, "%v ran after it was overtaken", modes[id])
			latest = id
			for ; due < id; due++ {
				require.True(t, seen[due] || modes[due] != peer.ReliableOrdered, "call %d ran ahead of ordered call %d", id, due)
			}
		}
		for id, mode := range modes {
			if !s.lossy || mode == peer.ReliableOrdered || mode == peer.Reliable {
				require.True(t, seen[id], "call %d, %v, never ran", id, mode)
			}
		}
		assert.Equal(t, s.lossy, ran.len() < count)
		assert.Empty(t, s.log.String())
	})
}

func TestTheLastReliableSequencedCallAlwaysRuns(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		ran := record[int](s.server, "Run")
		for i := range 200 {
			require.NoError(t, s.toServer.Reliability(peer.ReliableSequenced).Call("Run", i))
			time.Sleep(time.Millisecond)
		}
		s.await(func() bool { return slices.Contains(ran.all(), 199) })
		assert.IsIncreasing(t, ran.all())
	})
}

func TestAChannelWithNoCreditHoldsUpNoOther(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		wait, _ := s.gate()
		s.server.MustRegister("Stuck", func([]byte) { wait() })
		ran := record[int](s.server, "Run")
		for range 3 << 20 / len(chunk) {
			require.NoError(t, s.toServer.Call("Stuck", chunk))
		}
		time.Sleep(settle)
		require.Positive(t, s.Clients[0].Conn.Stats().SendQueue)
		for channel := range peer.Channels {
			require.NoError(t, s.toServer.Channel(channel).Call("Run", channel))
		}
		time.Sleep(time.Second)
		assert.ElementsMatch(t, upTo(peer.Channels)[1:], ran.all())
	})
}

func TestEachPriorityGetsTwiceTheShareOfTheNext(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.cfg.Link.Bandwidth = 10e6
		s.connect(1)
		var ranks tape[int]
		s.server.MustRegister("Run", func(rank int, _ []byte) { ranks.add(rank) })
		s.client.Batch(func() {
			for rank, priority := range slices.Backward([]peer.Priority{peer.Immediate, peer.High, peer.Medium, peer.Low}) {
				for range 1500 {
					require.NoError(t, s.toServer.Priority(priority).Channel(rank).Call("Run", rank, make([]byte, 500)))
				}
			}
		})
		var shares [4]float64
		for _, rank := range ranks.await(s, 1800)[300:1800] {
			shares[rank]++
		}
		assert.InEpsilonSlice(t, []float64{800, 400, 200, 100}, shares[:], 0.1)
		s.Clients[0].Conn.Abort(nil)
	})
}

func TestABatchHoldsAllButImmediateCalls(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		ran := record[int](s.server, "Run")
		s.client.Batch(func() {
			s.client.Batch(func() { require.NoError(t, s.toServer.Call("Run", 1)) })
			require.NoError(t, s.toServer.Channel(1).Priority(peer.Immediate).Call("Run", 0))
			time.Sleep(settle)
			assert.Equal(t, upTo(1), ran.all())
		})
		assert.Equal(t, upTo(2), ran.await(s, 2))
	})
}

func TestEachRecipientGivesOneReceipt(t *testing.T) {
	type receipt struct {
		conn *peer.Conn
		call int
	}
	everywhere(t, func(t *testing.T, s *scene) {
		const count = 100
		s.connect(2)
		var ran, arrived, lost tape[receipt]
		var all []receipt
		for _, c := range s.Clients {
			c.RPC.MustRegister("Run", func(call int) { ran.add(receipt{c.ServerConn, call}) })
		}
		for call := range count {
			to := s.server.All().Reliability([]peer.Reliability{peer.Reliable, peer.Unreliable}[call%2])
			require.NoError(t, to.Receipt(func(conn *peer.Conn, ok bool) {
				assert.True(t, ok || call%2 == 1, "a reliable call was lost")
				map[bool]*tape[receipt]{true: &arrived, false: &lost}[ok].add(receipt{conn, call})
			}).Call("Run", call))
			all = append(all, receipt{s.Clients[0].ServerConn, call}, receipt{s.Clients[1].ServerConn, call})
			time.Sleep(frame)
		}
		time.Sleep(settle)
		// The elements hold pointers, so they are compared as keys, not deeply.
		set := func(receipts []receipt) (keys []string) {
			for _, r := range receipts {
				keys = append(keys, fmt.Sprint(r.conn.ID(), r.call))
			}
			return keys
		}
		assert.ElementsMatch(t, set(all), set(append(arrived.all(), lost.all()...)))
		assert.Subset(t, set(ran.all()), set(arrived.all()))
		assert.Equal(t, s.lossy, lost.len() > 0)

		var last tape[bool]
		s.Network.Partition(netsim.Any, netsim.Any)
		require.NoError(t, s.toClient.Receipt(func(_ *peer.Conn, ok bool) { last.add(ok) }).Call("Run", count))
		assert.Equal(t, []bool{false}, last.await(s, 1), "the connection ended first")
	})
}

func TestCallsGoOnPastThePacketNumberWrap(t *testing.T) {
	in(t, []setting{threadedLossy}, func(t *testing.T, s *scene) {
		s.connect(1)
		ordered := record[int](s.server, "Ordered")
		unreliable := record[int](s.server, "Unreliable")
		conn, count := s.Clients[0].Conn, 0
		for tick := 0; conn.Stats().PacketsSent < 1<<16+2000; tick++ {
			require.NoError(t, s.toServer.Channel(1).Reliability(peer.Unreliable).Call("Unreliable", tick))
			if tick%50 == 0 {
				require.NoError(t, s.toServer.Call("Ordered", count))
				count++
			}
			time.Sleep(frame)
		}
		assert.Equal(t, upTo(count), ordered.await(s, count))
		got := slices.Sorted(slices.Values(unreliable.all()))
		assert.Len(t, slices.Compact(got), unreliable.len(), "none ran twice")
		assert.Greater(t, got[len(got)-1], 50*(count-2))
	})
}

func TestTheLargestMessageCrossesAndALargerOneIsRefused(t *testing.T) {
	in(t, []setting{polled, threadedLossy}, func(t *testing.T, s *scene) {
		s.cfg.Client.RPC.RequestTimeout = time.Hour
		s.connect(1)
		s.server.MustRegister("Echo", func(data []byte) []byte { return data })
		data := make([]byte, 4<<20-32)
		_, _ = rand.NewChaCha8([32]byte{}).Read(data)
		for _, size := range []int{4<<20 - 7, 4 << 20, 5 << 20} {
			err := s.toServer.Call("Echo", make([]byte, size))
			assert.ErrorIs(t, err, peer.ErrTooLarge)
			assert.ErrorContains(t, err, "4194304")
		}
		assert.True(t, bytes.Equal(data, invoke[[]byte](t, s.toServer, "Echo", data)))
	})
}

func TestNamesBeyondTheTableStillWork(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		const count = 2100
		s.connect(1)
		var ran tape[int]
		for i := range slices.Backward(upTo(count)) {
			s.server.MustRegister(fmt.Sprint("F", i), func(n int) {
				assert.Equal(t, i, n)
				ran.add(n)
			})
		}
		for round, reliability := range []peer.Reliability{peer.ReliableOrdered, peer.Reliable} {
			for i := range count {
				require.NoError(t, s.toServer.Reliability(reliability).Call(fmt.Sprint("F", i), i))
			}
			assert.Equal(t, upTo(count), slices.Sorted(slices.Values(ran.await(s, (round+1)*count)[round*count:])))
		}
	})
}

func TestANameQueuedOnEveryChannelStillTravelsWithACallThatOvertakes(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		ran := record[int](s.client, "Run")
		s.server.MustRegister("Nest", func(ctx context.Context) error { return request(ctx, s.toClient, "Run", -1) })
		s.server.Batch(func() {
			for channel := range peer.Channels {
				require.NoError(t, s.toClient.Channel(channel).Call("Run", channel))
			}
			assert.NoError(t, request(t.Context(), s.toServer, "Nest"))
		})
		assert.Equal(t, -1, ran.await(s, peer.Channels)[0])
	})
}

func TestAFunctionMayBeRegisteredAfterItsNameWasBound(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		require.Error(t, request(t.Context(), s.toServer, "Late"))
		for version := range 2 {
			s.server.MustRegister("Late", func() int { return version })
			assert.Equal(t, version, invoke[int](t, s.toServer, "Late"))
			s.server.Unregister("Late")
		}
	})
}
