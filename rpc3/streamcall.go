package rpc3

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/signature"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/outbound"
	"github.com/farcall/farcall/rpc3/internal/stream"
)

var errNoStreams = fmt.Errorf("%w: the other end speaks wire version 1, which has no streams", peer.ErrWrongVersion)

// A sink reads a result's items, and returns the error that stopped it, which may be [stream.ErrEnd].
type sink func(context.Context, *stream.Reader) error

// callerStreams is the streams of an outgoing request. The request can be tried
// any number of times, one after another, until a handler has started.
type callerStreams struct {
	ctx    context.Context // the caller's own, which its iterator may be watching
	source reflect.Value   // the iterator among the arguments, if there is one
	sink   sink            // nil unless the result is a stream

	attempt *streamAttempt // the latest
	outcome outbound.Outcome
}

// splitStreams takes the iterator out of a request's arguments. It returns nil if the request has no stream.
func splitStreams(ctx context.Context, args []any, results sink) (*callerStreams, []any, error) {
	at := slices.IndexFunc(args, isIterator)
	switch {
	case at < 0 && results == nil:
		return nil, args, nil
	case at < 0:
		return &callerStreams{ctx: ctx, sink: results}, args, nil
	case slices.ContainsFunc(args[at+1:], isIterator):
		return nil, nil, errors.New("only one argument can be a stream")
	case waiterOf(ctx).coroutine != nil: // its iterator would run outside Poll, and might use what only the handler may
		return nil, nil, errors.New("a polled handler that has a stream cannot send another as an argument; leave that to the game loop")
	}
	source := reflect.ValueOf(args[at])
	iterator, _ := signature.IteratorOf(source.Type())
	if err := iterator.CheckSent(); err != nil {
		return nil, nil, fmt.Errorf("argument %d: %w", at+1, err)
	}
	return &callerStreams{ctx: ctx, source: source, sink: results}, slices.Concat(args[:at], args[at+1:]), nil
}

func isIterator(arg any) bool {
	t := reflect.TypeOf(arg)
	if t == nil || t.Kind() != reflect.Func {
		return false
	}
	_, ok := signature.IteratorOf(t)
	return ok
}

// begun reports whether a handler has started. Items may then have been sent or read, so the request cannot be made again.
func (s *callerStreams) begun() bool { return s.attempt != nil && s.attempt.hasBegun() }

// checkComplete takes what the interceptors have returned, and keeps them from
// passing a part of a result's stream off as the whole. s may be nil.
func (s *callerStreams) checkComplete(err error) error {
	if err == nil && s != nil && s.sink != nil && s.begun() {
		return s.outcome.Err
	}
	return err
}

// bits returns the streams byte of a request that is made with ctx.
func (s *callerStreams) bits(ctx context.Context) (bits message.Streams) {
	if s.sink != nil {
		bits |= message.ResultStream
	}
	if s.source.IsValid() {
		bits |= message.ArgumentStream
	}
	if _, limited := ctx.Deadline(); !limited {
		bits |= message.OpenEnded
	}
	return bits
}

// exchange sends q, calls sent, runs the streams, and returns the outcome. Once a
// handler has started it sends nothing, and returns that attempt's outcome again.
func (s *callerStreams) exchange(ctx context.Context, q *request, sent func()) outbound.Outcome {
	if s.begun() {
		return s.outcome
	}
	q.call.Flags, q.call.Streams = q.call.Flags|message.Streaming, s.bits(ctx)
	a := &streamAttempt{streams: s, rpc: q.rpc, log: q.rpc.logOf(q.session), name: q.name, answered: make(chan struct{})}
	a.ctx, a.cancel = context.WithCancel(ctx)
	s.attempt, s.outcome = a, outbound.Outcome{Err: q.errorf("the loop over its stream panicked")}
	defer a.close()
	if err := q.start(a.ctx, a.answer); err != nil {
		return outbound.Outcome{Err: err}
	}
	sent()
	s.outcome = a.wait()
	return s.outcome
}

