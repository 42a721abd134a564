package rpc3

import (
	"context"
	"fmt"
	"reflect"
	"sync/atomic"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/inbound"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/stream"
)

// handlerStreams is the streams of a request that is being run.
type handlerStreams struct {
	call   *stream.Call
	waiter waiter
	memory *memory.Account // nil for a local call
	// unfinished says that the result's stream has begun, and is not complete.
	unfinished atomic.Bool
}

// openStreams returns nil if the mux has a call of that ID already. Otherwise call.Close must follow.
func (b *binding) openStreams(mux *stream.Mux, call *message.Call, c *executor.Coroutine) *handlerStreams {
	s := &handlerStreams{waiter: waiter{coroutine: c}}
	s.call = mux.Open(stream.CallConfig{ID: call.ID, Name: b.name, Streams: call.Streams, Coroutine: c})
	if s.call == nil {
		return nil
	}
	if b.session != nil {
		s.memory, s.waiter.closed = &b.session.memory, b.session.ctx.Done()
	}
	return s
}

// serveStreams is Serve for a request that has streams.
func (b *binding) serveStreams(q *inbound.Request) {
	b.session.group.RunCoroutine(func(c *executor.Coroutine) {
		s := b.openStreams(&b.session.streams, &q.Call, c)
		if s == nil {
			b.session.conn.Abort(&peer.CloseError{Err: peer.ErrProtocol, Reason: "two streams with one ID"})
			q.Fail(errors.BadArguments, "")
			return
		}
		defer s.call.Close()
		if s.call.Writer != nil {
			q.Envelope = s.call.EndResult
		}
		b.serve(q, s)
	})
}

// run calls a handler whose other parameters have been filled in, and runs its streams to their end.
func (s *handlerStreams) run(ctx context.Context, r *RPC, fr *frame, reply *buffer) error {
	f := fr.fn
	ctx = context.WithValue(ctx, waiterKey{}, &s.waiter)
	if f.Context >= 0 {
		*fr.pointers[f.Context].(*context.Context) = ctx
	}
	var argument argumentReader
	if f.ArgItem != nil {
		argument.ctx, argument.items, argument.memory = ctx, s.call.Reader, s.memory
		r.coder.prepareDecoder(&argument.decoder)
		argument.decoder.AllowDeref, argument.decoder.Reserve = f.allowDeref, argument.loan.Take
		fr.in[f.StreamArg].Set(reflect.MakeFunc(f.Type.In(f.StreamArg), argument.iterate))
	}
	s.unfinished.Store(f.ResultItem != nil)
	err := s.call.Begin(ctx)
	switch {
	case err != nil:
	case f.ResultItem == nil:
		err = fr.call(reply)
	default:
		err = s.sendResult(ctx, fr, &reply.encoder)
	}
	if failure := argument.failure.Load(); err == nil && failure != nil { // the handler has ignored it
		err = *failure
	}
	if err == nil {
		s.unfinished.Store(false)
	}
	return err
}

func (s *handlerStreams) sendResult(ctx context.Context, fr *frame, encoder *codec.Encoder) (err error) {
	items, err := fr.result()
	if err != nil {
		return err
	}
	defer func() { // the items before an error, or a panic, arrive too
		if unsent := s.call.Writer.Flush(ctx); err == nil {
			err = unsent
		}
	}()
	w := itemWriter{encoder: encoder, stream: s.call.Writer, refuse: refuseResult}
	return w.writeAll(ctx, items)
}

// checkComplete takes what the interceptors have returned, and keeps them from passing a part of a stream off as the whole.
func (s *handlerStreams) checkComplete(err error) error {
	if err == nil && s.unfinished.Load() {
		return errors.New("the stream was cut short")
	}
	return err
}

// refuseStreams explains how a call's streams differ from its function's.
func refuseStreams(f *function, got message.Streams) error {
	var why string
	switch differ := f.streams ^ got.Shape(); {
	case differ&f.streams&message.ResultStream != 0:
		why = rpchook.ReturnsStream + "; call it with Stream"
	case differ&message.ResultStream != 0:
		why = "the function returns no stream; call it with Invoke"
	case f.ArgItem != nil:
		why = fmt.Sprintf("%s of %v; pass an iterator, in a request", rpchook.TakesStream, f.ArgItem)
	default:
		why = "the function takes no stream"
	}
	return refusef(errors.BadArguments, "%s", why)
}

// An argumentReader is the iterator that a handler gets for its caller's stream.
type argumentReader struct {
	ctx     context.Context
	items   *stream.Reader
	memory  *memory.Account
	reading atomic.Bool
	failure atomic.Pointer[error] // why the stream is not complete, once the handler has come to that

	// Only the loop that has set reading uses these.
	decoder codec.Decoder
	loan    memory.Loan // for the item that the handler has
	count   int
}

// iterate is an iter.Seq2[T, error]. A later loop goes on where an earlier one left off.
func (a *argumentReader) iterate(in []reflect.Value) []reflect.Value {
	item := reflect.New(in[0].Type().In(0)).Elem()
	yield := yielderOf(in[0], item)
	if !a.reading.CompareAndSwap(false, true) {
		yield(errors.New("rpc3: another loop is reading the stream"))
		return nil
	}
	defer a.reading.Store(false)
	defer a.loan.Repay()
	for {
		err := a.next(item)
		if errors.Is(err, stream.ErrEnd) {
			return nil
		}
		if err != nil {
			a.failure.Store(new(err))
			item.SetZero()
		}
		more := yield(err)
		if !more || err != nil {
			return nil
		}
	}
}

func (a *argumentReader) next(item reflect.Value) error {
	if failure := a.failure.Load(); failure != nil {
		return *failure
	}
	a.loan.Repay()
	a.loan = a.memory.Loan(true)
	encoded, err := a.items.Next(a.ctx)
	if errors.Is(err, stream.ErrBadItem) || errors.Is(err, stream.ErrPartialItem) {
		return refuseArgument(fmt.Sprint("item ", a.count+1), err)
	}
	if err != nil {
		return err
	}
	a.count++
	err = a.decoder.Reset(encoded)
	if err == nil {
		err = a.decoder.DecodeValue(item)
	}
	if err != nil {
		return refuseArgument(fmt.Sprint("item ", a.count), err)
	}
	a.decoder.Commit()
	return nil
}
