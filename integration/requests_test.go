package integration_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func TestEachRequestGetsItsOwnResult(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.server.MustRegister("Negate", func(n int) int { return -n })
		var answered tape[int]
		for i := range 300 {
			done := func(result int, err error) {
				assert.NoError(t, err)
				assert.Equal(t, -i, result)
				answered.add(i)
			}
			to := s.toServer.Channel(i % 3).Reliability(peer.Unreliable) // which a request ignores
			if i%2 == 0 {
				require.NoError(t, rpc3.InvokeAsync(t.Context(), to, "Negate", done, i))
			} else {
				go func() { done(rpc3.Invoke[int](t.Context(), to, "Negate", i)) }()
			}
		}
		assert.ElementsMatch(t, upTo(300), answered.await(s, 300))
	})
}

func TestARequestWaitsForEarlierOrderedCallsAndThenRunsBesideOthers(t *testing.T) {
	withThreads(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var events tape[string]
		wait, open := s.gate()
		s.server.MustRegister("Slow", func() { time.Sleep(settle); events.add("call") })
		s.server.MustRegister("Wait", func() { events.add("request"); wait() })
		require.NoError(t, s.toServer.Call("Slow"))
		outcomes := requestMany(t, 2, s.toServer, "Wait")
		require.NoError(t, s.toServer.Call("Slow"))
		assert.Equal(t, []string{"call", "request", "request", "call"}, events.await(s, 4))
		open()
		assert.Equal(t, []error{nil, nil}, outcomes.await(s, 2))
	})
}

func TestWhatEndsARequestReachesItsHandler(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.cfg.Client.RPC.RequestTimeout = time.Minute
		s.connect(1)
		var started tape[time.Duration]
		var ended tape[error]
		s.server.MustRegister("Wait", func(ctx context.Context) error {
			deadline, _ := ctx.Deadline()
			started.add(time.Until(deadline))
			<-ctx.Done()
			ended.add(ctx.Err())
			return ctx.Err()
		})
		// onceStarted makes request number n, and interrupts it when its handler runs.
		onceStarted := func(ctx context.Context, n int, interrupt func()) (time.Duration, error) {
			var outcome tape[error]
			go func() { outcome.add(request(ctx, s.toServer, "Wait")) }()
			started.await(s, n)
			start := time.Now()
			interrupt()
			err := outcome.await(s, 1)[0]
			return time.Since(start), err
		}

		ctx, cancel := context.WithTimeout(t.Context(), settle)
		defer cancel()
		assert.ErrorIs(t, request(ctx, s.toServer, "Wait"), context.DeadlineExceeded)
		assert.InDelta(t, settle, started.all()[0], float64(2*frame))
		require.Error(t, ended.await(s, 1)[0])
		if !s.lossy { // there the caller's word may come first
			assert.ErrorIs(t, ended.all()[0], context.DeadlineExceeded)
		}

		assert.ErrorIs(t, request(t.Context(), s.toServer, "Wait"), context.DeadlineExceeded)
		assert.InDelta(t, time.Minute, started.all()[1], float64(2*frame))
		ended.await(s, 2) // or this handler could outlast the next

		ctx, cancel = context.WithCancel(t.Context())
		took, err := onceStarted(ctx, 3, cancel)
		assert.ErrorIs(t, err, context.Canceled)
		assert.LessOrEqual(t, took, frame)
		assert.ErrorIs(t, ended.await(s, 3)[2], context.Canceled)

		took, err = onceStarted(t.Context(), 4, func() { assert.NoError(t, s.Clients[0].Conn.Close()) })
		assert.ErrorIs(t, err, peer.ErrClosed)
		assert.LessOrEqual(t, took, frame)
		assert.ErrorIs(t, ended.await(s, 4)[3], context.Canceled)
	})
}

func TestARequestThatEndsWhileItWaitsNeverRuns(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		s.server.MustRegister("Slow", func() { time.Sleep(2 * settle) })
		ran := record[int](s.server, "Run")
		require.NoError(t, s.toServer.Call("Slow"))

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		assert.ErrorIs(t, request(ctx, s.toServer, "Run", 1), context.DeadlineExceeded)
		ctx, cancel = context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		assert.ErrorIs(t, request(ctx, s.toServer, "Run", 2), context.Canceled)
		assert.ErrorIs(t, request(ctx, s.toServer, "Run", 3), context.Canceled)

		require.NoError(t, request(t.Context(), s.toServer, "Run", 4))
		assert.Equal(t, []int{4}, ran.all())
	})
}

