package integration_test

import (
	"context"
	"iter"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/rpc3"
)

// blocks yields without end, and counts the bytes.
func blocks(size int, made *atomic.Int64) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for block := make([]byte, size); yield(block); {
			made.Add(int64(size))
		}
	}
}

// hold opens a stream, reads so many items, and then no more until leave is called or the test ends.
func hold[T any](t *testing.T, items int, to rpc3.Target, name string, args ...any) (leave func()) {
	t.Helper()
	next, leave := iter.Pull2(rpc3.Stream[T](t.Context(), to, name, args...))
	t.Cleanup(leave)
	for range items {
		_, err, ok := next()
		require.True(t, ok)
		require.NoError(t, err)
	}
	return leave
}

func TestAStalledStreamHoldsAtMostTwoMiBAndDelaysNothingElse(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.connect(1)
		registerStreams(s.server)
		var made atomic.Int64
		s.server.MustRegister("Blocks", func() iter.Seq[[]byte] { return blocks(1000, &made) })
		s.server.MustRegister("Stall", func(ctx context.Context, in iter.Seq2[[]byte, error]) {
			count := 0
			for _, err := range in {
				if err != nil {
					return
				}
				count++
				if count == 3000 {
					<-ctx.Done()
				}
			}
		})
		// Each reader keeps up at first, so that its window grows as wide as it can.
		for name, open := range map[string]func(){
			"result":   func() { hold[[]byte](t, 3000, s.toServer, "Blocks") },
			"argument": func() { requestMany(t, 1, s.toServer, "Stall", blocks(1000, &made)) },
		} {
			made.Store(0)
			before := liveHeap()
			open()
			time.Sleep(time.Minute)
			held := liveHeap() - before
			t.Logf("a stalled %s: %d KiB of heap at both ends, %d KiB of items", name, held>>10, (made.Load()-3000*1000)>>10)
			assert.Less(t, held, 2<<20, name)
			assert.Greater(t, made.Load(), int64(3000*1000+512<<10), "the window of the %s did not widen", name)
		}

		start := time.Now()
		got, err := streamOf(t, s.toServer, "Count", 3)
		require.NoError(t, err)
		assert.Equal(t, upTo(3), got)
		assert.Less(t, time.Since(start), 3*delay)

		stalled := openStreams(s.client)
		require.Len(t, stalled, 2)
		i := slices.IndexFunc(openStreams(s.server), func(open rpchook.Stream) bool { return open.Name == "Blocks" })
		assert.Zero(t, openStreams(s.server)[i].Sent.Credit)
		assert.EqualValues(t, 3000, stalled[i].Received.Items)
		assert.Equal(t, openStreams(s.server)[i].Sent.Bytes, stalled[i].Received.Bytes)
	})
}

func TestAFastStreamOnASlowLinkLetsLargeRepliesAndOtherStreamsPass(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.cfg.Link = netsim.Link{Delay: delay, Bandwidth: 2_000_000}
		s.connect(1)
		registerStreams(s.server)
		var made atomic.Int64
		s.server.MustRegister("Blocks", func() iter.Seq[[]byte] { return blocks(1000, &made) })
		s.server.MustRegister("Page", func() []byte { return make([]byte, 2000) })
		require.NoError(t, rpc3.StreamAsync(t.Context(), s.toServer, "Blocks", func([]byte) {}, func(error) {}))
		time.Sleep(8 * time.Second)
		assert.Greater(t, made.Load(), int64(8*200_000), "it fills the link")

		// Its window would take the link four seconds.
		start := time.Now()
		invoke[[]byte](t, s.toServer, "Page")
		_, err := streamOf(t, s.toServer, "Count", 3)
		require.NoError(t, err)
		assert.Less(t, time.Since(start), 600*time.Millisecond)
	})
}

func TestAStreamHasNoDefaultDeadlineOnceItHasBegun(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.cfg.Client.RPC.RequestTimeout, s.cfg.Server.RPC.RequestTimeout = time.Second, time.Second
		s.connect(1)
		registerStreams(s.server)
		var limited tape[bool]
		s.server.MustRegister("Late", func(ctx context.Context) numbers {
			_, has := ctx.Deadline()
			limited.add(has)
			late := make(chan int)
			time.AfterFunc(3*time.Second, func() { close(late) })
			return rpc3.FromChan(ctx, late)
		})
		s.hereAndThere(func(to rpc3.Target) {
			_, err := streamOf(t, to, "Late")
			assert.NoError(t, err)
			assert.Equal(t, 5, invoke[int](t, to, "Sum", func(yield func(int) bool) {
				time.Sleep(3 * time.Second)
				yield(5)
			}))

			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Second)
			defer cancel()
			_, err = collect(rpc3.Stream[int](ctx, to, "Late"))
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		})
		assert.Equal(t, []bool{false, true, false, true}, limited.all())
	})
}

func TestTheDefaultTimeoutLimitsTheWaitForAStreamToBegin(t *testing.T) {
	in(t, []setting{polled}, func(t *testing.T, s *scene) {
		s.connectStill(1)
		s.server.MustRegister("Never", func() numbers {
			t.Error("it ran")
			return nil
		})
		for _, to := range []rpc3.Target{s.toServer, s.server.Local()} {
			start := time.Now()
			_, err := streamOf(t, to, "Never")
			assert.ErrorIs(t, err, context.DeadlineExceeded)
			assert.Equal(t, 30*time.Second, time.Since(start))
		}
		s.Run(time.Second)
	})
}

