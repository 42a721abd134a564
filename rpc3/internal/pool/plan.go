package pool

import (
	"context"
	"fmt"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/details"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/outbound"
)

// A Request is one call, which can be sent several times. Its methods are called one at a time.
type Request interface {
	// Exchange sends the call, and returns its outcome. If the alarm comes first, it
	// returns rest instead, which waits on and cancels the call when its context ends.
	Exchange(context.Context, Conn, Alarm) (_ outbound.Outcome, rest func(context.Context) outbound.Outcome)
	// Start sends the call, and never blocks. done gets its outcome once.
	Start(ctx context.Context, conn Conn, done func(outbound.Outcome))
	// Repeatable reports whether the call can be sent again at all.
	Repeatable() bool
}

// ErrStuck is the outcome of an attempt that never left, as its replica fell silent while it waited for room.
var ErrStuck = outbound.NotRun(fmt.Errorf("%w, and the replica is silent", peer.ErrQueueFull))

// An Alarm says when an attempt is overdue. The zero Alarm never does.
type Alarm struct {
	// Stuck closes when an attempt that still waits for room is to end with [ErrStuck].
	Stuck <-chan struct{}
	// Silence closes when the replica is silent. Exchange need not watch it, as [Conn.Interrupt] follows.
	Silence <-chan struct{}
	Hedge   <-chan time.Time
}

// A Policy is what a caller allows.
type Policy struct {
	// Idempotent lets the call be sent again although it may have run.
	Idempotent bool
	// Hedge, if not 0, is how long an idempotent call waits before it is sent to a further replica too.
	Hedge time.Duration
	// OpenEnded is for a stream. The pool's timeout limits only its wait for a replica, and its attempts never overlap.
	OpenEnded bool
	// NoWait fails the call if no replica is ready for it.
	NoWait bool
}

// firstPause is the wait before a second attempt on the same replica. It doubles with each attempt.
const firstPause = 20 * time.Millisecond

// A plan is the course of one request.
type plan struct {
	Policy
	pool    *Pool
	request Request
	began   time.Duration // since the pool's start

	tried      []*replica // one for each attempt that has failed, or is overdue
	last       outbound.Outcome
	mayHaveRun bool
}

// Do makes a request, as often as the policy allows. Its error matches
// ErrNotRun exactly if none of the attempts can have run.
func (p *Pool) Do(ctx context.Context, request Request, policy Policy) outbound.Outcome {
	p.budget.countRequest()
	pl := plan{Policy: policy, pool: p, request: request, began: time.Since(p.start)}
	if r, _ := p.roster.acquire(nil); r != nil && pl.attempt(ctx, r) {
		return pl.outcome()
	}
	limited, cancel := pl.withDeadline(ctx)
	defer cancel()
	if !pl.OpenEnded {
		ctx = limited
	}
	for {
		r, err := pl.await(limited)
		if err != nil {
			pl.giveUp(err)
			return pl.outcome()
		}
		if pl.attempt(ctx, r) {
			return pl.outcome()
		}
	}
}

// withDeadline gives ctx the pool's timeout, unless it has a deadline of its own.
func (pl *plan) withDeadline(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, has := ctx.Deadline(); has {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, pl.pool.start.Add(pl.began).Add(pl.pool.cfg.Timeout))
}

// attempt sends the request to a replica that has been acquired, and reports whether that settles it.
func (pl *plan) attempt(ctx context.Context, r *replica) (settled bool) {
	out, rest := pl.exchange(ctx, r)
	if rest != nil {
		pl.race(ctx, r, rest)
		return true
	}
	pl.record(out)
	if out.Err == nil {
		return true
	}
	if errors.Is(out.Err, details.ErrNotRun) && errors.Is(out.Err, ErrStuck) { // it was not sent, so it does not count
		return ctx.Err() != nil
	}
	pl.tried = append(pl.tried, r)
	if ctx.Err() != nil || !pl.isRetryable(out.Err) {
		return true
	}
	return !pl.claimAttempt(isGone(r, out.Err))
}

// exchange releases r unless the attempt is still open, even if the loop over a stream panics.
func (pl *plan) exchange(ctx context.Context, r *replica) (_ outbound.Outcome, rest func(context.Context) outbound.Outcome) {
	defer func() {
		if rest == nil {
			r.release()
		}
	}()
	var alarm Alarm
	if pl.Idempotent && !pl.OpenEnded {
		alarm = pl.alarmFor(r)
	}
	alarm.Stuck = r.silenced()
	return pl.request.Exchange(ctx, r.conn, alarm)
}

// alarmFor says when an attempt on r is overdue.
func (pl *plan) alarmFor(r *replica) Alarm {
	alarm := Alarm{Silence: r.silenced()}
	if pl.Hedge > 0 {
		alarm.Hedge = time.After(pl.Hedge)
	}
	return alarm
}

func (pl *plan) record(out outbound.Outcome) {
	pl.last = out
	if out.Err != nil && !errors.Is(out.Err, details.ErrNotRun) {
		pl.mayHaveRun = true
	}
}

// isRetryable reports whether it is safe to try again after err, and whether another replica may do better.
func (pl *plan) isRetryable(err error) bool {
	if !pl.Idempotent && !errors.Is(err, details.ErrNotRun) || !pl.request.Repeatable() {
		return false
	}
	return errors.Is(err, errors.Busy) || errors.Is(err, peer.ErrClosed) || errors.Is(err, peer.ErrQueueFull)
}

// isGone reports whether an attempt failed because its replica is going or gone, rather than overloaded.
func isGone(r *replica, err error) bool { return errors.Is(err, peer.ErrClosed) || r.leaving.Load() }

// claimAttempt takes one more attempt from the budgets, if they allow it. A failover from
// a replica that is gone adds no load to the service, so the shared budget does not limit it.
func (pl *plan) claimAttempt(failover bool) bool {
	return len(pl.tried) < pl.pool.cfg.MaxAttempts && (failover || pl.pool.budget.spend())
}

// await acquires a replica that has not been tried, or after a pause any.
func (pl *plan) await(ctx context.Context) (*replica, error) {
	roster, avoid := &pl.pool.roster, pl.tried
	var paused <-chan time.Time
	if len(avoid) > 0 {
		paused = time.After(pl.pause())
	}
	for {
		r, v := roster.acquire(avoid)
		switch {
		case r != nil:
			return r, nil
		case pl.NoWait && len(v.ready) > 0:
			return nil, errors.New("no other replica is ready")
		case v.hopeless != nil || pl.NoWait:
			return nil, roster.unavailable()
		}
		select {
		case <-v.outdated:
		case <-paused:
			avoid = nil
		case <-ctx.Done():
			if len(v.ready) > 0 {
				return nil, ctx.Err()
			}
			return nil, fmt.Errorf("%w: %w", ctx.Err(), roster.unavailable())
		}
	}
}

func (pl *plan) pause() time.Duration { return jitter(firstPause << min(len(pl.tried)-1, 6)) }

// giveUp ends the request with err, and keeps what the last attempt said.
func (pl *plan) giveUp(err error) {
	if pl.last.Err != nil {
		err = fmt.Errorf("%w, and then: %w", pl.last.Err, err)
	}
	pl.last.Err = err
}

func (pl *plan) outcome() outbound.Outcome {
	out := pl.last
	if pl.mayHaveRun {
		out.Err = outbound.MayHaveRun(out.Err)
	} else {
		out.Err = outbound.NotRun(out.Err)
	}
	return out
}