// A streamAttempt is one try of a request that has streams.
type streamAttempt struct {
	streams *callerStreams
	rpc     *RPC
	log     *logger
	name    string
	ctx     context.Context
	cancel  context.CancelFunc

	answered chan struct{}    // closed once outcome is set
	outcome  outbound.Outcome // the request's own, which items may still follow

	mu        sync.Mutex
	call      *stream.Call // nil until open
	begun     bool
	over      bool  // it has been answered or closed
	sourceErr error // how the caller's iterator failed
}

// open is called when the request has its ID, before it is sent. keepOpen stops its default timeout.
func (a *streamAttempt) open(mux *stream.Mux, call *message.Call, keepOpen func()) {
	opened := mux.Open(stream.CallConfig{ID: call.ID, Name: a.name, Streams: call.Streams, Outgoing: true, OnBegin: func() {
		keepOpen()
		a.begin()
	}})
	a.mu.Lock()
	defer a.mu.Unlock()
	a.call = opened
	if a.over {
		opened.Answered()
	}
}

// begin starts the caller's iterator, which nothing has touched until a handler is there to read it.
func (a *streamAttempt) begin() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.over || a.call == nil {
		return
	}
	a.begun = true
	if a.streams.source.IsValid() {
		go a.sendSource()
	}
}

func (a *streamAttempt) hasBegun() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.begun
}

func (a *streamAttempt) sendSource() {
	err := errors.New("its iterator panicked") // stands if that panics, or ends the goroutine
	defer func() { a.endSource(err) }()
	a.log.protect("the iterator of a call's argument", func() {
		w := itemWriter{encoder: new(codec.Encoder), stream: a.call.Writer, refuse: func(err error) error { return err }}
		a.rpc.coder.prepareEncoder(w.encoder, values.Settings{})
		err = w.writeAll(a.ctx, a.streams.source)
	})
}

// endSource tells the handler how the caller's stream has ended, unless the call is over anyway.
func (a *streamAttempt) endSource(failure error) {
	a.mu.Lock()
	over := a.over || a.ctx.Err() != nil || a.streams.ctx.Err() != nil
	if !over {
		a.sourceErr = failure
	}
	a.mu.Unlock()
	if !over {
		_ = a.call.EndArgument(a.ctx, failure) // fails only for what gives the request its outcome
	}
}

// answer takes the request's outcome.
func (a *streamAttempt) answer(out outbound.Outcome) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.outcome, a.over = out, true
	if a.sourceErr != nil { // whatever the handler has made of it
		a.outcome.Result, a.outcome.Err = nil, callError(a.name, a.sourceErr)
	}
	if a.begun {
		a.outcome.Err = outbound.MayHaveRun(a.outcome.Err)
	}
	if a.call != nil {
		a.call.Answered()
	}
	close(a.answered)
}

// wait hands the result's items to the sink, and returns the call's outcome.
func (a *streamAttempt) wait() outbound.Outcome {
	err := stream.ErrEnd
	if a.streams.sink != nil {
		err = a.streams.sink(a.ctx, a.call.Reader)
	}
	incomplete := errors.Is(err, stream.ErrOver) || errors.Is(err, stream.ErrPartialItem)
	if !incomplete && !errors.Is(err, stream.ErrEnd) { // this end has stopped reading, so the answer says nothing of what it has read
		if errors.Is(err, stream.ErrBadItem) {
			err = badResult(a.name, err)
		}
		a.cancel()
		<-a.answered
		return withName(a.name, outbound.Outcome{Err: err})
	}
	<-a.answered
	if incomplete && a.outcome.Err == nil {
		return outbound.Outcome{Err: badResult(a.name, errors.New("the reply came without the whole stream"))}
	}
	return a.outcome
}

func (a *streamAttempt) close() {
	a.cancel()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.over = true
	if a.call != nil {
		a.call.Close()
	}
}