func TestAStreamThatTimesOutAsItBeginsLeavesNoHandler(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.cfg.Client.RPC.RequestTimeout = delay * 3 / 2
		s.connect(1)
		var ends tape[error]
		s.server.MustRegister("Wait", func(ctx context.Context) numbers {
			<-ctx.Done()
			ends.add(ctx.Err())
			return nil
		})
		_, err := streamOf(t, s.toServer, "Wait")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.NotErrorIs(t, err, rpc3.ErrNotRun)
		ends.await(s, 1)
	})
}

func TestOpenStreamsCountAgainstTheLimits(t *testing.T) {
	onCleanLinks(t, func(t *testing.T, s *scene) {
		s.cfg.Server.RPC.MaxRequests = 2
		s.connect(1)
		registerStreams(s.server)
		hold[int](t, 1, s.toServer, "Count", -1)
		leave := hold[int](t, 1, s.toServer, "Count", -1)
		err := request(t.Context(), s.toServer, "Sum", countTo(3, nil))
		assert.Equal(t, "too many streams are open", assertRemote(t, err, errors.Busy, "Sum"))
		assert.ErrorIs(t, err, rpc3.ErrNotRun)
		s.server.MustRegister("Nop", func() {})
		assert.NoError(t, request(t.Context(), s.toServer, "Nop"), "streams take no place of other requests")
		leave()
		time.Sleep(settle)
		assert.NoError(t, request(t.Context(), s.toServer, "Sum", countTo(3, nil)))

		s.server.MustRegister("Rare", func() numbers { return countTo(1000, nil) }, rpc3.Limit(rpc3.RateLimit{PerSecond: 1, Burst: 1}))
		start := time.Now()
		for range 3 {
			_, err := streamOf(t, s.toServer, "Rare")
			require.NoError(t, err)
		}
		assert.InDelta(t, 2, time.Since(start).Seconds(), 0.2, "a stream is one call, however many items it has")
	})
}

func TestTheStreamsOfAllConnectionsAreLimitedApartFromRequests(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		const limit = 10
		s.cfg.Server.RPC.MaxTotalRequests = limit
		s.connect(1)
		s.server.MustRegister("One", func(ctx context.Context) numbers {
			return func(yield func(int, error) bool) {
				yield(1, nil)
				<-ctx.Done()
			}
		})
		s.server.MustRegister("Slow", func() { time.Sleep(delay) })
		for range limit {
			hold[int](t, 1, s.toServer, "One")
		}
		_, err := streamOf(t, s.toServer, "One")
		assert.ErrorIs(t, err, errors.Busy)
		assert.NoError(t, errors.Join(requestMany(t, limit, s.toServer, "Slow").await(s, limit)...))
	})
}

func TestAHandlerCanTellThatItsPeerIsShuttingDown(t *testing.T) {
	withThreads(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.server.MustRegister("Watch", func(c *rpc3.Caller) numbers {
			return func(yield func(int, error) bool) {
				yield(-1, nil)
				<-c.ShuttingDown()
				countTo(40_000, errors.Busy)(yield)
			}
		})
		stopped := make(chan error)
		count, last := 0, error(nil)
		for n, err := range rpc3.Stream[int](t.Context(), s.toServer, "Watch") {
			if n == -1 {
				go func() { stopped <- s.Server.Peer.Shutdown(t.Context()) }()
			}
			count, last = count+1, err
		}
		assert.Equal(t, 40_002, count, "Shutdown waits for the stream")
		assertRemote(t, last, errors.Busy, "Watch")
		assert.NoError(t, <-stopped)
		assert.Nil(t, (*rpc3.Caller)(nil).ShuttingDown())
	})
}

// Calls and replies are encoded in pooled buffers, and a stream or a request keeps one for as long as it lasts.
func TestWhatWaitsDoesNotKeepTheSpaceOfAnEarlierMessage(t *testing.T) {
	for name, begin := range map[string]func(t *testing.T, s *scene){
		"a stream": func(t *testing.T, s *scene) { hold[int](t, 1, s.toServer, "Idle") },
		"a request": func(t *testing.T, s *scene) {
			go func() { _, _ = rpc3.Invoke[int](t.Context(), s.toServer, "Wait") }() // ends with the test
		},
	} {
		t.Run(name, func(t *testing.T) {
			once(t, func(t *testing.T, s *scene) {
				const waiters, size = 10, 1 << 20
				var waiting atomic.Int64
				wait := func(ctx context.Context) {
					waiting.Add(1)
					<-ctx.Done()
				}
				s.connect(1)
				s.server.MustRegister("Echo", func(data []byte) []byte { return data })
				s.server.MustRegister("Wait", wait)
				s.server.MustRegister("Idle", func(ctx context.Context) iter.Seq[int] {
					return func(yield func(int) bool) {
						if yield(1) {
							wait(ctx)
						}
					}
				})
				echo := func() { invoke[[]byte](t, s.toServer, "Echo", make([]byte, size)) }
				echo() // grows the connection's own queues
				before := liveHeap()
				for i := range int64(waiters) {
					echo()
					begin(t, s)
					s.Await(func() bool { return waiting.Load() > i })
				}
				assert.Less(t, liveHeap()-before, 2*size)
			})
		})
	}
}
