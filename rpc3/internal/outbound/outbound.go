// Package outbound keeps the requests that this end has made on one connection,
// until each has an outcome: an answer, a timeout, a cancellation, or the end of
// the connection. Each gets exactly one.
package outbound

import (
	"context"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/answers"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/tickets"
)

const (
	// maxTimeout keeps a deadline from overflowing.
	maxTimeout = time.Duration(math.MaxInt64 / 2)
	// A sweep reads every open request, so the pause before the next grows with their
	// number. Otherwise a remote that never answers would keep a processor sweeping.
	minSweep     = time.Millisecond
	sweepPerOpen = time.Microsecond
)

// An Outcome is how a request ended.
type Outcome struct {
	Result []byte // one MessagePack value, or nothing
	Err    error
	// Headers are those of the reply or the failure.
	Headers message.Headers
}

// A Request is where an outcome is handed over.
type Request struct {
	// Route is the way that it travels. Set it before Add.
	Route message.Route
	// Streaming says that it has a stream. Set it before Add.
	Streaming bool
	// Interruptible says that it is for [Requests.WaitUntil], and that Interrupt is to end that. Set it before Add.
	Interruptible bool

	// One of these is set.
	outcome  chan Outcome
	callback func(Outcome)

	id      uint64
	sending atomic.Bool   // from MarkSending until Sent
	unsent  bool          // see MarkUnsent
	expires time.Duration // since the start of its Requests; 0 if a context has the deadline
	unwatch func() bool   // undoes CancelWith
}

// Blocking returns a request for [Requests.Wait]. It can be used again after that, or after Withdraw.
// Its channel has room for an interruption and an outcome.
func Blocking() *Request { return &Request{outcome: make(chan Outcome, 2)} }

// Async returns a request whose outcome goes to callback, which must not block.
func Async(callback func(Outcome)) *Request { return &Request{callback: callback} }

// MarkSending comes before Add. Close then leaves the request to its sender, who alone
// knows whether it has left. [Requests.Sent] or Withdraw must follow.
func (q *Request) MarkSending() { q.sending.Store(true) }

// MarkUnsent makes Wait say ErrNotRun of a blocking request that could neither be sent nor withdrawn.
func (q *Request) MarkUnsent() { q.unsent = true }

// Requests holds one connection's open requests. It is safe for concurrent use,
// and holds its lock neither while it sends nor while it hands over an outcome.
type Requests struct {
	conn    executor.Corker
	answers *answers.Sender
	start   time.Time
	closed  atomic.Pointer[error] // Close's

	mu   sync.Mutex
	open tickets.Table[Request]
	// The timeout is the same for all, so one timer serves, and is seldom touched.
	sweep *time.Timer
	// started is the other end's word on which requests it has started, or nil.
	started *message.Started
}

// New returns an empty table, which sends its cancellations with sender.
func New(conn executor.Corker, sender *answers.Sender) *Requests {
	return &Requests{conn: conn, answers: sender, start: time.Now()}
}

