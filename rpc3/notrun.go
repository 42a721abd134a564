package rpc3

import (
	"context"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/details"
	"github.com/farcall/farcall/rpc3/internal/outbound"
)

// ErrNotRun matches a call's error only if the handler certainly never started,
// and never will. Making the call again is then always safe. The error has a
// cause of its own too, such as [errors.Busy].
var ErrNotRun = details.ErrNotRun

// unsent returns the error of a call that has not left this process.
func (o *outgoing) unsent(format string, args ...any) error {
	return outbound.NotRun(o.errorf(format, args...))
}

// runOutgoing runs send inside interceptors, which may call it any number of times and
// return any error. Its own error matches ErrNotRun only if none of those calls can have run.
func runOutgoing(ctx context.Context, chain []*Interceptor, info *CallInfo, send func(context.Context) error) error {
	mayHaveRun := false
	err := runChain(ctx, chain, info, func(ctx context.Context) error {
		before := mayHaveRun
		mayHaveRun = true // stands if send panics, and an interceptor recovers
		err := send(ctx)
		mayHaveRun = before || !errors.Is(err, ErrNotRun)
		return err
	})
	if mayHaveRun {
		return outbound.MayHaveRun(err)
	}
	return err // unwrapped, as an interceptor's caller may compare it
}
