package pool

import (
	"context"
	"slices"
	"time"

	"github.com/farcall/farcall/rpc3/internal/outbound"
)

// A race is the rest of an idempotent request once an attempt is overdue. That
// attempt stays open beside further ones, and the first answer that settles the request wins.
type race struct {
	plan
	results chan result
	open    []*replica

	alarm  Alarm  // for the newest attempt
	wanted reason // for another attempt
	paused <-chan time.Time
}

type result struct {
	replica *replica
	outbound.Outcome
}

// A reason is why another attempt is wanted. A later one outranks an earlier one.
type reason uint8

const (
	none     reason = iota
	extra           // a hedge, or a retry after Busy
	failover        // the replica is silent, or gone
)

// race settles the request, whose attempt on first is overdue. rest waits for that attempt.
func (pl *plan) race(ctx context.Context, first *replica, rest func(context.Context) outbound.Outcome) {
	ctx, cancel := pl.withDeadline(ctx)
	defer cancel() // which cancels the attempts that have lost
	rc := &race{plan: *pl, results: make(chan result, pl.pool.cfg.MaxAttempts), wanted: extra}
	done := rc.enter(first)
	go func() { done(rest(ctx)) }()
	rc.run(ctx)
	pl.last, pl.mayHaveRun = rc.last, rc.mayHaveRun || len(rc.open) > 0
}

// enter counts an attempt on a replica that has been acquired, and returns what takes its outcome.
func (rc *race) enter(r *replica) (done func(outbound.Outcome)) {
	rc.tried, rc.open = append(rc.tried, r), append(rc.open, r)
	rc.alarm = Alarm{Silence: r.silenced()}
	results := rc.results
	return func(out outbound.Outcome) {
		r.release()
		results <- result{r, out}
	}
}

func (rc *race) run(ctx context.Context) {
	select {
	case <-rc.alarm.Silence:
		rc.alarm.Silence, rc.wanted = nil, failover
	default:
	}
	for {
		outdated := rc.attemptIfWanted(ctx)
		if len(rc.open) == 0 && rc.wanted == none {
			return
		}
		select {
		case res := <-rc.results:
			if settled := rc.take(res); settled {
				return
			}
		case <-rc.alarm.Silence:
			rc.alarm.Silence, rc.wanted = nil, failover
		case <-rc.alarm.Hedge:
			rc.wanted = max(rc.wanted, extra)
		case <-outdated:
		case <-rc.paused:
			rc.paused = nil
		case <-ctx.Done():
			rc.giveUp(ctx.Err())
			return
		}
	}
}

// attemptIfWanted starts another attempt if it should and can. If it has to wait
// for a replica, it returns a channel that closes when there may be one.
func (rc *race) attemptIfWanted(ctx context.Context) (outdated <-chan struct{}) {
	if rc.wanted == none || ctx.Err() != nil || len(rc.tried) >= rc.pool.cfg.MaxAttempts {
		rc.wanted = none
		return nil
	}
	r, v := rc.pool.roster.acquire(rc.tried)
	if r == nil && rc.paused == nil {
		r, v = rc.pool.roster.acquire(rc.open)
	}
	if r == nil && v.hopeless == nil {
		return v.outdated
	}
	why := rc.wanted
	rc.wanted = none
	switch {
	case r == nil:
	case rc.claimAttempt(why == failover):
		done := rc.enter(r)
		rc.alarm = rc.alarmFor(r)
		rc.request.Start(ctx, r.conn, done)
	default:
		r.release()
	}
	return nil
}

// take reports whether an attempt's outcome settles the request.
func (rc *race) take(res result) (settled bool) {
	i := slices.Index(rc.open, res.replica)
	newest := i == len(rc.open)-1
	rc.open = slices.Delete(rc.open, i, i+1)
	rc.record(res.Outcome)
	if res.Err == nil || !rc.isRetryable(res.Err) {
		return true
	}
	if newest { // an older one has been replaced already
		rc.alarm, rc.paused = Alarm{}, time.After(rc.pause())
		rc.wanted = max(rc.wanted, extra)
		if isGone(res.replica, res.Err) {
			rc.wanted = failover
		}
	}
	return false
}
