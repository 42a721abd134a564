package pools

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3"
)

// refuse has replicas refuse every call as busy, and counts the refusals.
func (s *service) refuse(replicas ...int) *atomic.Int64 {
	refusals := new(atomic.Int64)
	for _, i := range replicas {
		s.replicas[i].rpc.InterceptIncoming(func(context.Context, *rpc3.CallInfo, func(context.Context) error) error {
			refusals.Add(1)
			return errors.Busy
		})
	}
	return refusals
}

func TestARefusedRequestGoesToAnotherReplica(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		target := s.pool(3, rpc3.PoolConfig{MaxAttempts: 3}).Target()
		refusals := s.refuse(0, 1)
		for call := range 30 {
			require.NoError(t, s.call(target, call).err)
			assert.Equal(t, []int{2}, s.runsOf(call))
		}
		assert.Positive(t, refusals.Load())
	})
}

func TestARequestThatHasRunIsTriedAgainOnlyIfIdempotentAndBusy(t *testing.T) {
	for _, c := range []struct {
		err        error
		idempotent bool
		runs       int
	}{{errors.Busy, false, 1}, {errors.Busy, true, 5}, {errors.FirstApplicationCode, true, 1}} {
		simulate(t, func(t *testing.T, s *service) {
			s.work = func(context.Context, int) error { return c.err }
			target := s.pool(2, rpc3.PoolConfig{}).Target()
			if c.idempotent {
				target = target.Idempotent()
			}
			err := s.call(target, 1).err
			assert.ErrorIs(t, err, c.err)
			assert.NotErrorIs(t, err, rpc3.ErrNotRun)
			assert.Len(t, s.runsOf(1), c.runs)
		})
	}
}

func TestALastAttemptThatDidNotRunHidesNoEarlierOneThatDid(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.work = func(_ context.Context, replica int) error { s.refuse(replica); return errors.Busy }
		err := s.call(s.pool(1, rpc3.PoolConfig{}).Target().Idempotent(), 1).err
		assert.Len(t, s.runsOf(1), 1)
		assert.ErrorIs(t, err, errors.Busy)
		assert.NotErrorIs(t, err, rpc3.ErrNotRun)
	})
}

func TestRetriesKeepToTheirBudgetAndTheDeadline(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		target := s.pool(2, rpc3.PoolConfig{}).Target()
		refusals := s.refuse(0, 1)
		ctx, cancel := context.WithTimeout(t.Context(), 5*delay)
		defer cancel()
		start := time.Now()
		_, err := rpc3.Invoke[int](ctx, target, "Work", 0)
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, rpc3.ErrNotRun)
		assert.Equal(t, 5*delay, time.Since(start))

		outcomes := s.load(time.Millisecond, always(target), lasting(time.Second))
		for _, o := range outcomes {
			require.ErrorIs(t, o.err, errors.Busy)
			require.ErrorIs(t, o.err, rpc3.ErrNotRun)
		}
		const saved, earned, free = 100, 100, 10
		assert.InDelta(t, len(outcomes)+saved+earned+free, refusals.Load(), 10)
	})
}

func TestAHedgeOvertakesASlowReplicaAndCancelsIt(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		var cancelled atomic.Int64
		s.work = func(ctx context.Context, replica int) error {
			if replica < 2 && errors.Is(pause(ctx, time.Minute), context.Canceled) {
				cancelled.Add(1)
			}
			return nil
		}
		target := s.pool(3, rpc3.PoolConfig{}).Target()
		const after = 50 * time.Millisecond
		losers := 0
		for call := range 20 {
			o := s.call(target.Idempotent().Hedge(after), call)
			require.NoError(t, o.err)
			hedges := len(s.runsOf(call)) - 1
			assert.Equal(t, 2, o.replica)
			assert.InDelta(t, time.Duration(hedges)*after+2*delay, o.took, float64(delay))
			losers += hedges
		}
		time.Sleep(time.Second)
		assert.Positive(t, losers)
		assert.EqualValues(t, losers, cancelled.Load())
		assert.ErrorContains(t, s.call(target.Hedge(after), 0).err, "Idempotent")
	})
}

func TestHedgesShareTheBudgetAndOneDeadline(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		s.work = func(ctx context.Context, _ int) error { return pause(ctx, time.Hour) }
		target := s.pool(3, rpc3.PoolConfig{}).Target().Idempotent().Hedge(time.Millisecond)
		outcomes, runs := s.load(time.Millisecond, always(target), lasting(500*time.Millisecond)), 0
		for _, o := range outcomes {
			require.ErrorIs(t, o.err, context.DeadlineExceeded)
			require.NotErrorIs(t, o.err, rpc3.ErrNotRun)
			require.InDelta(t, 30*time.Second, o.took, float64(delay))
			runs += len(s.runsOf(o.call))
		}
		assert.InDelta(t, len(outcomes)+100+50+5, runs, 10)
	})
}
