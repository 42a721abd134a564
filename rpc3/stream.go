package rpc3

import (
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/outbound"
	"github.com/farcall/farcall/rpc3/internal/stream"
)

// Stream calls a function that returns a stream, on t's one recipient. It yields
// the items once and in order. If the call fails or is cut short, it then yields
// the error, with a zero T. Leaving the loop cancels the handler.
//
// The call is made when the loop starts, and anew by each loop. As with [Invoke],
// one argument may be an iter.Seq[T] or an iter.Seq2[T, error], which is sent as a
// stream from a goroutine of its own.
//
// ctx's deadline covers the whole stream. If it has none, [Config.RequestTimeout] limits
// only the wait for the handler to start. A polled game must use [StreamAsync].
func Stream[T any](ctx context.Context, t Target, name string, args ...any) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var item, zero T
		err := t.stream(ctx, name, args, &item, func() bool { return yield(item, nil) })
		if err != nil {
			yield(zero, err)
		}
	}
}

// stream decodes each item into what item points to, and calls yield. It returns nil once that has returned false.
func (t *Target) stream(ctx context.Context, name string, args []any, item any, yield func() bool) error {
	left := false
	err := t.invoke(ctx, name, args, sink(func(ctx context.Context, items *stream.Reader) error {
		decoder := newResultDecoder(&t.rpc.coder, name)
		for {
			encoded, err := items.Next(ctx)
			if err != nil {
				return err
			}
			if err := decoder.decode(encoded, item); err != nil {
				return err
			}
			left = !yield()
			if left {
				return context.Canceled
			}
		}
	}))
	if left {
		return nil
	}
	return err
}

// StreamAsync is [Stream] for a game loop: it never blocks. Unless it returns an
// error, each is called for the items in order, and then done exactly once, with nil
// if the stream was complete. They run inside Poll with [Config.Polled], and otherwise
// on a goroutine of the library's. To leave early, cancel ctx.
func StreamAsync[T any](ctx context.Context, t Target, name string, each func(T), done func(error), args ...any) error {
	if each == nil || done == nil {
		return outbound.NotRun(fmt.Errorf("rpc3: call %q: each or done is nil", name))
	}
	var item T
	relay := newRelay(ctx, t.rpc, name, &item, func() { each(item) })
	return t.invokeAsync(ctx, name, args, relay.forward, func(out outbound.Outcome) { done(relay.result(out.Err)) })
}

// FromChan makes a stream of what ch delivers. It is complete when ch is closed, and fails when ctx ends.
//
// A polled handler that takes or returns a stream should pass its own context. The wait
// for ch then does not hold up [RPC.Poll], so that the game loop can feed ch. In that
// case, only the handler may range over the iterator, unless it returns it as its result.
func FromChan[T any](ctx context.Context, ch <-chan T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		w := waiterOf(ctx)
		for {
			var item T
			var open bool
			err := ctx.Err()
			if err == nil {
				item, open, err = receive(ctx, w, ch)
			}
			if err != nil {
				yield(item, err)
				return
			}
			if !open || !yield(item, nil) {
				return
			}
		}
	}
}

func receive[T any](ctx context.Context, w waiter, ch <-chan T) (item T, open bool, err error) {
	select {
	case item, open = <-ch:
		return item, open, nil
	default:
	}
	w.coroutine.Wait(func() {
		select {
		case item, open = <-ch:
		case <-ctx.Done():
			err = ctx.Err()
		case <-w.closed:
			err = cmp.Or(ctx.Err(), peer.ErrClosed)
		}
	})
	return item, open, err
}

// A waiter is how the handler that a context belongs to waits. The zero waiter simply blocks.
type waiter struct {
	coroutine *executor.Coroutine
	// closed ends a coroutine's waits with its connection, whatever context they have, as Poll then waits for it.
	closed <-chan struct{}
}

type waiterKey struct{}

// waiterOf returns the zero waiter unless ctx is that of a polled handler that has a stream.
func waiterOf(ctx context.Context) waiter {
	if w, ok := ctx.Value(waiterKey{}).(*waiter); ok && w.coroutine != nil {
		return *w
	}
	return waiter{}
}
