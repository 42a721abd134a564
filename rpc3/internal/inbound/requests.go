package inbound

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/fifo"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/message"
)

const (
	// assuredRequests may run on a connection however many run on others.
	assuredRequests = 8
	// A handler this close to its own deadline is left to reach it, so that it sees why it ended.
	deadlineSlack = 250 * time.Millisecond

	tooMany       = "too many requests are running"
	waitedItsTurn = "it waited for its turn"
)

// ShuttingDown is the text with which a drain refuses a request.
const ShuttingDown = "shutting down"

// Requests holds the other end's requests, from their turn on a channel until
// their answer has been queued. It is safe for concurrent use.
type Requests struct {
	cfg   Config
	start time.Time

	mu      sync.Mutex
	running int              // requests that have been admitted, and have not finished
	streams int              // those of them that have a stream
	bytes   int              // of their messages
	stalled int              // those of them whose reply waits for room
	waiting fifo.Queue[Call] // for room to run; they keep their credit meanwhile
	closed  bool

	admitted, started message.Started
	sealed            bool // no further request starts

	cancellable map[uint64]*Request // running ones that have a context
	cancelled   recentIDs           // cancellations that matched none of those
	drain       drainShare
}

// NewRequests returns a connection's empty set of requests.
func NewRequests(cfg Config) *Requests {
	return &Requests{cfg: cfg, start: time.Now(), waiting: callPool.Queue()}
}

// Now reads the clock that deadlines are on. It is never 0.
func (r *Requests) Now() time.Duration { return time.Since(r.start) + 1 }

// admitInTurn takes a request from the front of its channel. It returns the
// request ready to run, or nil if it must wait or has been refused.
func (r *Requests) admitInTurn(call *Call) *Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	refusing := r.drain.begun() && !r.drain.inGrace
	if !refusing && (r.waiting.Len() > 0 || !r.hasRoom(call)) {
		r.waiting.Push(*call)
		return nil
	}
	return r.admit(call)
}

// startNested starts a request that a handler made, or refuses it.
func (r *Requests) startNested(call *Call) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.hasRoom(call) {
		r.refuse(call, errors.Busy, tooMany)
		return
	}
	switch q := r.admit(call); {
	case q == nil:
	case r.cfg.Conn.Dialled(): // it may be part of the answer that an OnConnect listener waits for
		r.cfg.Group.GoEarly(q)
	default:
		r.cfg.Group.Go(q)
	}
}

// hasRoom needs r.mu held.
func (r *Requests) hasRoom(call *Call) bool {
	limits := r.cfg.Shared
	// A stream never waits for a place, as others may keep theirs for good. Past their limit, admit refuses it.
	hasPlace := message.IsStreaming(call.Data) || r.running-r.streams < limits.MaxRequests
	return r.running == 0 || hasPlace && r.stalled == 0 && r.bytes+len(call.Data) <= limits.MaxBytes
}

// places returns how many requests of one kind are running here, and the counter
// for all connections. Those with a stream are counted apart. It needs r.mu held.
func (r *Requests) places(streaming bool) (here int, inAll *atomic.Int64) {
	if streaming {
		return r.streams, &r.cfg.Shared.streams
	}
	return r.running - r.streams, &r.cfg.Shared.running
}

// admit counts a request as running, or refuses it and returns nil. It needs r.mu held.
func (r *Requests) admit(call *Call) *Request {
	// The message gives up its credit here, so from now on the loan is what bounds it.
	call.release(r.cfg.Conn)
	shared, loan := r.cfg.Shared, r.cfg.Memory.Loan(true)
	streaming := message.IsStreaming(call.Data)
	here, inAll := r.places(streaming)
	total, fits := inAll.Add(1), loan.Take(len(call.Data))
	assured := here < assuredRequests
	overTotal := total > int64(shared.MaxTotalRequests) && !assured

	var refusal string
	switch {
	case streaming && (overTotal || here >= shared.MaxRequests):
		refusal = "too many streams are open"
	case overTotal:
		refusal = tooMany
	case !fits && (!assured || len(call.Data) > memory.Free):
		refusal = "no memory for the arguments"
	case r.drain.begun() && !r.drain.admit(r.mayBeAwaited(call)):
		refusal = ShuttingDown
	}
	if refusal != "" {
		inAll.Add(-1)
		loan.Repay()
		r.refuse(call, errors.Busy, refusal)
		return nil
	}

	r.running++
	if streaming {
		r.streams++
	}
	r.bytes += len(call.Data)
	r.cfg.Group.Add()
	q, _ := requestPool.Get().(*Request)
	q.requests, q.callee, q.deadline = r, call.Callee, call.Deadline
	q.Nested, q.original = call.Control, !r.drain.begun() || r.drain.inGrace
	q.route = message.RouteOf(call.Control, call.Channel)
	q.size, q.loan = len(call.Data), loan
	q.Call.Parse(call.Data)
	r.admitted.Add(q.route, q.Call.ID)
	return q
}

