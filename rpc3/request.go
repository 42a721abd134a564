package rpc3

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/wire"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/inbound"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/outbound"
)

// A request is an outgoing call that wants a reply.
type request struct {
	outgoing
	session  *session // nil for a local one
	from     handler  // the handler that makes it, if one does
	blocking bool     // its caller waits for the outcome
	whenFull whenFull
	stream   *callerStreams // nil unless an argument or the result is a stream

	pooling    *extras // nil unless it is a pool's, which sets session for each attempt
	idempotent bool
}

// prepareRequest is like prepare. results is nil unless the result is a stream.
func (t *Target) prepareRequest(ctx context.Context, q *request, name string, args []any, results sink, blocking bool) error {
	var err error
	q.stream, args, err = splitStreams(ctx, args, results)
	if err != nil {
		return outbound.NotRun(callError(name, err))
	}
	if err := t.prepare(&q.outgoing, message.Request, name, args); err != nil {
		return err
	}
	if t.audience == pooled {
		q.pooling, q.idempotent = t.extras, t.idempotent
	} else {
		q.session, err = t.soleRecipient()
	}
	q.from, q.blocking = handlerOf(ctx), blocking
	q.delivery.Reliability = peer.ReliableOrdered
	switch scope := q.from.scope; {
	case scope == executor.InPoll && results != nil && blocking:
		err = errors.New("Stream in a polled handler would stop Poll; use StreamAsync")
	case scope == executor.InPoll && blocking:
		err = errors.New("Invoke in a polled handler would stop Poll; use InvokeAsync")
	case scope == executor.InRequest || scope == executor.InChain:
		q.delivery.Control, q.whenFull = true, failAsBusy
	case blocking:
		q.whenFull = waitForRoom
	}
	if err != nil {
		q.release()
		return q.unsent("%w", err)
	}
	return nil
}

// soleRecipient returns the session that a request goes to, which is nil for a local one.
func (t *Target) soleRecipient() (*session, error) {
	if t.audience == local {
		return nil, nil
	}
	var space [2]*session
	sessions, missing := t.recipients(space[:0])
	var found *session
	count := 0
	for _, s := range sessions {
		if t.audience == listed || s.ctx.Err() == nil {
			found = s
			count++
		}
	}
	switch {
	case missing != nil:
		return nil, missing
	case count == 0 && t.audience == allButListed:
		return nil, fmt.Errorf("%w: a request needs exactly one recipient, and there is none", peer.ErrClosed)
	case count != 1:
		return nil, fmt.Errorf("a request needs exactly one recipient, and there are %d", count)
	}
	return found, nil
}

// exchange sends the request, and waits for its outcome.
func (q *request) exchange(ctx context.Context) outbound.Outcome {
	if q.pooling != nil && q.stream == nil {
		return q.exchangePooled(ctx)
	}
	if q.session == nil || q.stream != nil {
		return q.startAndWait(ctx, func() {})
	}
	pending := q.rpc.blocking.get()
	q.from.request.BeginNested()
	out := outbound.Outcome{Err: q.send(ctx, pending)}
	if out.Err == nil {
		out = q.session.outbound.Wait(ctx, pending)
	}
	q.from.request.EndNested()
	q.rpc.blocking.put(pending)
	captureHeaders(ctx, out.Headers)
	return withName(q.name, out)
}

// start sends the request. Unless it returns an error, done gets the outcome once,
// and must not block. q is not needed for that.
func (q *request) start(ctx context.Context, done func(outbound.Outcome)) error {
	if q.pooling != nil {
		return q.startPooled(ctx, done)
	}
	name, from := q.name, q.from.request
	if q.session == nil {
		if _, err := q.setTimeout(ctx); err != nil {
			return q.unsent("%w", err)
		}
		q.startLocally(ctx, func(out outbound.Outcome) { done(withName(name, out)) })
		return nil
	}
	pending := outbound.Async(func(out outbound.Outcome) {
		from.EndNested()
		captureHeaders(ctx, out.Headers)
		done(withName(name, out))
	})
	from.BeginNested()
	if err := q.send(ctx, pending); err != nil {
		from.EndNested()
		return q.errorf("%w", err)
	}
	q.session.outbound.CancelWith(ctx, pending)
	return nil
}

