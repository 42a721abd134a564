package rpc3

import (
	"context"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3/internal/outbound"
	"github.com/farcall/farcall/rpc3/internal/pool"
)

// A pooledStream is a request that has streams, as a pool.Request. Each attempt is a direct request to one replica.
type pooledStream struct{ direct request }

// streamPooled is startAndWait for a request to a pool that has streams.
func (q *request) streamPooled(ctx context.Context, sent func()) outbound.Outcome {
	if err := ctx.Err(); err != nil {
		return outbound.Outcome{Err: q.unsent("%w", err)}
	}
	sent() // an asynchronous caller must not wait for a replica
	p := &pooledStream{direct: *q}
	p.direct.pooling = nil
	out := q.pooling.pool.Do(ctx, p, pool.Policy{Idempotent: q.idempotent, OpenEnded: true})
	if p.direct.session == nil { // the error is the pool's own
		return withName(q.name, out)
	}
	return out
}

// Exchange implements pool.Request.
func (p *pooledStream) Exchange(
	ctx context.Context, conn pool.Conn, alarm pool.Alarm,
) (_ outbound.Outcome, rest func(context.Context) outbound.Outcome) {
	p.direct.session, p.direct.stuck = sessionOf(conn), alarm.Stuck
	return p.direct.startAndWait(ctx, func() {}), nil
}

// Start implements pool.Request. A pool never calls it for an open-ended request.
func (p *pooledStream) Start(_ context.Context, _ pool.Conn, done func(outbound.Outcome)) {
	done(outbound.Outcome{Err: outbound.NotRun(errors.New("a stream cannot go to two replicas at once"))})
}

// Repeatable implements pool.Request.
func (p *pooledStream) Repeatable() bool { return !p.direct.stream.begun() }
