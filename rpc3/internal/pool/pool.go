// Package pool spreads requests over the replicas of a service.
//
// A [Pool] asks for addresses, and keeps a connection to each. A replica is one
// such connection: it is offered requests until it leaves, except while it is
// silent. A plan decides when one request is tried again, and where.
package pool

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/sleep"
	"github.com/farcall/farcall/peer"
)

// A Conn is a connection to a replica. It is safe for concurrent use.
type Conn interface {
	// Context ends with the connection.
	Context() context.Context
	// Draining closes when the other end has begun to shut down.
	Draining() <-chan struct{}
	// Unanswered returns how long the other end has owed an acknowledgement, and how long one may normally take.
	Unanswered() (owed, normal time.Duration)
	// Interrupt ends each Exchange on the connection whose alarm has a Silence.
	Interrupt()
	Close()
}

// Config holds a pool's settings. None may be zero.
type Config struct {
	Resolve func(context.Context) ([]string, error)
	Dial    func(ctx context.Context, addr string) (Conn, error)
	Warn    func(msg string, args ...any)

	ResolveInterval time.Duration
	// Timeout limits a request whose context has no deadline.
	Timeout     time.Duration
	MaxAttempts int
	RetryRatio  float64
}

const (
	resolveTimeout = 10 * time.Second
	// minResolveGap keeps failures from flooding whatever Resolve asks.
	minResolveGap = time.Second
	// The waits between failed dials, and between failed resolutions.
	minBackoff, maxBackoff = 100 * time.Millisecond, 5 * time.Second
)

// ErrClosed is the error of a call on a pool that has been closed.
var ErrClosed = fmt.Errorf("%w: the pool is closed", peer.ErrClosed)

// A Pool keeps connections to a changing set of addresses. It is safe for concurrent use.
type Pool struct {
	cfg     Config
	start   time.Time
	ctx     context.Context // ends with Close
	cancel  context.CancelFunc
	running sync.WaitGroup
	stale   chan struct{} // asks for a resolution

	roster roster
	budget budget
}

// New returns a pool that has begun to resolve and dial.
func New(cfg Config) *Pool {
	p := &Pool{cfg: cfg, start: time.Now(), stale: make(chan struct{}, 1)}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	p.roster.init()
	p.budget.ratio = cfg.RetryRatio
	p.running.Go(p.keepResolving)
	return p
}

// Close closes the connections, and waits for the pool's goroutines.
func (p *Pool) Close() {
	p.roster.close()
	p.cancel()
	p.running.Wait()
}

// Conns returns the connections that are offered requests.
func (p *Pool) Conns() []Conn {
	var conns []Conn
	for _, r := range p.roster.view().ready {
		conns = append(conns, r.conn)
	}
	return conns
}

func (p *Pool) keepResolving() {
	dialling := map[string]context.CancelFunc{}
	var failures failureLog
	var wait backoff
	for {
		began, next := time.Now(), p.cfg.ResolveInterval
		addrs, err := p.resolve()
		if p.ctx.Err() != nil {
			return
		}
		if failures.isNew(err) {
			p.cfg.Warn("farcall: a pool cannot resolve its addresses", "error", err.Error())
		}
		if err != nil { // the addresses that it has are a better guess than none
			p.roster.setResolveError(err)
			next = min(next, wait.next())
		} else {
			wait.reset()
			p.follow(addrs, dialling)
		}
		select {
		case <-time.After(next):
		case <-p.stale:
			sleep.For(min(next, minResolveGap)-time.Since(began), p.ctx.Done())
		case <-p.ctx.Done():
		}
		if p.ctx.Err() != nil {
			return
		}
	}
}

func (p *Pool) resolve() (addrs []string, err error) {
	ctx, cancel := context.WithTimeout(p.ctx, resolveTimeout)
	defer cancel()
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("it panicked: %v", v)
		}
	}()
	addrs, err = p.cfg.Resolve(ctx)
	if err == nil && len(addrs) == 0 {
		err = errors.New("it gave no address")
	}
	return addrs, err
}

// follow starts to dial the addresses that are new, and leaves those that have gone.
func (p *Pool) follow(addrs []string, dialling map[string]context.CancelFunc) {
	p.roster.setAddresses(addrs)
	wanted := map[string]bool{}
	for _, addr := range addrs {
		wanted[addr] = true
		if dialling[addr] == nil {
			ctx, stop := context.WithCancel(p.ctx)
			dialling[addr] = stop
			p.running.Go(func() { p.keepConnected(ctx, addr) })
		}
	}
	for addr, stop := range dialling {
		if !wanted[addr] {
			stop()
			delete(dialling, addr)
		}
	}
}

// keepConnected keeps a replica at addr until wanted ends.
func (p *Pool) keepConnected(wanted context.Context, addr string) {
	var failures failureLog
	var wait backoff
	for wanted.Err() == nil {
		conn, err := p.cfg.Dial(wanted, addr)
		if err != nil && wanted.Err() != nil {
			return
		}
		if failures.isNew(err) {
			p.cfg.Warn("farcall: a pool cannot reach a replica", "error", err.Error())
		}
		p.roster.setDialError(addr, err)
		if err == nil {
			r, began := newReplica(p, conn), time.Now()
			p.running.Go(func() { r.watch(wanted) })
			<-r.left
			if time.Since(began) > maxBackoff {
				wait.reset()
			}
		}
		if wanted.Err() == nil {
			poke(p.stale)
		}
		sleep.For(wait.next(), wanted.Done())
	}
}

// A failureLog keeps a failure that repeats from being logged each time.
type failureLog struct{ last string }

func (l *failureLog) isNew(err error) bool {
	before := l.last
	l.last = ""
	if err != nil {
		l.last = err.Error()
	}
	return err != nil && l.last != before
}

func poke(ch chan<- struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}
