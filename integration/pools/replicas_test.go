package pools

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func TestASlowReplicaGetsFewerRequests(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.work = func(ctx context.Context, replica int) error {
			return pause(ctx, map[int]time.Duration{2: 200 * time.Millisecond}[replica])
		}
		counts := shares(t, s.load(2*time.Millisecond, always(s.pool(3, rpc3.PoolConfig{}).Target()), lasting(2*time.Second)))
		assert.InEpsilon(t, counts[0], counts[1], 0.25)
		assert.Less(t, 4*counts[2], counts[0])
	})
}

func TestAStubWaitsForItsFirstReplicaAndOutlivesIt(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		var api struct {
			Work func(context.Context, int) (int, error)
		}
		require.NoError(t, rpc3.Bind(s.pool(0, rpc3.PoolConfig{Resolve: rpc3.ResolveList(s.addr(0))}).Target(), "", &api))
		for call := range 3 {
			started := make(chan bool)
			time.AfterFunc(7*time.Second, func() { s.start(0); close(started) })
			_, err := api.Work(t.Context(), call)
			require.NoError(t, err)
			<-started
			require.NoError(t, s.replicas[0].Shutdown(t.Context()))
		}
	})
}

func TestAPoolMovesBeforeAnyRequestIsRefused(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.work = func(ctx context.Context, _ int) error { return pause(ctx, 30*time.Millisecond) }
		pool := s.pool(3, rpc3.PoolConfig{MaxAttempts: 1}) // so a refusal would show
		outcomes := s.load(2*time.Millisecond, always(pool.Target()), func() {
			for i := range 3 {
				time.Sleep(500 * time.Millisecond)
				start := time.Now()
				require.NoError(t, s.replicas[i].Shutdown(t.Context()))
				assert.Less(t, time.Since(start), 200*time.Millisecond, "the pool leaves before its grace is over")
				s.start(i)
			}
		})
		assert.Len(t, shares(t, outcomes), 3)
		for _, o := range outcomes {
			require.Len(t, s.runsOf(o.call), 1)
		}
	})
}

func TestASilentReplicaIsAvoidedWithinAFewRoundTripsAndUsedOnceItIsBack(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		pool := s.pool(3, rpc3.PoolConfig{})
		const notice = 200 * time.Millisecond
		var cut, healed time.Time
		// Silence counts from the first request that goes there. The pool chooses at random, so they must come thick.
		outcomes := s.load(2*time.Millisecond, always(pool.Target()), func() {
			time.Sleep(200 * time.Millisecond)
			s.network.Partition(clientHost, host(0))
			cut = time.Now()
			time.Sleep(notice)
			assert.Len(t, pool.Conns(), 2)
			time.Sleep(3 * time.Second)
			s.network.Heal(clientHost, host(0))
			healed = time.Now()
			time.Sleep(2 * time.Second)
		})
		afterwards := 0
		for _, o := range outcomes {
			require.NoError(t, o.err)
			require.Len(t, s.runsOf(o.call), 1)
			if o.replica == 0 && o.began.After(cut.Add(notice)) {
				require.True(t, o.began.After(healed))
				afterwards++
			}
		}
		assert.Positive(t, afterwards)
	})
}

func TestACrashFailsOnlyRequestsThatWereSentThereAndAreNotIdempotent(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.work = func(ctx context.Context, _ int) error { return pause(ctx, 50*time.Millisecond) }
		target := s.pool(3, rpc3.PoolConfig{}).Target()
		targets := []rpc3.Target{target, target.Idempotent()}
		var crashed time.Time
		failed := 0
		for _, o := range s.load(2*time.Millisecond, func(call int) rpc3.Target { return targets[call%2] }, func() {
			time.Sleep(500 * time.Millisecond)
			s.crash(0)
			crashed = time.Now()
			time.Sleep(time.Second)
		}) {
			if o.call%2 == 1 {
				require.NoError(t, o.err)
				require.Less(t, o.took, 400*time.Millisecond)
			} else if o.err != nil {
				failed++
				require.ErrorIs(t, o.err, peer.ErrTimeout)
				require.NotErrorIs(t, o.err, rpc3.ErrNotRun)
				require.WithinDuration(t, crashed, o.began, 200*time.Millisecond)
			}
		}
		assert.Positive(t, failed)
	})
}

func TestAPoolFollowsResolve(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.work = func(ctx context.Context, _ int) error { return pause(ctx, 3*time.Second) }
		var listed, asked atomic.Int64
		pool := s.pool(3, rpc3.PoolConfig{ResolveInterval: time.Minute, Resolve: func(context.Context) ([]string, error) {
			asked.Add(1)
			switch i := int(listed.Load()); i {
			case -1:
				return nil, errors.New("the registry is down")
			case -2:
				return nil, nil
			case -3:
				panic("oh")
			default:
				return []string{s.addr(i), s.addr(i)}, nil
			}
		}})
		assert.Len(t, pool.Conns(), 1)

		listed.Store(1)
		time.Sleep(58 * time.Second)
		across := s.call(pool.Target(), 1)
		assert.NoError(t, across.err, "a replica that is dropped finishes its requests")
		assert.Equal(t, []int{0, 1}, []int{across.replica, s.call(pool.Target(), 2).replica})
		assert.Empty(t, s.replicas[0].Conns())
		assert.EqualValues(t, 2, asked.Load())

		listed.Store(2)
		s.crash(1)
		time.Sleep(3 * time.Second)
		assert.Equal(t, 2, s.call(pool.Target(), 3).replica, "a failure asks long before the interval is over")

		for _, fault := range []int64{-1, -2, -3} {
			listed.Store(fault)
			time.Sleep(time.Minute)
			assert.Equal(t, 2, s.call(pool.Target(), 4).replica)
		}
		assert.Less(t, asked.Load(), int64(70))
	})
}

