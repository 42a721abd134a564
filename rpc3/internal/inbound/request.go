package inbound

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// A Request is a request that has been admitted. It belongs to the goroutine that
// serves it, until Reply or Fail, after which it is reused.
type Request struct {
	Call message.Call
	// Nested says that a handler made it.
	Nested bool
	// Envelope, if set, returns the bytes that its answer must follow in the same message.
	Envelope func() []byte

	requests *Requests
	callee   Callee
	deadline time.Duration
	size     int // of its message
	route    message.Route
	loan     memory.Loan
	cancel   context.CancelFunc // nil unless it has a context

	original  bool // it was admitted before any drain began, or in a pool's grace
	forgotten bool // no drain waits for it; guarded by the lock of requests
}

var errTooManyResults = errors.New("too many results are waiting to be sent")

var requestPool = sync.Pool{New: func() any { return new(Request) }}

// Run implements executor.Task.
func (q *Request) Run() {
	switch r := q.requests; {
	case Abandoned(r.cfg.Conn.Context()):
		q.callee.NotRun(true, peer.ErrClosed, "")
		q.finish()
	case !r.begin(q):
		if r.wasCancelled(q.Call.ID) {
			q.callee.NotRun(true, r.whyGivenUp(q.deadline), waitedItsTurn)
		} else {
			q.callee.NotRun(true, errors.Busy, ShuttingDown)
		}
		q.finish()
	case r.Now() >= q.deadline:
		q.callee.NotRun(true, errors.DeadlineExceeded, waitedItsTurn)
		q.Answer(&message.Answer{Kind: message.KindFailure, Failure: errors.Remote{Code: errors.DeadlineExceeded}, NotRun: true})
	default:
		q.callee.Serve(q)
	}
}

// Context derives the handler's context from parent. It ends at the caller's
// deadline, when the caller cancels, and with the request. Call it at most once.
func (q *Request) Context(parent context.Context) (ctx context.Context) {
	if q.Call.Streams&message.OpenEnded != 0 { // its deadline was only for starting
		q.deadline = math.MaxInt64
		ctx, q.cancel = context.WithCancel(parent)
	} else {
		ctx, q.cancel = context.WithDeadline(parent, q.requests.start.Add(q.deadline))
	}
	q.requests.watch(q)
	return ctx
}

// AppendReplyHead appends what precedes the result in the request's reply.
func (q *Request) AppendReplyHead(b []byte) []byte {
	head := message.Answer{Kind: message.KindReply, ID: q.Call.ID}
	return head.Append(b)
}

// Answer is like Reply, for a reply or a failure that has not been encoded. It fills in the ID and the function.
func (q *Request) Answer(a *message.Answer) {
	a.ID, a.Failure.Function = q.Call.ID, q.callee.Name()
	q.Reply(q.requests.cfg.Answers.Append(nil, a))
}

// Fail answers with the failure of a handler that has started.
func (q *Request) Fail(code errors.Code, text string) { q.Reply(q.failure(code, text)) }

func (q *Request) failure(code errors.Code, text string) []byte {
	a := message.Answer{Kind: message.KindFailure, ID: q.Call.ID}
	a.Failure = errors.Remote{Code: code, Function: q.callee.Name(), Message: text}
	return a.Append(nil)
}

// Reply sends the encoded answer, and ends the request. It neither blocks nor keeps the slice.
func (q *Request) Reply(answer []byte) {
	cfg := &q.requests.cfg
	if q.Envelope != nil {
		answer = append(q.Envelope(), answer...)
	}
	err := cfg.Answers.SendEncoded(answer, cfg.Group.Alone())
	if errors.Is(err, peer.ErrTooLarge) {
		q.callee.NotAnswered(err)
		answer = q.failure(errors.BadResult, err.Error())
		err = cfg.Answers.SendEncoded(answer, false)
	}
	if errors.Is(err, peer.ErrQueueFull) {
		q.replyLater(answer)
		return
	}
	q.finish()
}

// replyLater sends an answer once the queue has room for it. The request keeps its place meanwhile.
func (q *Request) replyLater(answer []byte) {
	r := q.requests
	loan := r.cfg.Memory.Loan(true)
	if len(answer) > memory.Free && !loan.Take(len(answer)) {
		loan.Repay()
		q.callee.NotAnswered(errTooManyResults)
		answer = q.failure(errors.BadResult, errTooManyResults.Error())
	}
	kept := slices.Clone(answer)
	r.addStalled(1)
	go func() {
		r.cfg.Answers.SendWhenRoom(kept)
		loan.Repay()
		r.addStalled(-1)
		q.finish()
	}()
}

func (q *Request) finish() {
	q.requests.remove(q)
	if q.cancel != nil {
		q.cancel()
	}
	*q = Request{}
	requestPool.Put(q)
}

// A Handle stands for a request in its handler's context, and may outlive it. The
// zero Handle stands for none, and its methods do nothing.
type Handle struct {
	requests *Requests
	id       uint64
	original bool
	lineage  Lineage // the request's own
}

// Handle returns q's handle.
func (q *Request) Handle() Handle {
	lineage := Lineage{}
	if q.Nested { // a copy, as a context may outlive the message by far
		lineage = slices.Clone(q.Call.Headers.Find(LineageHeader))
	}
	return Handle{q.requests, q.Call.ID, q.original, lineage}
}

// IsZero reports whether h stands for no request.
func (h Handle) IsZero() bool { return h.requests == nil }

// OthersWait reports whether other requests of the connection wait for room to run.
func (h Handle) OthersWait() bool {
	if h.IsZero() {
		return false
	}
	h.requests.mu.Lock()
	defer h.requests.mu.Unlock()
	return h.requests.waiting.Len() > 0
}

// BeginNested says that the handler has made a request, whose answer may depend
// on further requests to this machine. See [Drain]. EndNested must follow.
func (h Handle) BeginNested() {
	if h.original {
		h.requests.cfg.Shared.nested.Add(1)
	}
}

// EndNested says that the request which BeginNested announced has its outcome.
func (h Handle) EndNested() {
	if h.original {
		h.requests.cfg.Shared.nested.Add(-1)
	}
}
