package rpc3

import (
	"context"
	"sync"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3/internal/inbound"
	"github.com/farcall/farcall/rpc3/internal/outbound"
	"github.com/farcall/farcall/rpc3/internal/pool"
)

// A pooledRequest is a request as a pool.Request. It is a copy, so that a direct request stays off the heap.
type pooledRequest struct{ request }

var pooledRequests = sync.Pool{New: func() any { return new(pooledRequest) }}

// exchangePooled is exchange for a pool's target.
func (q *request) exchangePooled(ctx context.Context) outbound.Outcome {
	p, _ := pooledRequests.Get().(*pooledRequest)
	p.request = *q
	q.from.request.BeginNested()
	out := q.pooling.pool.Do(ctx, p, pool.Policy{Idempotent: q.idempotent, Hedge: q.pooling.hedge})
	q.from.request.EndNested()
	p.request = request{}
	pooledRequests.Put(p)
	captureHeaders(ctx, out.Headers)
	return withName(q.name, out)
}

// startPooled is start for a pool's target. It takes a goroutine, which may have to wait for a replica.
func (q *request) startPooled(ctx context.Context, done func(outbound.Outcome)) error {
	if err := ctx.Err(); err != nil {
		return q.unsent("%w", err)
	}
	own := *q
	own.buf = newBuffer()
	own.buf.bytes = append(own.buf.bytes, q.buf.bytes...)
	go func() {
		defer own.release()
		done(own.exchangePooled(ctx))
	}()
	return nil
}

// Exchange implements pool.Request.
func (p *pooledRequest) Exchange(
	ctx context.Context, conn pool.Conn, alarm pool.Alarm,
) (_ outbound.Outcome, rest func(context.Context) outbound.Outcome) {
	s, pending := sessionOf(conn), p.rpc.blocking.get()
	p.session, p.stuck = s, alarm.Stuck
	pending.Interruptible = alarm.Silence != nil
	out, finished := outbound.Outcome{Err: p.send(ctx, pending)}, true
	if out.Err == nil {
		out, finished = s.outbound.WaitUntil(ctx, pending, alarm.Hedge)
	}
	if !finished {
		return out, func(ctx context.Context) outbound.Outcome { return s.outbound.Wait(ctx, pending) }
	}
	p.rpc.blocking.put(pending)
	noticeShutdown(s, out.Err)
	return out, nil
}

// Start implements pool.Request.
func (p *pooledRequest) Start(ctx context.Context, conn pool.Conn, done func(outbound.Outcome)) {
	p.session, p.whenFull = sessionOf(conn), failAsFull
	pending := outbound.Async(done)
	if err := p.send(ctx, pending); err != nil {
		done(outbound.Outcome{Err: err})
		return
	}
	p.session.outbound.CancelWith(ctx, pending)
}

// Repeatable implements pool.Request.
func (p *pooledRequest) Repeatable() bool { return true }

// noticeShutdown takes a refusal for the GoingAway that a replica of wire version 1 cannot send.
func noticeShutdown(s *session, err error) {
	if err == nil || !s.answers.Version1 {
		return
	}
	if remote, ok := errors.AsType[*errors.Remote](err); ok && remote.Code == errors.Busy && remote.Message == inbound.ShuttingDown {
		s.farewell.markDraining()
	}
}

// A pooledCall is a one-way call as a pool.Request. Its outcome is that it has been queued.
type pooledCall struct {
	target Target
	call   outgoing
	full   whenFull
}

// queuePooled queues a one-way call for one of a pool's replicas.
func (t *Target) queuePooled(ctx context.Context, o *outgoing, full whenFull) error {
	return t.extras.pool.Do(ctx, &pooledCall{*t, *o, full}, pool.Policy{NoWait: full != waitForRoom}).Err
}

// Exchange implements pool.Request.
func (c *pooledCall) Exchange(
	ctx context.Context, conn pool.Conn, alarm pool.Alarm,
) (_ outbound.Outcome, rest func(context.Context) outbound.Outcome) {
	c.call.stuck = alarm.Stuck
	return outbound.Outcome{Err: outbound.NotRun(c.target.queue(ctx, &c.call, sessionOf(conn), c.full))}, nil
}

// Start implements pool.Request.
func (c *pooledCall) Start(ctx context.Context, conn pool.Conn, done func(outbound.Outcome)) {
	done(outbound.Outcome{Err: outbound.NotRun(c.target.queue(ctx, &c.call, sessionOf(conn), failAsFull))})
}

// Repeatable implements pool.Request.
func (c *pooledCall) Repeatable() bool { return true }
