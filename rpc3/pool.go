package rpc3

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/pool"
)

// PoolConfig holds a pool's settings. Only Resolve is required.
type PoolConfig struct {
	// Resolve returns the replicas' addresses, as [peer.Peer.Dial] takes them.
	// "name@" before one is the name that its certificate must have. [ResolveList]
	// and [ResolveDNS] make one. It must return when its context ends. After an
	// error or an empty list, the pool keeps the addresses that it has.
	Resolve func(context.Context) ([]string, error)
	// ResolveInterval is how often Resolve is asked. The default is 30 s. It is
	// also asked when a replica fails or leaves, at most once a second.
	ResolveInterval time.Duration
	// DialOptions apply to each dial.
	DialOptions []peer.DialOption

	// MaxAttempts limits how often one request is sent, hedges included. The
	// default is 5, and the most is 100. With 1, the pool never tries again.
	MaxAttempts int
	// RetryRatio limits hedges, and retries after errors.Busy, to this share of
	// all requests, plus 10 a second. Up to 100 can be saved up. The default is 0.1.
	RetryRatio float64
}

const maxAttempts = 100

// A Pool keeps connections to the replicas of a service, and sends each call to
// one of them. It dials in the background, and avoids replicas that are silent
// or shutting down. It is safe for concurrent use.
type Pool struct {
	replicas *pool.Pool
	target   Target
}

// NewPool returns a pool that dials from p, whose handler must be r. It does not
// wait for a connection: the first requests do. Close it before p.
func NewPool(r *RPC, p *peer.Peer, cfg PoolConfig) (*Pool, error) {
	switch {
	case r == nil || p == nil:
		return nil, errors.New("rpc3: a pool needs an RPC, and a peer that has it as its handler")
	case cfg.Resolve == nil:
		return nil, errors.New("rpc3: PoolConfig.Resolve is nil; use ResolveList, ResolveDNS or a function of your own")
	case cfg.ResolveInterval != 0 && cfg.ResolveInterval < time.Millisecond:
		return nil, fmt.Errorf("rpc3: PoolConfig.ResolveInterval is %v; want at least 1ms, or 0 for the default", cfg.ResolveInterval)
	case cfg.MaxAttempts < 0 || cfg.MaxAttempts > maxAttempts:
		return nil, fmt.Errorf("rpc3: PoolConfig.MaxAttempts is %d; want 1 to %d, or 0 for the default", cfg.MaxAttempts, maxAttempts)
	case !(cfg.RetryRatio >= 0 && cfg.RetryRatio <= maxAttempts): // NaN too
		return nil, fmt.Errorf("rpc3: PoolConfig.RetryRatio is %v; want up to %d, or 0 for the default", cfg.RetryRatio, maxAttempts)
	case slices.ContainsFunc(cfg.DialOptions, func(opt peer.DialOption) bool { return opt == nil }):
		return nil, errors.New("rpc3: one of PoolConfig.DialOptions is nil")
	}
	dialler := replicaDialler{rpc: r, peer: p, options: slices.Clone(cfg.DialOptions)}
	replicas := pool.New(pool.Config{
		Resolve: cfg.Resolve, Dial: dialler.dial, Warn: r.log.warn,
		ResolveInterval: cmp.Or(cfg.ResolveInterval, 30*time.Second),
		Timeout:         r.cfg.RequestTimeout,
		MaxAttempts:     cmp.Or(cfg.MaxAttempts, 5),
		RetryRatio:      cmp.Or(cfg.RetryRatio, 0.1),
	})
	return &Pool{replicas: replicas, target: Target{rpc: r, audience: pooled, extras: &extras{pool: replicas}}}, nil
}

// Target is one replica, chosen afresh for each call, so calls keep no order. It
// outlives any connection, and so do stubs that are bound to it.
//
// A request waits for a replica until its deadline. If its replica is busy or
// gone, it is tried again, but only after [ErrNotRun] or if it is [Target.Idempotent].
// [Target.Call] does not wait, and fails with ErrNotRun if no replica is ready.
func (p *Pool) Target() Target { return p.target }

// Conns returns the connections to the replicas that are ready for calls.
func (p *Pool) Conns() []*peer.Conn {
	var conns []*peer.Conn
	for _, conn := range p.replicas.Conns() {
		conns = append(conns, sessionOf(conn).conn)
	}
	return conns
}

// Close closes the pool's connections, and not its peer. Open and later requests
// fail with [peer.ErrClosed]. Closing again does no harm.
func (p *Pool) Close() error {
	p.replicas.Close()
	return nil
}

// Idempotent says that a request may be tried again although it may have run. A
// [Pool] then sends it to another replica if the first is busy, silent or lost.
// It changes nothing for a target that is not a pool's.
func (t Target) Idempotent() Target {
	t.idempotent = true
	return t
}

// Hedge has a [Pool] send a request to a further replica each time that it has
// waited so long for an answer. The first answer wins, and the others are
// cancelled. 0 turns hedging off. A call fails if after is negative, or if the
// target is not also [Target.Idempotent]. Only a pool's target sends further requests.
func (t Target) Hedge(after time.Duration) Target {
	t.changeExtras().hedge = after
	return t
}

// A replicaDialler makes a pool's connections.
type replicaDialler struct {
	rpc     *RPC
	peer    *peer.Peer
	options []peer.DialOption
}

func (d replicaDialler) dial(ctx context.Context, addr string) (pool.Conn, error) {
	options := d.options
	if name, rest, named := strings.Cut(addr, "@"); named && name != "" {
		addr, options = rest, append([]peer.DialOption{peer.ServerName(name)}, options...)
	}
	conn, err := d.peer.Dial(ctx, addr, options...)
	if err != nil {
		return nil, err
	}
	s := d.rpc.sessions.of(conn)
	if s == nil {
		err := cmp.Or(context.Cause(conn.Context()), errors.New("the peer's handler is not the pool's RPC"))
		return nil, errors.Join(fmt.Errorf("dial %q: %w", addr, err), conn.Close())
	}
	s.answers.Notify(&message.Answer{Kind: message.KindPooled})
	return replicaConn{s}, nil
}

// A replicaConn is a session as a pool.Conn.
type replicaConn struct{ session *session }

func sessionOf(conn pool.Conn) *session { return conn.(replicaConn).session }

func (c replicaConn) Context() context.Context  { return c.session.conn.Context() }
func (c replicaConn) Draining() <-chan struct{} { return c.session.farewell.draining.Done() }
func (c replicaConn) Interrupt()                { c.session.outbound.Interrupt() }
func (c replicaConn) Close()                    { _ = c.session.conn.Close() } // which cannot fail

func (c replicaConn) Unanswered() (owed, normal time.Duration) {
	return c.session.transport.Unanswered()
}