// Add opens a request that is about to be sent. It returns the ID, and whether no
// other is open. timeout is 0 for none, and otherwise the same for all requests.
func (r *Requests) Add(q *Request, timeout time.Duration) (id uint64, alone bool) {
	q.expires = 0
	if timeout > 0 {
		timeout = min(timeout, maxTimeout)
		q.expires = time.Since(r.start) + timeout
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if timeout > 0 && r.sweep == nil && r.closed.Load() == nil {
		r.sweep = time.AfterFunc(timeout, r.expire)
	}
	q.id = r.open.Add(q)
	return q.id, r.open.Len() == 1
}

// Sent says that the connection has taken the request.
func (r *Requests) Sent(q *Request) {
	q.sending.Store(false)
	if err := r.closed.Load(); err != nil { // Close may have passed over it
		r.Close(*err)
	}
}

// KeepOpen lifts the timeout that Add gave a request.
func (r *Requests) KeepOpen(q *Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q.expires = 0
}

// Withdraw undoes Add, for a request that could not be sent. If it returns
// false, it came too late, and the request gets an outcome.
func (r *Requests) Withdraw(q *Request) bool {
	if r.take(q.id) == nil {
		return false
	}
	select {
	case <-q.outcome: // an interruption, which must not reach the request's next use
	default:
	}
	return true
}

// Complete gives a request its outcome, unless it has had one.
func (r *Requests) Complete(id uint64, out Outcome) {
	if q := r.take(id); q != nil {
		r.deliver(q, out)
	}
}

// CancelWith cancels an asynchronous request when ctx ends.
func (r *Requests) CancelWith(ctx context.Context, q *Request) {
	if ctx.Done() == nil {
		return
	}
	unwatch := context.AfterFunc(ctx, func() { r.cancel(q.id, ctx.Err()) })
	r.mu.Lock()
	open := r.open.Get(q.id) != nil
	if open {
		q.unwatch = unwatch
	}
	r.mu.Unlock()
	if !open {
		unwatch()
	}
}

// SetStarted takes the other end's word that it will start no requests but these.
func (r *Requests) SetStarted(started message.Started) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.started != nil { // each word stays true, and they arrive in any order
		started = started.Intersect(*r.started)
	}
	r.started = &started
}

// FailUnsent fails requests that have never left, and never will.
func (r *Requests) FailUnsent(ids []uint64, err error) {
	for _, id := range ids {
		r.Complete(id, Outcome{Err: NotRun(err)})
	}
}

// Close fails the open requests with err, except those that are being sent.
func (r *Requests) Close(err error) {
	var failed []*Request
	r.mu.Lock()
	r.closed.Store(&err)
	started := r.started
	if r.sweep != nil {
		r.sweep.Stop()
	}
	for id, q := range r.open.All() {
		if !q.sending.Load() {
			failed = append(failed, r.open.Take(id))
		}
	}
	r.mu.Unlock()
	for _, q := range failed {
		if started == nil || started.MayInclude(q.Route, q.id) {
			r.deliver(q, Outcome{Err: err})
		} else {
			r.deliver(q, Outcome{Err: NotRun(err)})
		}
	}
}

// take removes a request. Whoever takes another's must deliver an outcome to it.
func (r *Requests) take(id uint64) *Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.open.Take(id)
}

func (r *Requests) deliver(q *Request, out Outcome) {
	if q.callback == nil {
		// The caller is about to run, and is likely to send its next request.
		r.conn.Cork()
		q.outcome <- out
		return
	}
	if q.unwatch != nil {
		q.unwatch()
	}
	q.callback(out)
}

// cancel ends a request with a context's error, and tells the other end.
func (r *Requests) cancel(id uint64, err error) {
	q := r.take(id)
	if q == nil {
		return
	}
	notice := message.Answer{Kind: message.KindCancel, ID: id, Expired: errors.Is(err, context.DeadlineExceeded)}
	// If even this has no room, the handler's own deadline ends it. A stream may have none.
	if full := errors.Is(r.answers.Send(&notice), peer.ErrQueueFull); full && q.Streaming {
		go r.answers.SendWhenRoom(notice.Append(nil))
	}
	r.deliver(q, Outcome{Err: err})
}

func (r *Requests) expire() {
	for _, id := range r.sweepExpired() {
		r.cancel(id, context.DeadlineExceeded)
	}
}

// sweepExpired returns the requests whose time is up, and sets the timer for the rest.
func (r *Requests) sweepExpired() (expired []uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	now, next := time.Since(r.start), time.Duration(math.MaxInt64)
	for id, q := range r.open.All() {
		if q.expires > now {
			next = min(next, q.expires)
		} else if q.expires != 0 {
			expired = append(expired, id)
		}
	}
	r.sweep = nil
	if next != math.MaxInt64 && r.closed.Load() == nil {
		r.sweep = time.AfterFunc(max(next-now, minSweep, time.Duration(r.open.Len())*sweepPerOpen), r.expire)
	}
	return expired
}
