package rpc3

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestManyRequestsThatTimeOutInTurnShareFewSweeps(t *testing.T) {
	onRoad(t, func(t *testing.T, r *road) {
		const open, apart = 10_000, 10 * time.Microsecond
		s := r.client
		time.Sleep(s.rpc.cfg.RequestTimeout) // until the first request's sweep is over
		waiters := make([]*waiter, open)
		for i := range waiters {
			waiters[i] = s.rpc.waiter()
			waiters[i].expires = s.now() + time.Second + time.Duration(i)*apart
			s.pending.add(waiters[i])
		}
		sweeps := map[time.Duration]bool{}
		for _, w := range waiters {
			require.ErrorIs(t, (<-w.done).err, context.DeadlineExceeded)
			require.GreaterOrEqual(t, s.now(), w.expires)
			require.LessOrEqual(t, s.now(), w.expires+open*sweepPerOpen)
			sweeps[s.now()] = true
		}
		assert.Less(t, len(sweeps), 40, "one a millisecond would be 100")
	})
}
