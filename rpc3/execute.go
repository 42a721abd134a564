package rpc3

import (
	"context"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/identity"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// An execution is a call that is being run.
type execution struct {
	*binding
	call    message.Call
	reply   *buffer         // takes the result; nil unless it is a request
	streams *handlerStreams // nil unless it has any
	// unreliable says that the call is to allocate nothing, and that its bytes are reused once it has run.
	unreliable bool

	started bool    // its handler has started, or still may
	refused bool    // it has failed, and its handler will never start
	given   *Caller // what its guards and its handler got, if they take one
}

// runNow is run for a caller that has not looked the function up.
func (x *execution) runNow(ctx context.Context) *errors.Remote {
	return x.run(ctx, x.function(), x.rpc.incoming.all())
}

// run runs the call. ctx may be nil if neither f nor an interceptor takes one.
func (x *execution) run(ctx context.Context, f *function, interceptors []*Interceptor) (failure *errors.Remote) {
	returned := false
	defer func() {
		if returned {
			return
		}
		// invoke catches a handler's panic. This is an interceptor's, or that of an
		// Error method, or else user code is ending the goroutine, as testing.T.FailNow does.
		v := recover()
		if v == nil {
			v = "runtime.Goexit"
		}
		x.log().panicked(x.name, v)
		failure = x.panicked()
	}()
	e := x.resolve()
	var unknown, err error
	switch signal := x.call.Has(message.Signal); {
	case x.unbound:
		unknown = errors.FunctionIndexOutOfRange
	case e == nil, signal && !e.signal.Load(), !signal && f == nil && !e.retired.Load():
		unknown = errors.FunctionNotRegistered
	case !signal && f == nil:
		unknown = errors.FunctionNoLongerRegistered
	case len(interceptors) > 0:
		err = x.intercept(ctx, e, f, interceptors)
	default:
		err = x.dispatch(ctx, e, f)
	}
	if unknown != nil {
		err = unknown
		x.NotRun(x.reply != nil, err, "")
	}
	if x.streams != nil {
		err = x.streams.checkComplete(err)
	}
	if err != nil {
		failure = failureOf(x.name, err, errors.HandlerFailed)
		x.refused = !x.started && !x.call.Has(message.Signal)
	}
	returned = true
	return failure
}

func (x *execution) dispatch(ctx context.Context, e *entry, f *function) error {
	method := x.call.Has(message.Method)
	if signal := x.call.Has(message.Signal); !signal && method != (f.Receiver != nil) {
		if method {
			return errors.FunctionCalledAsMethod
		}
		return errors.MethodCalledAsFunction
	}
	var object netid.Networked
	if method {
		objects := x.rpc.coder.objects.Load()
		if objects == nil {
			return errors.NetworkIDManagerUnavailable
		}
		var found bool
		object, found = objects.Lookup(netid.ID(x.call.Object))
		if !found {
			return refusef(errors.ObjectDoesNotExist, "no object has ID %d", x.call.Object)
		}
	}
	if x.call.Has(message.Signal) {
		return x.signal(ctx, e, object)
	}
	return x.invoke(ctx, f, object)
}

// invoke checks, decodes and calls one function.
func (x *execution) invoke(ctx context.Context, f *function, object netid.Networked) (err error) {
	fr := f.frame()
	defer func() {
		if v := recover(); v != nil {
			x.log().panicked(f.name, v)
			err = errors.HandlerPanicked
		}
		fr.release()
	}()

	var caller *Caller
	if x.session != nil {
		if len(f.Callers) > 0 || len(f.guards) > 0 {
			caller = x.caller(object)
			x.given = caller
		}
		if err := x.authorise(f, object, caller); err != nil {
			return err
		}
		fr.loan = x.session.memory.Loan(x.reply != nil)
	}
	if f.streams != x.call.Streams.Shape() {
		return refuseStreams(f, x.call.Streams)
	}
	x.rpc.coder.prepareDecoder(&fr.decoder)
	if f.Receiver != nil && !fr.setReceiver(object) {
		return refusef(errors.BadArguments, "receiver: expected %v, got %T", f.Receiver, object)
	}
	if err := fr.decode(x.call.Args); err != nil {
		return err
	}
	x.started = true
	fr.decoder.Commit()

	if f.Context >= 0 {
		*fr.pointers[f.Context].(*context.Context) = ctx
	}
	for _, i := range f.Callers {
		*fr.pointers[i].(**Caller) = caller
	}
	if x.reply != nil {
		purpose := forResult
		if x.wantsText() {
			purpose = forTextResult
		}
		x.reply.prepare(x.rpc, purpose)
	}
	if x.streams != nil {
		return x.streams.run(ctx, x.rpc, fr, x.reply)
	}
	if x.wantsGuide(f) {
		return fr.callForGuide(x.rpc, x.reply)
	}
	return fr.call(x.reply)
}

// caller returns the call's Caller. A Caller never changes, so unreliable calls that are alike share one.
func (x *execution) caller(object netid.Networked) *Caller {
	timed := x.call.Has(message.Timed)
	shared := x.unreliable && !timed && len(x.call.Headers) == 0
	if last := x.lastCaller.Load(); shared && last != nil && last.object == object {
		return last
	}
	c := newCaller(x.reply != nil)
	c.session, c.function, c.object, c.headers = x.session, x.name, object, string(x.call.Headers)
	if timed {
		c.timestamp = time.UnixMicro(x.call.Micros).Add(-x.session.conn.ClockOffset())
	}
	if shared {
		x.lastCaller.Store(c)
	}
	return c
}

func (x *execution) authorise(f *function, object netid.Networked, caller *Caller) error {
	if object != nil && len(f.guards) == 0 {
		if keeper := identity.KeeperOf(object); keeper != nil && keeper.Authoritative() {
			return refusef(errors.Forbidden, "the object is replicated, so its methods and slots need a Guard")
		}
	}
	for _, allow := range f.guards {
		if err := allow(caller); err != nil {
			return failureOf("", err, errors.Forbidden)
		}
	}
	return nil
}

// wantsText reports whether the request asks for its result as text, which one of wire version 1 cannot.
func (x *execution) wantsText() bool {
	return x.call.Has(message.Headed) && x.call.Headers.Get(values.TextHeader) != "" &&
		(x.session == nil || transport.Of(x.session.conn).WireVersion() >= 2)
}