func TestNestedAndCrossingRequestsDoNotDeadlock(t *testing.T) {
	withThreads(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var depths tape[int]
		for _, r := range []*rpc3.RPC{s.server, s.client} {
			down := func(ctx context.Context, n int) (int, error) {
				if n == 0 {
					return 0, nil
				}
				depth, err := rpc3.Invoke[int](ctx, r.All(), "Down", n-1)
				return depth + 1, err
			}
			start := func(ctx context.Context) {
				depth, err := down(ctx, 5)
				assert.NoError(t, err)
				depths.add(depth)
			}
			r.MustRegister("Down", down)
			r.MustRegister("Start", start)
			r.MustRegister("StartLocally", func() error { return r.Local().Call("Start") })
		}
		// Each end's channel is held by a handler that waits for the other end.
		for _, name := range []string{"StartLocally", "Start"} {
			require.NoError(t, errors.Join(s.toServer.Call(name), s.toClient.Call(name)))
		}
		assert.Equal(t, []int{5, 5, 5, 5}, depths.await(s, 4))
	})
}

func TestANestedRequestIsBusyWhereItWouldWait(t *testing.T) {
	withThreads(t, func(t *testing.T, s *scene) {
		s.cfg.Server.RPC.MaxRequests = 3
		s.connect(1)
		for _, r := range []*rpc3.RPC{s.server, s.client} {
			r.MustRegister("Forever", func(ctx context.Context) error { return request(ctx, r.All(), "Forever") })
		}
		assertRemote(t, request(t.Context(), s.toServer, "Forever"), errors.Busy, "Forever")
	})
}

func TestAPolledHandlerCallsOutAsynchronously(t *testing.T) {
	in(t, []setting{polled, polledLossy}, func(t *testing.T, s *scene) {
		s.connect(1)
		var results tape[int]
		s.client.MustRegister("Seven", func() int { return 7 })
		s.server.MustRegister("Ask", func(ctx context.Context) error {
			assert.ErrorContains(t, request(ctx, s.toClient, "Seven"), "use InvokeAsync")
			return rpc3.InvokeAsync(ctx, s.toClient, "Seven", func(n int, _ error) { results.add(n) })
		})
		require.NoError(t, s.toServer.Call("Ask"))
		assert.Equal(t, []int{7}, results.await(s, 1))
	})
}

func TestHandlersThatStreamToEachOtherDoNotDeadlock(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		const requests = 40
		block := make([]byte, 100<<10)
		s.cfg.Server.RPC.MaxRequests, s.cfg.Server.Peer.SendQueue = 1, 1<<20
		s.cfg.Client = s.cfg.Server
		s.connect(1)
		ends := []*rpc3.RPC{s.server, s.client}
		for _, r := range ends {
			r.MustRegister("Block", func([]byte) {})
			r.MustRegister("Stream", func(ctx context.Context, _ []byte) error {
				time.Sleep(100 * time.Millisecond)
				return r.All().CallContext(ctx, "Block", block)
			})
		}
		var outcomes tape[error]
		var callers sync.WaitGroup
		for i := range 2 * requests {
			callers.Go(func() { outcomes.add(request(t.Context(), ends[i%2].All(), "Stream", block)) })
		}
		callers.Wait()
		assert.Positive(t, countOf(outcomes.all(), errors.Busy))
		assert.Equal(t, 2*requests, countOf(outcomes.all(), nil)+countOf(outcomes.all(), errors.Busy))
	})
}

func TestRepliesAndNestedRequestsPassAChannelWithNoCredit(t *testing.T) {
	once(t, func(t *testing.T, s *scene) {
		s.cfg.Server.Peer.SendQueue = 256 << 10
		s.connect(1)
		wait, _ := s.gate()
		s.client.MustRegister("Stuck", func([]byte) { wait() })
		s.client.MustRegister("Seven", func() int { return 7 })
		s.server.MustRegister("Relay", func(ctx context.Context) (int, error) { return rpc3.Invoke[int](ctx, s.toClient, "Seven") })
		var outcome tape[error]
		s.server.MustRegister("Send", func(ctx context.Context) { outcome.add(s.toClient.CallContext(ctx, "Stuck", chunk)) })
		s.fill(s.toClient, "Stuck")

		assert.Equal(t, 7, invoke[int](t, s.toServer, "Relay"))
		require.NoError(t, s.toServer.Call("Send"))
		assert.ErrorIs(t, outcome.await(s, 1)[0], errors.Busy)
	})
}