func (r *Requests) refuse(call *Call, code errors.Code, why string) {
	call.Callee.NotRun(true, code, why)
	r.sendRefusal(call, code, why)
}

func (r *Requests) sendRefusal(call *Call, code errors.Code, why string) {
	r.cfg.Answers.Refuse(requestID(call), errors.Remote{Code: code, Function: call.Callee.Name(), Message: why})
}

func requestID(call *Call) uint64 {
	var parsed message.Call
	parsed.Parse(call.Data)
	return parsed.ID
}

// endIfOver reports whether a request that a rate limit holds has been cancelled, or
// has expired. It answers one that has expired.
func (r *Requests) endIfOver(call *Call) bool {
	switch {
	case r.wasCancelled(requestID(call)):
	case r.Now() >= call.Deadline:
		r.sendRefusal(call, errors.DeadlineExceeded, "")
	default:
		return false
	}
	call.Callee.NotRun(true, r.whyGivenUp(call.Deadline), "it waited for a rate limit")
	return true
}

// whyGivenUp returns why the caller has stopped waiting for a request. It cancels at its deadline too.
func (r *Requests) whyGivenUp(deadline time.Duration) error {
	if deadline-r.Now() <= deadlineSlack {
		return errors.DeadlineExceeded
	}
	return context.Canceled
}

// cancel ends a request's context, or remembers the cancellation if it finds none.
func (r *Requests) cancel(id uint64, expired bool) (found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	q := r.cancellable[id]
	if q == nil {
		r.cancelled.add(id)
		return false
	}
	if !expired || q.deadline-r.Now() > deadlineSlack {
		q.cancel()
	}
	return true
}

func (r *Requests) wasCancelled(id uint64) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.cancelled.has(id)
}

// watch lets a cancellation reach the context that q has just been given.
func (r *Requests) watch(q *Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancellable == nil {
		r.cancellable = map[uint64]*Request{}
	}
	r.cancellable[q.Call.ID] = q
	if r.cancelled.has(q.Call.ID) {
		q.cancel()
	}
}

// addStalled counts replies that wait for room. While there is one, no further request starts.
func (r *Requests) addStalled(change int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.stalled += change
}

// remove undoes admit, and gives the request's room to those that wait.
func (r *Requests) remove(q *Request) {
	q.loan.Repay()
	streaming := q.Call.Has(message.Streaming)
	r.mu.Lock()
	_, inAll := r.places(streaming)
	inAll.Add(-1)
	r.running--
	if streaming {
		r.streams--
	}
	r.bytes -= q.size
	if q.cancel != nil && r.cancellable[q.Call.ID] == q {
		delete(r.cancellable, q.Call.ID)
	}
	for r.waiting.Len() > 0 && r.hasRoom(r.waiting.Front()) {
		if next := r.admit(r.waiting.Front()); next != nil {
			r.cfg.Group.Go(next)
		}
		r.waiting.Pop()
	}
	r.drain.forget(q)
	r.mu.Unlock()
	r.cfg.Group.Done()
}

// close says that the connection has ended, so that no drain waits for its requests.
func (r *Requests) close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	r.drain.forgetAll()
}

// discard drops the requests that wait for room.
func (r *Requests) discard() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.waiting.Len() > 0 {
		r.waiting.Front().Callee.NotRun(true, peer.ErrClosed, "")
		r.waiting.Front().release(r.cfg.Conn)
		r.waiting.Pop()
	}
}

// maxRecentIDs bounds the memory of cancellations that may have overtaken their request.
const maxRecentIDs = 4096

// recentIDs is a set that forgets its older half when it is full.
type recentIDs struct{ newer, older map[uint64]struct{} }

func (s *recentIDs) add(id uint64) {
	if s.newer == nil || len(s.newer) >= maxRecentIDs/2 {
		s.newer, s.older = map[uint64]struct{}{}, s.newer
	}
	s.newer[id] = struct{}{}
}

func (s *recentIDs) has(id uint64) bool {
	if s.newer == nil {
		return false
	}
	_, newer := s.newer[id]
	_, older := s.older[id]
	return newer || older
}
