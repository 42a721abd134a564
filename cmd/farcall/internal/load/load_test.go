package load

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/internal/sleep"
)

const ms = time.Millisecond

var errBusy, errFatal = errors.New("busy"), errors.New("fatal")

// planOf returns a plan in which call says how long the nth call takes, from 1, and how it ends.
func planOf(plan Plan, call func(n int64) (time.Duration, error)) Plan {
	var calls atomic.Int64
	plan.Call = func(ctx context.Context, _ int) error {
		takes, err := call(calls.Add(1))
		if !sleep.For(takes, ctx.Done()) {
			return ctx.Err()
		}
		return err
	}
	plan.Classify = func(err error) (string, bool) { return err.Error(), errors.Is(err, errFatal) }
	if plan.Progress == nil {
		plan.Progress = func(Counts) {}
	}
	return plan
}

func steady(int64) (time.Duration, error) { return 30 * ms, nil }

func TestARunStopsAtWhicheverBoundComesFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for want, plan := range map[Counts]Plan{
			{Elapsed: 90 * ms, Succeeded: 10}:  {Workers: 4, Calls: 10, Duration: time.Hour},
			{Elapsed: 120 * ms, Succeeded: 16}: {Workers: 4, Calls: 1000, Duration: 100 * ms},
			{Elapsed: 930 * ms, Succeeded: 10}: {Workers: 4, Rate: 10, Duration: time.Second},
		} {
			assert.Equal(t, want, Run(t.Context(), planOf(plan, steady)).Counts)
		}
	})
}

func TestProgressComesEachSecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var heard []Counts
		Run(t.Context(), planOf(Plan{Workers: 1, Duration: 2500 * ms, Progress: func(c Counts) { heard = append(heard, c) }}, steady))
		assert.Equal(t, []Counts{{Elapsed: time.Second, Succeeded: 33}, {Elapsed: 2 * time.Second, Succeeded: 66}}, heard)
	})
}

func TestAStallCountsAgainstTheCallsThatItHeldUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result := Run(t.Context(), planOf(Plan{Workers: 1, Calls: 100, Rate: 100}, func(n int64) (time.Duration, error) {
			if n == 1 {
				return time.Second, nil
			}
			return 0, nil
		}))
		assert.InEpsilon(t, 500*ms, result.Latency.Percentile(50), 0.01)
	})
}

func TestFailuresAreGroupedAndAFatalOneEndsTheRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ends := []error{nil, errBusy, nil, errBusy, errFatal, nil}
		result := Run(t.Context(), planOf(Plan{Workers: 1, Calls: 6}, func(n int64) (time.Duration, error) { return ms, ends[n-1] }))
		assert.Equal(t, Counts{5 * ms, 2, 3}, result.Counts)
		assert.Equal(t, []Failure{{"busy", 2, errBusy}, {"fatal", 1, errFatal}}, result.Failures)
		assert.Equal(t, errFatal, result.Fatal)
	})
}

func TestAbandonedCallsAreNotFailures(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 40*ms)
		defer cancel()
		assert.Equal(t, Counts{40 * ms, 4, 0}, Run(ctx, planOf(Plan{Workers: 4, Calls: 100}, steady)).Counts)
	})
}

func TestPercentilesAreWithinOnePercent(t *testing.T) {
	var h Histogram
	assert.Zero(t, h.Percentile(50))
	for n := range time.Duration(100_000) {
		h.Add((n + 1) * 1000)
	}
	for _, p := range []float64{0.1, 1, 50, 90, 99, 99.9} {
		assert.InEpsilon(t, p*float64(ms), h.Percentile(p), 0.01)
	}
	assert.Equal(t, []time.Duration{time.Microsecond, 50_000_500, 100 * ms}, []time.Duration{h.Percentile(0), h.Mean(), h.Percentile(100)})
}
