package sleep

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestASleepEndsAtItsTimeOrWhenItIsStopped(t *testing.T) {
	for name, c := range map[string]struct {
		sleep, stopAfter, takes time.Duration
		finished                bool
	}{
		"whole":           {sleep: time.Second, stopAfter: time.Hour, takes: time.Second, finished: true},
		"stopped":         {sleep: time.Hour, stopAfter: time.Second, takes: time.Second},
		"zero":            {stopAfter: time.Hour, finished: true},
		"negative":        {sleep: -time.Second, stopAfter: time.Hour, finished: true},
		"already stopped": {},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithTimeout(t.Context(), c.stopAfter)
				defer cancel()
				began := time.Now()
				assert.Equal(t, c.finished, For(c.sleep, ctx.Done()))
				assert.Equal(t, c.takes, time.Since(began))
			})
		})
	}
}

// Under the race detector, on two cores or more, this crashes if a sleep of zero makes a timer.
func TestManySleepsOfZeroAtOnceFinish(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const sleepers, each = 4, 200_000
		var unfinished atomic.Int64
		var group sync.WaitGroup
		for range sleepers {
			group.Go(func() {
				for range each {
					if !For(0, nil) {
						unfinished.Add(1)
					}
				}
			})
		}
		group.Wait()
		assert.Zero(t, unfinished.Load())
	})
}