// startAndWait is exchange for a caller that wants to know when the request has been sent.
func (q *request) startAndWait(ctx context.Context, sent func()) outbound.Outcome {
	switch {
	case q.stream != nil && q.pooling != nil:
		return q.streamPooled(ctx, sent)
	case q.stream != nil:
		return q.stream.exchange(ctx, q, sent)
	}
	outcome := make(chan outbound.Outcome, 1)
	if err := q.start(ctx, func(out outbound.Outcome) { outcome <- out }); err != nil {
		return outbound.Outcome{Err: err}
	}
	sent()
	return <-outcome
}

// setTimeout gives the call the time that ctx has left, or else the default, which it then returns.
func (q *request) setTimeout(ctx context.Context) (byDefault time.Duration, err error) {
	if deadline, ok := ctx.Deadline(); ok {
		q.call.Timeout = time.Until(deadline)
		return 0, ctx.Err()
	}
	q.call.Timeout = q.rpc.cfg.RequestTimeout
	return q.call.Timeout, ctx.Err()
}

// send opens pending, and queues the request. Unless it returns an error, pending gets an outcome.
// Its errors match ErrNotRun.
func (q *request) send(ctx context.Context, pending *outbound.Request) error {
	timeout, err := q.setTimeout(ctx)
	if err != nil {
		return outbound.NotRun(err)
	}
	s := q.session
	if q.stream != nil && s.answers.Version1 {
		return outbound.NotRun(errNoStreams)
	}
	if q.delivery.Control && !s.answers.Version1 {
		defer q.setHeaders(q.call.Headers)
		q.addLineage()
	}
	pending.Route, pending.Streaming = message.RouteOf(q.delivery.Control, q.delivery.Channel), q.stream != nil
	pending.MarkSending()
	id, alone := s.outbound.Add(pending, timeout)
	q.call.ID = id
	if q.stream != nil {
		q.stream.attempt.open(&s.streams, &q.call, func() { s.outbound.KeepOpen(pending) })
	}
	q.delivery.Now = alone && q.blocking // no caller is left that could send another
	err = q.sendTo(s)
	if err != nil && q.whenFull == waitForRoom {
		ctx, cancel := context.WithTimeout(ctx, q.call.Timeout)
		defer cancel()
		err = q.retryWhenRoom(ctx, s, err)
	}
	if err == nil {
		s.outbound.Sent(pending)
		return nil
	}
	if withdrawn := s.outbound.Withdraw(pending); !withdrawn {
		pending.MarkUnsent()
		return nil
	}
	return outbound.NotRun(q.whenFull.explain(err))
}

// addLineage says in a header whom a nested request serves, if that is known and there is room.
func (q *request) addLineage() {
	var space [inbound.MaxLineage]byte
	lineage, known := q.from.request.AppendLineage(space[:0])
	headers := wire.AppendPrefixed(append(q.buf.headers[:0], q.call.Headers...), inbound.LineageHeader)
	q.buf.headers = wire.AppendPrefixed(headers, lineage)
	if known && len(q.buf.headers) <= message.MaxHeaders {
		q.setHeaders(q.buf.headers)
	}
}

func (q *request) setHeaders(headers message.Headers) {
	q.call.Headers = headers
	q.call.Flags &^= message.Headed
	if len(headers) > 0 {
		q.call.Flags |= message.Headed
	}
}

// withName adds the function's name to an error of this end's. A remote one has it already.
func withName(name string, out outbound.Outcome) outbound.Outcome {
	if _, remote := out.Err.(*errors.Remote); out.Err != nil && !remote { //nolint:errorlint // it is never wrapped here
		out.Err = callError(name, out.Err)
	}
	return out
}

// blockingRequests recycles the requests that a goroutine waits for. Each RPC has its
// own, as a channel that was made in a synctest bubble must stay there.
type blockingRequests struct{ spare sync.Pool }

func (b *blockingRequests) get() *outbound.Request {
	if pending, ok := b.spare.Get().(*outbound.Request); ok {
		pending.Interruptible = false
		return pending
	}
	return outbound.Blocking()
}

// put takes back a request whose wait is over.
func (b *blockingRequests) put(pending *outbound.Request) { b.spare.Put(pending) }