func TestDialsBackOff(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		var dials atomic.Int64
		s.peerCfg.Admit = func(_ context.Context, a peer.Applicant) (any, error) {
			assert.Equal(t, "token", a.Credentials)
			dials.Add(1)
			return nil, peer.ErrFull
		}
		s.pool(1, rpc3.PoolConfig{DialOptions: []peer.DialOption{peer.Credentials("token")}})
		assert.GreaterOrEqual(t, dials.Load(), int64(3))
		time.Sleep(30 * time.Second)
		assert.InDelta(t, 14, dials.Load(), 5)
	})
}

func TestARequestThatFindsNoReplicaSaysWhy(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.start(0)
		foreign, _ := s.listen("10.0.2.1:0", rpc3.New(rpc3.Config{}))
		down := func(context.Context) ([]string, error) { return nil, errors.New("the registry is down") }
		for _, c := range []struct {
			from    *peer.Peer
			resolve func(context.Context) ([]string, error)
			text    string
			waits   bool
		}{
			{s.client, rpc3.ResolveList(s.addr(1)), "no answer", true},
			{s.client, down, "the registry is down", true},
			{s.client, rpc3.ResolveList(), "no address", true},
			{s.client, rpc3.ResolveList(host(0) + ":7777#" + s.addr(0)[len(s.addr(0))-62:] + "00"), "wrong fingerprint", false},
			{s.client, rpc3.ResolveList("nonsense"), "host:port", false},
			{foreign, rpc3.ResolveList(s.addr(0)), "not the pool's RPC", false},
		} {
			pool, err := rpc3.NewPool(s.calls, c.from, rpc3.PoolConfig{Resolve: c.resolve})
			require.NoError(t, err)
			o := s.call(pool.Target().Idempotent(), 1)
			assert.ErrorContains(t, o.err, c.text)
			assert.ErrorIs(t, o.err, rpc3.ErrNotRun)
			assert.Equal(t, c.waits, errors.Is(o.err, context.DeadlineExceeded), c.text)
			assert.Equal(t, c.waits, o.took == 30*time.Second, c.text)
			assert.ErrorIs(t, pool.Target().Call("Work", 1), rpc3.ErrNotRun)
			require.NoError(t, pool.Close())
		}
	})
}

func TestABadPoolConfigIsRefused(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		list := rpc3.ResolveList()
		for field, cfg := range map[string]rpc3.PoolConfig{
			"Resolve is nil":  {},
			"ResolveInterval": {Resolve: list, ResolveInterval: 30},
			"MaxAttempts":     {Resolve: list, MaxAttempts: -1},
			"RetryRatio":      {Resolve: list, RetryRatio: -1},
			"DialOptions":     {Resolve: list, DialOptions: []peer.DialOption{nil}},
		} {
			_, err := rpc3.NewPool(s.calls, s.client, cfg)
			assert.ErrorContains(t, err, field)
		}
		_, err := rpc3.NewPool(s.calls, nil, rpc3.PoolConfig{Resolve: list})
		assert.Error(t, err)
	})
}

func TestClosingAPoolFailsItsRequestsAndLeavesThePeer(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.work = func(ctx context.Context, _ int) error { return pause(ctx, time.Hour) }
		pool := s.pool(2, rpc3.PoolConfig{})
		closed := make(chan error, 1)
		time.AfterFunc(time.Second, func() { closed <- pool.Close() })
		open, later := s.call(pool.Target().Idempotent(), 1), s.call(pool.Target(), 2)
		assert.ErrorIs(t, open.err, peer.ErrClosed)
		assert.NotErrorIs(t, open.err, rpc3.ErrNotRun)
		assert.ErrorIs(t, later.err, peer.ErrClosed)
		assert.ErrorIs(t, later.err, rpc3.ErrNotRun)
		assert.Equal(t, time.Second, open.took+later.took)
		require.NoError(t, <-closed) // a request can fail before Close has reached every connection
		assert.Empty(t, s.calls.Conns())
		_, err := s.client.Dial(t.Context(), s.addr(0))
		assert.NoError(t, err)
	})
}

func TestEveryKindOfCallWorksOnAPool(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		target := s.pool(0, rpc3.PoolConfig{Resolve: rpc3.ResolveList(s.addr(0))}).Target()
		done := make(chan error, 1)
		require.NoError(t, rpc3.InvokeAsync(t.Context(), target, "Work", func(_ int, err error) { done <- err }, 1))
		s.start(0)
		require.NoError(t, target.CallContext(t.Context(), "Work", 2))
		require.NoError(t, target.Call("Work", 3))
		require.NoError(t, <-done)

		s.replicas[0].rpc.MustRegister("Echo", func(c *rpc3.Caller) error { return c.SetReplyHeader("k", c.Header("k")) })
		s.calls.MustRegister("Nested", func(ctx context.Context) (int, error) { return rpc3.Invoke[int](ctx, target, "Work", 4) })
		intercepted := 0
		s.calls.InterceptOutgoing(func(ctx context.Context, _ *rpc3.CallInfo, next func(context.Context) error) error {
			intercepted++
			return next(ctx)
		})
		var reply rpc3.ReplyHeaders
		_, err := rpc3.Invoke[struct{}](reply.Capture(t.Context()), target.Header("k", "v"), "Echo")
		require.NoError(t, err)
		assert.Equal(t, "v", reply.Get("k"))
		require.NoError(t, s.calls.Local().Call("Nested"))
		assert.Equal(t, 3, intercepted)
		for call := 1; call <= 4; call++ {
			assert.Len(t, s.runsOf(call), 1)
		}
	})
}
