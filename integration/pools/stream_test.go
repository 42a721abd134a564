package pools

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
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// serveStreams adds Ticks, which yields its replica's number each second, and Sum.
func (s *service) serveStreams() {
	for i, r := range s.replicas {
		r.rpc.MustRegister("Ticks", func(ctx context.Context, count int) iter.Seq[int] {
			return func(yield func(int) bool) {
				for range count {
					if !yield(i) || pause(ctx, time.Second) != nil {
						return
					}
				}
			}
		})
		r.rpc.MustRegister("Sum", func(numbers iter.Seq2[int, error]) (sum int, err error) {
			for n, err := range numbers {
				if err != nil {
					return 0, err
				}
				sum += n
			}
			return sum, nil
		})
	}
}

func TestARefusedStreamGoesToAnotherReplicaWithItsItemsUnread(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		target := s.pool(2, rpc3.PoolConfig{}).Target()
		s.serveStreams()
		refusals := s.refuse(0)
		for range 20 {
			sum, err := rpc3.Invoke[int](t.Context(), target, "Sum", slices.Values([]int{1, 2, 3}))
			require.NoError(t, err)
			assert.Equal(t, 6, sum)
		}
		assert.Positive(t, refusals.Load())
	})
}

func TestAStreamOutlastsTheDefaultDeadlineAndItsReplicasShutdownWaitsForIt(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		target := s.pool(2, rpc3.PoolConfig{}).Target()
		s.serveStreams()
		items, shutDown := 0, make(chan error, 1)
		for replica, err := range rpc3.Stream[int](t.Context(), target, "Ticks", 40) {
			require.NoError(t, err)
			items++
			switch items {
			case 1:
				go func() { shutDown <- s.replicas[replica].Shutdown(t.Context()) }()
			case 2:
				assert.Equal(t, 1-replica, s.call(target, 1).replica)
			}
		}
		assert.Equal(t, 40, items)
		assert.NoError(t, <-shutDown)
	})
}

func TestAStreamThatHasBegunIsNotRepeatedEvenIfIdempotent(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		target := s.pool(2, rpc3.PoolConfig{}).Target().Idempotent().Hedge(time.Millisecond)
		s.serveStreams()
		var errs []error
		for replica, err := range rpc3.Stream[int](t.Context(), target, "Ticks", 3) {
			errs = append(errs, err)
			if len(errs) == 1 {
				s.crash(replica)
			}
		}
		require.Len(t, errs, 2)
		assert.ErrorIs(t, errs[1], peer.ErrTimeout)
		assert.NotErrorIs(t, errs[1], rpc3.ErrNotRun)
	})
}

func TestALoopThatPanicsLetsGoOfItsReplica(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		target := s.pool(1, rpc3.PoolConfig{}).Target()
		s.serveStreams()
		assert.Panics(t, func() {
			for _, err := range rpc3.Stream[int](t.Context(), target, "Ticks", 3) {
				require.NoError(t, err)
				panic("oh")
			}
		})
		start := time.Now()
		require.NoError(t, s.replicas[0].Shutdown(t.Context()))
		assert.Less(t, time.Since(start), time.Second/2, "the pool has nothing open, so it leaves at once")
	})
}

func TestAStreamThatEveryReplicaRefusesDidNotRunButOneThatFailsLaterDid(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		target := s.pool(2, rpc3.PoolConfig{}).Target().Idempotent()
		var runs, iterations atomic.Int64
		for _, r := range s.replicas {
			r.rpc.MustRegister("Busy", func(numbers iter.Seq2[int, error]) error {
				runs.Add(1)
				numbers(func(int, error) bool { return true })
				return errors.Busy
			})
		}
		counted := func(func(int) bool) { iterations.Add(1) }
		_, err := rpc3.Invoke[struct{}](t.Context(), target, "Busy", counted)
		assert.ErrorIs(t, err, errors.Busy)
		assert.NotErrorIs(t, err, rpc3.ErrNotRun)

		refusals := s.refuse(0, 1)
		_, err = rpc3.Invoke[struct{}](t.Context(), target, "Busy", counted)
		assert.ErrorIs(t, err, rpc3.ErrNotRun)
		assert.Greater(t, refusals.Load(), int64(1))
		assert.Equal(t, []int64{1, 1}, []int64{runs.Load(), iterations.Load()})
	})
}

func TestAnAsynchronousStreamDoesNotWaitForAReplica(t *testing.T) {
	simulate(t, func(t *testing.T, s *service) {
		target := s.pool(0, rpc3.PoolConfig{Resolve: rpc3.ResolveList(s.addr(0))}).Target()
		ended, start := make(chan error), time.Now()
		require.NoError(t, rpc3.StreamAsync(t.Context(), target, "Ticks", func(int) {}, func(err error) { ended <- err }))
		assert.Zero(t, time.Since(start))
		err := <-ended
		assert.ErrorIs(t, err, rpc3.ErrNotRun)
		assert.ErrorContains(t, err, `call "Ticks"`)
		assert.Equal(t, 30*time.Second, time.Since(start))
	})
}
