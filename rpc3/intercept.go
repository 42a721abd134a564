package rpc3

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// An Interceptor wraps calls, to log, measure, trace or refuse them. It passes a
// call on with next, whose context must derive from ctx. Those added first are outermost.
type Interceptor func(ctx context.Context, call *CallInfo, next func(context.Context) error) error

// InterceptIncoming wraps every call of a registered name here, with its guards
// and the decoding of its arguments. next runs the call at most once. An error
// reaches the caller as a handler's would.
func (r *RPC) InterceptIncoming(i Interceptor) (remove func()) { return r.incoming.add(i) }

// InterceptOutgoing wraps every call made from here. For a request, next returns
// with the reply, and calling it again sends the request again. Calls of next
// must not overlap, or outlast the interceptor. For [InvokeAsync], the
// interceptor runs on a goroutine of its own.
func (r *RPC) InterceptOutgoing(i Interceptor) (remove func()) { return r.outgoing.add(i) }

// CallInfo is a call as an [Interceptor] sees it, until that returns.
type CallInfo struct {
	Name string
	// Conn is the sender of an incoming call, or an outgoing one's only
	// recipient. It is nil for a local call, and for a one-way call to several.
	Conn *peer.Conn
	// Request says that the caller waits for a reply.
	Request bool
	// Size is the length of the encoded arguments.
	Size int

	rpc     *RPC
	args    []byte
	headers message.Headers
}

// Args decodes the arguments afresh, as if each parameter were of type any.
func (c *CallInfo) Args() ([]any, error) {
	d := codec.Decoder{AllowDeref: true} // harmless without Commit
	c.rpc.coder.prepareDecoder(&d)
	var args []any
	if err := d.Reset(c.args); err != nil {
		return nil, err
	}
	return args, d.Decode(&args)
}

// Header returns a value that the sender attached, or "".
func (c *CallInfo) Header(key string) string { return c.headers.Get(key) }

// SetHeader attaches a value, such as a trace context, to an outgoing call. A
// call's headers may take 4 KiB in all.
func (c *CallInfo) SetHeader(key, value string) { c.headers = slices.Clip(c.headers).With(key, value) }

func runChain(ctx context.Context, chain []*Interceptor, info *CallInfo, last func(context.Context) error) error {
	if len(chain) == 0 {
		return last(ctx)
	}
	return (*chain[0])(ctx, info, func(ctx context.Context) error { return runChain(ctx, chain[1:], info, last) })
}

// intercept runs the call inside the incoming interceptors.
func (x *execution) intercept(ctx context.Context, e *entry, f *function, chain []*Interceptor) error {
	inner := *x       // a copy, so that calls with no interceptor keep theirs off the heap
	if x.unreliable { // next may outlast the interceptor, and so the call's buffer
		inner.call.Args, inner.call.Headers = slices.Clone(x.call.Args), slices.Clone(x.call.Headers)
	}
	info := &CallInfo{
		Name: x.name, Conn: x.session.connOrNil(), Request: x.reply != nil, Size: len(x.call.Args),
		rpc: x.rpc, args: inner.call.Args, headers: inner.call.Headers,
	}
	// An interceptor that sets a time limit may return while next still runs. By
	// then the reply's buffer is another call's, so the handler gets its own.
	if x.reply != nil {
		inner.reply = new(buffer)
	}
	var begun, finished atomic.Bool
	err := runChain(ctx, chain, info, func(ctx context.Context) error {
		if already := begun.Swap(true); already {
			return errors.New("an interceptor ran the call twice, or after refusing it")
		}
		defer finished.Store(true)
		return inner.dispatch(ctx, e, f)
	})
	switch {
	case finished.Load():
		x.started, x.given = inner.started, inner.given
		if x.reply != nil {
			x.reply.bytes = append(x.reply.bytes, inner.reply.bytes...)
		}
	case err != nil || x.streams != nil: // a refusal that says ErrNotRun must stay true
		x.started = begun.Swap(true)
	}
	return err
}

// intercept runs send inside the outgoing interceptors.
func (o *outgoing) intercept(ctx context.Context, chain []*Interceptor, conn *peer.Conn, send func(context.Context) error) error {
	args := o.args()
	info := &CallInfo{Name: o.name, Conn: conn, Request: o.call.Has(message.Request), Size: len(args), rpc: o.rpc, args: args}
	info.headers = o.call.Headers
	return runOutgoing(ctx, chain, info, func(ctx context.Context) error {
		if len(info.headers) > message.MaxHeaders {
			return o.unsent("%w", headersTooLarge(info.headers))
		}
		o.call.Headers = info.headers
		if len(info.headers) > 0 {
			o.call.Flags |= message.Headed
		}
		return send(ctx)
	})
}
