package stream

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/wire"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// ErrOver is what a [Reader] or a [Writer] returns once its call has been answered or closed.
var ErrOver = errors.New("the stream's call is over")

// A CallConfig describes a streaming call.
type CallConfig struct {
	ID      uint64
	Name    string
	Streams message.Streams
	// Outgoing says that this end is the caller.
	Outgoing bool
	// OnBegin is called once when the handler of an outgoing call has started. It must not block.
	OnBegin func()
	// Coroutine is the one that reads and writes, if there is one.
	Coroutine *executor.Coroutine
}

// A Call is the streams of one request, at one end.
type Call struct {
	// Each is nil if the call has no stream in that direction.
	Reader *Reader
	Writer *Writer

	mux    *Mux
	cfg    CallConfig
	opened time.Time
	begun  atomic.Bool
}

func newCall(m *Mux, cfg CallConfig) *Call {
	c := &Call{mux: m, cfg: cfg, opened: time.Now()}
	reads, creditKind := message.ArgumentStream, byte(message.KindArgumentCredit)
	writes, dataKind := message.ResultStream, byte(message.KindResultData)
	if cfg.Outgoing {
		reads, creditKind = message.ResultStream, message.KindResultCredit
		writes, dataKind = message.ArgumentStream, message.KindArgumentData
	}
	if cfg.Streams&reads != 0 {
		c.Reader = newReader(c, creditKind)
	}
	if cfg.Streams&writes != 0 {
		c.Writer = newWriter(c, dataKind)
	}
	return c
}

func (c *Call) key() key { return key{c.cfg.ID, c.cfg.Outgoing} }

// Begin tells the caller that the handler starts.
func (c *Call) Begin(ctx context.Context) error {
	return c.send(ctx, message.StreamPart{Kind: message.KindBegin})
}

// EndArgument ends the caller's stream, after all that has been written. failure
// is nil if it is complete.
func (c *Call) EndArgument(ctx context.Context, failure error) error {
	if err := c.Writer.Flush(ctx); err != nil {
		return err
	}
	end := message.StreamPart{Kind: message.KindArgumentEnd, Offset: c.Writer.stop(ErrOver)}
	if failure != nil {
		end.Rest = []byte(wire.Truncate(failure.Error(), message.MaxText))
	}
	if failure != nil && len(end.Rest) == 0 { // no text would mean that it is complete
		end.Rest = []byte("?")
	}
	return c.send(ctx, end)
}

// EndResult drops what has not left of the handler's stream, and returns the bytes that must precede its answer.
func (c *Call) EndResult() []byte {
	end := message.StreamPart{Kind: message.KindResultEnd, ID: c.cfg.ID, Offset: c.Writer.stop(ErrOver)}
	return end.Append(nil)
}

// Answered says that an outgoing request has its outcome. The writer stops. So
// does the reader, unless it knows the stream's length, and so that more will come.
func (c *Call) Answered() {
	if c.Writer != nil {
		c.Writer.stop(ErrOver)
	}
	if c.Reader != nil {
		c.Reader.cutUnlessEnded(ErrOver)
	}
}

// Close lets go of all that the call holds. It may be called again.
func (c *Call) Close() {
	c.mux.remove(c)
	c.cut(ErrOver)
	if c.Reader != nil {
		c.Reader.discard()
	}
}

func (c *Call) cut(err error) {
	if c.Writer != nil {
		c.Writer.stop(err)
	}
	if c.Reader != nil {
		c.Reader.cut(err)
	}
}

func (c *Call) receive(part *message.StreamPart) (answer []byte, err error) {
	// A refusal can come as the end of an empty stream, so that is no sign of a start.
	refusal := part.Kind == message.KindResultEnd && part.Offset == 0
	if c.cfg.Outgoing && !refusal && c.begun.CompareAndSwap(false, true) {
		c.cfg.OnBegin()
	}
	switch part.Kind {
	case message.KindResultCredit, message.KindArgumentCredit:
		if c.Writer != nil {
			c.Writer.credit(part.Offset)
		}
	case message.KindResultData, message.KindArgumentData:
		if c.Reader != nil {
			return nil, c.Reader.receive(part.Offset, part.Rest)
		}
	case message.KindResultEnd:
		if c.Reader != nil {
			return part.Rest, c.Reader.end(part.Offset, nil)
		}
	case message.KindArgumentEnd:
		if c.Reader != nil {
			return nil, c.Reader.end(part.Offset, callersFailure(part.Rest))
		}
	}
	return nil, nil
}

func callersFailure(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	return fmt.Errorf("the caller's stream failed: %q", text)
}

// send queues a small message, and waits for room if need be.
func (c *Call) send(ctx context.Context, part message.StreamPart) error {
	part.ID = c.cfg.ID
	msg, conn := part.Append(nil), c.mux.conn
	for {
		err := conn.Send(msg, control)
		if !errors.Is(err, peer.ErrQueueFull) {
			return err
		}
		c.cfg.Coroutine.Wait(func() { err = conn.WaitRoom(ctx, len(msg), control) })
		if err != nil {
			return err
		}
	}
}

// step lets Poll go on, if a coroutine has had its share. One whose context has ended is left to finish.
func (c *Call) step(ctx context.Context) error {
	if c.cfg.Coroutine != nil && ctx.Err() == nil {
		c.cfg.Coroutine.Step()
	}
	return ctx.Err()
}

// await blocks until changed is signalled, or ctx has ended.
func (c *Call) await(ctx context.Context, changed signal) error {
	c.cfg.Coroutine.Wait(func() {
		select {
		case <-changed:
		case <-ctx.Done():
		}
	})
	return ctx.Err()
}

func (c *Call) stats() rpchook.Stream {
	s := rpchook.Stream{ID: c.cfg.ID, Name: c.cfg.Name, Outgoing: c.cfg.Outgoing, Opened: c.opened}
	if c.Writer != nil {
		s.Sent = c.Writer.stats()
	}
	if c.Reader != nil {
		s.Received = c.Reader.stats()
	}
	return s
}

// A signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
