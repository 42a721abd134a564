package rpc3

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/outbound"
	"github.com/farcall/farcall/rpc3/internal/stream"
)

// localExecution returns the call as this process would receive it.
func (o *outgoing) localExecution() *execution {
	x := &execution{binding: &binding{rpc: o.rpc, name: o.name}, call: o.call}
	x.call.Args = bytes.Clone(o.args())
	return x
}

// runLocally runs a one-way call, or a signal's slots, in this process.
func (o *outgoing) runLocally(ctx context.Context) error {
	r, x := o.rpc, o.localExecution()
	run := func(ctx context.Context) *errors.Remote {
		// A machine that sends a signal need not listen to it.
		if e := x.resolve(); x.call.Has(message.Signal) && (e == nil || len(e.slots.all()) == 0) {
			return nil
		}
		// The handler holds up its caller, which may be another handler even if ctx does not say so.
		return x.runNow(withScope(ctx, r.executor.Scope(true)))
	}
	deferred := r.executor.Defer(executor.Func(func() {
		if failure := run(context.WithoutCancel(ctx)); failure != nil {
			r.listeners.report(&r.log, failure)
		}
	}))
	if deferred {
		return nil
	}
	if failure := run(ctx); failure != nil {
		return x.localError(failure)
	}
	return nil
}

// localError returns a failure as a caller in this process gets it.
func (x *execution) localError(failure *errors.Remote) error {
	if x.refused {
		return outbound.NotRun(failure)
	}
	return failure
}

// startLocally starts a request to this process. done, which must not block, gets the outcome once.
func (q *request) startLocally(ctx context.Context, done func(outbound.Outcome)) {
	r, x := q.rpc, q.localExecution()
	scope := r.executor.Scope(q.from.scope != executor.Outside)
	ctx, cancel, keepOpen := withLocalTimeout(ctx, &q.call)
	var mux *stream.Mux
	if q.stream != nil {
		mux = stream.NewLoopback(r.cfg.Limits.MaxSize)
		q.stream.attempt.open(mux, &x.call, keepOpen)
	}
	var finished atomic.Bool
	finish := func(out outbound.Outcome) {
		if already := finished.Swap(true); !already {
			cancel()
			done(out)
		}
	}
	unwatch := context.AfterFunc(ctx, func() { finish(outbound.Outcome{Err: localEnd(ctx)}) })
	run := func(c *executor.Coroutine) {
		out := outbound.Outcome{Err: x.panicked()} // stands if the handler ends the goroutine
		defer func() {
			unwatch()
			finish(out)
		}()
		if mux != nil {
			x.streams = x.openStreams(mux, &x.call, c)
			defer x.streams.call.EndLocally()
		}
		x.reply = new(buffer)
		if failure := x.runNow(withScope(ctx, scope)); failure != nil {
			out = outbound.Outcome{Err: x.localError(failure)}
		} else {
			out = outbound.Outcome{Result: x.reply.bytes}
		}
	}
	r.executor.Go(executor.Func(func() {
		switch {
		case ctx.Err() != nil:
		case mux != nil:
			r.executor.RunCoroutine(run)
		default:
			run(nil)
		}
	}))
}

// errNeverBegan is the cause of the end of a local open-ended stream whose handler did not start in time.
var errNeverBegan = errors.New("the handler did not start in time")

// withLocalTimeout applies a request's timeout. If the request is open-ended, keepOpen lifts that again.
func withLocalTimeout(parent context.Context, call *message.Call) (ctx context.Context, cancel, keepOpen func()) {
	if call.Streams&message.OpenEnded == 0 {
		ctx, cancel = context.WithTimeout(parent, call.Timeout)
		return ctx, cancel, func() {}
	}
	ctx, end := context.WithCancelCause(parent)
	timer := time.AfterFunc(call.Timeout, func() { end(errNeverBegan) })
	keepOpen = func() { timer.Stop() }
	cancel = func() {
		keepOpen()
		end(nil)
	}
	return ctx, cancel, keepOpen
}

// localEnd returns the error of a local request whose context has ended.
func localEnd(ctx context.Context) error {
	if errors.Is(context.Cause(ctx), errNeverBegan) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}
