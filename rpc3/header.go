package rpc3

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// Header attaches a value, such as a token or a request ID, to each call. A handler
// reads it with [Caller.Header], except on a local call, whose Caller is nil.
//
// Keys are case-sensitive, and those that begin with "farcall-" are the library's. The
// last value of a key counts. A call whose headers take over 4 KiB in all fails.
func (t Target) Header(key, value string) Target {
	extras := t.changeExtras()
	extras.headers = slices.Clip(extras.headers).With(key, value)
	return t
}

// Header returns a value that the sender attached with [Target.Header] or [CallInfo.SetHeader], or "".
func (c *Caller) Header(key string) string {
	if c == nil {
		return ""
	}
	return message.Headers(c.headers).Get(key)
}

// SetReplyHeader attaches a value to the request's reply or failure, for the
// sender's [ReplyHeaders]. It fails once the handler has returned, on a one-way
// call, past 4 KiB in all, and with [peer.ErrWrongVersion] for a sender of wire
// version 1. On a local call it does nothing.
func (c *Caller) SetReplyHeader(key, value string) error {
	if c == nil || c.session == nil {
		return nil
	}
	if c.reply == nil {
		return fmt.Errorf("rpc3: reply header %q: %w", key, errNoReply)
	}
	if c.session.answers.Version1 {
		return fmt.Errorf("rpc3: reply header %q: %w: the caller speaks wire version 1", key, peer.ErrWrongVersion)
	}
	for {
		old := c.reply.Load()
		if old == nil {
			return fmt.Errorf("rpc3: reply header %q: %w", key, errNoReply)
		}
		headers := slices.Clip(*old).With(key, value)
		if len(headers) > message.MaxHeaders {
			return fmt.Errorf("rpc3: reply header %q: %w", key, headersTooLarge(headers))
		}
		if c.reply.CompareAndSwap(old, &headers) {
			return nil
		}
	}
}

// A replySlot holds a reply's headers. It is nil once the reply has been sent.
type replySlot = atomic.Pointer[message.Headers]

// newCaller returns a blank Caller. That of a request shares one allocation with its reply's slot.
func newCaller(request bool) *Caller {
	if !request {
		return new(Caller)
	}
	both := new(struct {
		caller Caller
		slot   replySlot
	})
	both.slot.Store(&noHeaders)
	both.caller.reply = &both.slot
	return &both.caller
}

var (
	errNoReply = errors.New("the call is one-way, or has been answered")
	noHeaders  message.Headers // nobody changes it
)

func headersTooLarge(h message.Headers) error {
	return fmt.Errorf("its headers take %d bytes, and the limit is %d", len(h), message.MaxHeaders)
}

// takeReplyHeaders returns what SetReplyHeader has attached, which fails from then on.
func (c *Caller) takeReplyHeaders() message.Headers {
	if c == nil || c.reply == nil {
		return nil
	}
	if headers := c.reply.Swap(nil); headers != nil {
		return *headers
	}
	return nil
}

// ReplyHeaders receives what a handler has set with [Caller.SetReplyHeader]. The
// zero value is ready, and it is safe for concurrent use.
//
//	var reply rpc3.ReplyHeaders
//	sum, err := rpc3.Invoke[int](reply.Capture(ctx), target, "Add", 1, 2)
//	fmt.Println(reply.Get("served-by"))
type ReplyHeaders struct {
	latest atomic.Pointer[message.Headers]
}

type replyHeadersKey struct{}

// Capture empties h, and returns a context for a request whose reply's headers h
// is to hold. If several requests use it, h holds those of the last reply that had any.
func (h *ReplyHeaders) Capture(ctx context.Context) context.Context {
	h.latest.Store(nil)
	return context.WithValue(ctx, replyHeadersKey{}, h)
}

// Get returns a key's value, or "".
func (h *ReplyHeaders) Get(key string) string { return h.headers().Get(key) }

// All yields the keys and values, in the order in which they were set.
func (h *ReplyHeaders) All() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for key, value := range h.headers().All() {
			if !yield(string(key), string(value)) {
				return
			}
		}
	}
}

func (h *ReplyHeaders) headers() message.Headers {
	if headers := h.latest.Load(); headers != nil {
		return *headers
	}
	return nil
}

// captureHeaders hands a reply's headers to the ReplyHeaders in its request's context, if there is one.
func captureHeaders(ctx context.Context, headers message.Headers) {
	if len(headers) == 0 {
		return
	}
	if h, ok := ctx.Value(replyHeadersKey{}).(*ReplyHeaders); ok {
		h.latest.Store(new(slices.Clone(headers))) // a copy, which does not keep the result in memory
	}
}
