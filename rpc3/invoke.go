package rpc3

import (
	"context"
	"fmt"

	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/outbound"
)

// Invoke calls a function on t's one recipient, and waits for its result. Use
// Invoke[struct{}] when there is none, or to ignore it. A failure at the other
// end is an [*errors.Remote].
//
// ctx's deadline, or [Config.RequestTimeout], and its cancellation reach the
// handler. A handler that calls out should pass its own context: the request
// then waits for nothing that the handler may be holding up, and fails with
// errors.Busy where it would have to. A polled handler must use [InvokeAsync].
//
// One argument may be an iter.Seq[T] or an iter.Seq2[T, error], which is sent as
// a stream. It runs on a goroutine of its own once the handler has started, and
// is not waited for if the call ends first. Timeouts are then as for [Stream].
func Invoke[T any](ctx context.Context, t Target, name string, args ...any) (T, error) {
	var result T
	if err := t.invoke(ctx, name, args, &result); err != nil {
		var zero T
		return zero, err
	}
	return result, nil
}

// InvokeAsync is [Invoke] for a game loop: it never blocks. Unless it returns an
// error, done is called exactly once, with the result or the failure: inside
// Poll with [Config.Polled], and otherwise on a goroutine of the library's.
func InvokeAsync[T any](ctx context.Context, t Target, name string, done func(T, error), args ...any) error {
	if done == nil {
		return outbound.NotRun(fmt.Errorf("rpc3: call %q: done is nil; for no reply, use Call", name))
	}
	return t.invokeAsync(ctx, name, args, nil, func(out outbound.Outcome) {
		var result, zero T
		if err := t.rpc.coder.decodeResult(name, out, &result); err != nil {
			done(zero, err)
		} else {
			done(result, nil)
		}
	})
}

// invoke makes a blocking request, and decodes its result into what result points to. For a stream, result is a sink.
func (t *Target) invoke(ctx context.Context, name string, args []any, result any) error {
	var q request
	results, _ := result.(sink)
	if err := t.prepareRequest(ctx, &q, name, args, results, true); err != nil {
		return err
	}
	defer q.release()
	// The caller may be an OnConnect listener, and the other end may need its own
	// calls run before it can answer. On a connection that this end dialled, the
	// caller is more likely the dialler, so there only nested requests pass early.
	if s := q.session; s != nil && !s.conn.Dialled() {
		s.group.Open()
	}
	if chain := t.rpc.outgoing.all(); len(chain) > 0 {
		q := q // a copy, so that the usual path keeps it off the heap
		return q.stream.checkComplete(q.intercept(ctx, chain, q.session.connOrNil(), func(ctx context.Context) error {
			return q.rpc.coder.decodeResult(name, q.exchange(ctx), result)
		}))
	}
	return t.rpc.coder.decodeResult(name, q.exchange(ctx), result)
}

// invokeAsync queues a request. Unless it returns an error, the executor runs done once.
func (t *Target) invokeAsync(ctx context.Context, name string, args []any, results sink, done func(outbound.Outcome)) error {
	var q request
	if err := t.prepareRequest(ctx, &q, name, args, results, false); err != nil {
		return err
	}
	r, log := t.rpc, t.rpc.logOf(q.session)
	finish := func(out outbound.Outcome) {
		r.executor.Go(executor.Func(func() { log.protect("a reply callback", func() { done(out) }) }))
	}
	if chain := r.outgoing.all(); len(chain) > 0 || q.stream != nil { // both need a goroutine that can wait
		q, queued := q, make(chan error, 1) // a copy, so that the usual path keeps it off the heap
		go q.interceptAsync(ctx, chain, queued, finish)
		return <-queued
	}
	defer q.release()
	return q.start(ctx, finish)
}

// interceptAsync runs the interceptors of an asynchronous request, which wait for
// its outcome. queued gets what InvokeAsync returns: nil once the request has
// been sent, or else the interceptors' error. After nil, finish is called.
func (q *request) interceptAsync(ctx context.Context, chain []*Interceptor, queued chan<- error, finish func(outbound.Outcome)) {
	defer q.release()
	out, sent := outbound.Outcome{Err: q.errorf("an interceptor panicked")}, false
	defer func() { // an interceptor may end the goroutine
		if !sent {
			queued <- out.Err
		}
		if sent || out.Err == nil {
			finish(out)
		}
	}()
	markSent := func() {
		if !sent {
			sent = true
			queued <- nil
		}
	}
	q.rpc.logOf(q.session).protect("an interceptor", func() {
		var last outbound.Outcome
		err := q.intercept(ctx, chain, q.session.connOrNil(), func(ctx context.Context) error {
			last = q.startAndWait(ctx, markSent)
			return last.Err
		})
		out = outbound.Outcome{Result: last.Result, Err: q.stream.checkComplete(err)}
	})
}
