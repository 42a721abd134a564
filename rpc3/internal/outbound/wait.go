package outbound

import (
	"context"
	"time"

	"github.com/farcall/farcall/errors"
)

// errInterrupted stands for an interruption in a request's channel, ahead of its outcome.
var errInterrupted = errors.New("interrupted")

func (o Outcome) isInterruption() bool { return o.Err == errInterrupted } //nolint:errorlint // it is never wrapped

// Wait returns the outcome of a blocking request. If ctx ends first, it cancels the request.
func (r *Requests) Wait(ctx context.Context, q *Request) Outcome {
	for {
		if out, finished := r.WaitUntil(ctx, q, nil); finished {
			return out
		}
	}
}

// WaitUntil is like Wait, but returns false if the timer fires or the request is
// interrupted. Wait must then follow. timer may be nil.
func (r *Requests) WaitUntil(ctx context.Context, q *Request, timer <-chan time.Time) (out Outcome, finished bool) {
	if done := ctx.Done(); done == nil && timer == nil {
		out = <-q.outcome
	} else {
		select {
		case out = <-q.outcome:
		case <-timer:
			return Outcome{}, false
		case <-done:
			r.cancel(q.id, ctx.Err())
			out = <-q.outcome
		}
	}
	if out.isInterruption() {
		return Outcome{}, false
	}
	r.conn.Uncork() // see deliver
	if q.unsent {
		q.unsent, out.Err = false, NotRun(out.Err)
	}
	return out, true
}

// Interrupt ends the WaitUntil of each open request that is Interruptible, once.
// That costs a waiting request less than a channel to select on would.
func (r *Requests) Interrupt() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, q := range r.open.All() {
		if q.Interruptible {
			q.Interruptible = false
			q.outcome <- Outcome{Err: errInterrupted}
		}
	}
}
