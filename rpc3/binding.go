package rpc3

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3/internal/inbound"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/names"
	"github.com/farcall/farcall/rpc3/internal/ratelimit"
)

// bindings holds the names that the other end has given an index. Only Receive uses it.
type bindings struct {
	session *session
	byIndex names.Bound[binding]
}

// of returns what a call names. A new name is bound at once, whatever becomes of the call.
func (bs *bindings) of(call *message.Call) (*binding, error) {
	s, b, named := bs.session, bs.byIndex.Get(call.Index), call.Has(message.Named)
	switch {
	case b != nil && named && b.name != string(call.Name):
		return nil, errors.New("an index bound to a second name")
	case b != nil:
		return b, nil
	case !named:
		return &binding{rpc: s.rpc, session: s, name: fmt.Sprint("#", call.Index), unbound: true}, nil
	}
	b = &binding{rpc: s.rpc, session: s, name: string(call.Name)}
	if call.Index == 0 {
		return b, nil
	}
	if !bs.byIndex.Bind(call.Index, len(call.Name), b) {
		return nil, errors.New("too many names")
	}
	// If this has no room, the name only goes on travelling in full.
	_ = s.answers.Send(&message.Answer{Kind: message.KindBound, ID: uint64(call.Index)})
	return b, nil
}

// A binding is a name that one connection, or this process, has called, and what
// the name leads to. It is an inbound.Callee, and safe for concurrent use.
type binding struct {
	rpc     *RPC
	session *session // nil for a local call
	name    string
	unbound bool // the call gave an index that stands for no name

	entry      atomic.Pointer[entry]
	lastCaller atomic.Pointer[Caller] // that of the last unreliable call, for the next to use if it fits
}

// resolve returns nil while nothing has been registered under the name.
func (b *binding) resolve() *entry {
	e := b.entry.Load()
	if e == nil && !b.unbound {
		e = b.rpc.registry.find(b.name)
		b.entry.Store(e)
	}
	return e
}

// function returns what a call that is not a signal would run now, or nil.
func (b *binding) function() *function {
	if e := b.resolve(); e != nil {
		return e.function.Load()
	}
	return nil
}

func (b *binding) log() *logger { return b.rpc.logOf(b.session) }

// panicked is the failure of a call that panicked, or ended its goroutine.
func (b *binding) panicked() *errors.Remote {
	return &errors.Remote{Code: errors.HandlerPanicked, Function: b.name}
}

// Name implements inbound.Callee.
func (b *binding) Name() string { return b.name }

// AppendLimits implements inbound.Callee.
func (b *binding) AppendLimits(limits []*ratelimit.Limit, signal bool) []*ratelimit.Limit {
	limits = b.rpc.cfg.RateLimit.appendTo(limits)
	if !signal {
		if f := b.function(); f != nil {
			limits = f.limit.appendTo(limits)
		}
	} else if e := b.resolve(); e != nil {
		for _, slot := range e.slots.all() {
			limits = slot.limit.appendTo(limits)
		}
	}
	return limits
}

// Run implements inbound.Callee.
func (b *binding) Run(call *inbound.Call) {
	x := execution{binding: b, unreliable: call.Pooled()}
	x.call.Parse(call.Data)
	returned := false
	defer func() {
		if !returned {
			b.tellCaller(b.panicked())
		}
	}()
	failure := x.runNow(b.session.ctx)
	returned = true
	if failure != nil {
		b.tellCaller(failure)
	}
}

// tellCaller reports the failure of a one-way call.
func (b *binding) tellCaller(failure *errors.Remote) {
	if !b.session.answers.Report(b.failureAnswer(failure)) {
		b.log().warn("farcall: call failed, and its caller has gone", "error", failure.Error())
	}
}

// Serve implements inbound.Callee.
func (b *binding) Serve(q *inbound.Request) {
	if q.Call.Has(message.Streaming) {
		b.serveStreams(q)
	} else {
		b.serve(q, nil)
	}
}

// serve runs a request and answers it. streams is nil if it has none.
func (b *binding) serve(q *inbound.Request, streams *handlerStreams) {
	f, chain := b.function(), b.rpc.incoming.all()
	var ctx context.Context
	if f != nil && f.Context >= 0 || len(chain) > 0 || streams != nil { // a context costs more than many a handler
		h := handler{scope: b.rpc.executor.Scope(q.Nested), request: q.Handle()}
		ctx = q.Context(&handlerContext{b.session.conn.Context(), h})
	}

	buf, returned := newBuffer(), false
	defer func() {
		if !returned {
			q.Fail(errors.HandlerPanicked, "")
		}
		buf.release()
	}()
	// The encoder sees only what Limits.MaxSize applies to, which is not the head.
	head := q.AppendReplyHead(buf.bytes)
	buf.bytes = head[len(head):]
	x := execution{binding: b, call: q.Call, reply: buf, streams: streams}
	failure := x.run(ctx, f, chain)
	returned = true
	switch headers := x.given.takeReplyHeaders(); {
	case failure != nil:
		answer := b.failureAnswer(failure)
		answer.Headers, answer.NotRun = headers, x.refused
		q.Answer(answer)
	case len(headers) > 0:
		q.Answer(&message.Answer{Kind: message.KindReply, Headers: headers, Result: buf.bytes})
	default:
		buf.bytes = append(head, buf.bytes...) // the result is in place already, unless it outgrew the buffer
		q.Reply(buf.bytes)
	}
}
