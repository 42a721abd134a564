// Package load repeats a call from many goroutines, and measures how long it takes.
package load

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/internal/sleep"
)

// A Plan says what to call, how hard and for how long. It needs Calls or Duration, or both.
type Plan struct {
	// Call makes one call. Workers count from 0.
	Call func(ctx context.Context, worker int) error
	// Classify gives a failure one of a bounded number of kinds, and says whether going on is pointless.
	Classify func(error) (kind string, fatal bool)
	// Progress hears the counts so far, once a second.
	Progress func(Counts)

	Workers  int
	Calls    int           // the most calls to start; 0 is no limit
	Duration time.Duration // how long to go on starting them; 0 is no limit
	Rate     int           // calls a second, over all workers; 0 is as many as they manage
}

// Counts say how far a run has come.
type Counts struct {
	Elapsed           time.Duration
	Succeeded, Failed int64
}

// A Failure stands for all those of one kind.
type Failure struct {
	Kind  string
	Count int64
	First error
}

// A Result is what a run measured.
type Result struct {
	Counts
	Latency  Histogram // of the calls that succeeded
	Failures []Failure // in the order in which they first came
	Fatal    error     // the failure that ended the run early, if one did
}

// Run carries out the plan, and waits for the calls that it has started. If ctx
// ends, those are abandoned and not counted.
func Run(ctx context.Context, plan Plan) *Result {
	ctx, abandon := context.WithCancel(ctx)
	defer abandon()
	r := &run{Plan: plan, start: time.Now(), abandon: abandon}
	var workers sync.WaitGroup
	for worker := range plan.Workers {
		workers.Go(func() { r.work(ctx, worker) })
	}
	done := make(chan struct{})
	go func() {
		workers.Wait()
		close(done)
	}()

	second := time.NewTicker(time.Second)
	defer second.Stop()
	for {
		select {
		case <-second.C:
			plan.Progress(r.counts())
		case <-done:
			r.result.Counts = r.counts()
			return &r.result
		}
	}
}

type run struct {
	Plan
	start   time.Time
	abandon context.CancelFunc
	claimed atomic.Int64

	mu     sync.Mutex
	result Result
}

func (r *run) work(ctx context.Context, worker int) {
	for {
		began, ok := r.await(ctx, r.claimed.Add(1)-1)
		if !ok {
			return
		}
		err := r.Call(ctx, worker)
		if err != nil && ctx.Err() != nil {
			return
		}
		r.record(time.Since(began), err)
	}
}

// await waits until the nth call is due, and returns the time from which it counts.
func (r *run) await(ctx context.Context, n int64) (began time.Time, ok bool) {
	now := time.Now()
	due := now
	if r.Rate > 0 {
		due = r.start.Add(time.Duration(float64(n) * float64(time.Second) / float64(r.Rate)))
	}
	switch {
	case ctx.Err() != nil, r.Calls > 0 && n >= int64(r.Calls):
		return now, false
	case r.Duration > 0 && max(now.Sub(r.start), due.Sub(r.start)) >= r.Duration:
		return now, false
	case !due.After(now):
		// Every worker was busy when it fell due. Leaving that wait out would hide a stall.
		return due, true
	}
	if !sleep.For(due.Sub(now), ctx.Done()) {
		return now, false
	}
	return time.Now(), true // a late timer is not the server's fault
}

func (r *run) record(took time.Duration, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	result := &r.result
	if err == nil {
		result.Succeeded++
		result.Latency.Add(took)
		return
	}
	result.Failed++
	kind, fatal := r.Classify(err)
	if fatal && result.Fatal == nil {
		result.Fatal = err
		r.abandon()
	}
	for i := range result.Failures {
		if result.Failures[i].Kind == kind {
			result.Failures[i].Count++
			return
		}
	}
	result.Failures = append(result.Failures, Failure{kind, 1, err})
}

func (r *run) counts() Counts {
	r.mu.Lock()
	defer r.mu.Unlock()
	counts := r.result.Counts
	counts.Elapsed = time.Since(r.start)
	return counts
}
