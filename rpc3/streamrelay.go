package rpc3

import (
	"context"
	"sync"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/wire"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/stream"
)

// One Poll is handed no more than about so many of a stream's items, or bytes.
const relayItems, relayBytes = 4096, 256 << 10

// A relay takes the items of a [StreamAsync] from the goroutine that reads them to
// their callback. In a polled RPC they gather in a batch, which the next Poll takes whole.
type relay struct {
	ctx     context.Context // the caller's
	rpc     *RPC
	name    string
	item    any    // points to the item that each reads
	each    func() // user code
	decoder *resultDecoder
	taken   chan struct{} // signalled when a batch has been taken

	mu      sync.Mutex
	batch   []byte // prefixed items
	count   int
	failure error                   // why an item did not reach each
	stop    context.CancelCauseFunc // ends forward
}

func newRelay(ctx context.Context, r *RPC, name string, item any, each func()) *relay {
	return &relay{ctx: ctx, rpc: r, name: name, item: item, each: each, taken: make(chan struct{}, 1)}
}

// forward is the call's sink.
func (r *relay) forward(ctx context.Context, items *stream.Reader) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r.mu.Lock()
	r.stop = stop
	r.mu.Unlock()
	for {
		encoded, err := items.Next(ctx)
		if err != nil {
			return r.result(err)
		}
		first, full := r.add(encoded)
		if first && !r.rpc.executor.Defer(executor.Func(r.deliver)) {
			r.deliver()
		}
		if !full {
			continue
		}
		// Once no more can arrive, the rest is bounded, and the game may never poll again.
		select {
		case <-r.taken:
		case <-items.Cut():
		case <-ctx.Done():
		}
	}
}

func (r *relay) add(encoded []byte) (first, full bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batch = wire.AppendPrefixed(r.batch, encoded)
	r.count++
	select {
	case <-r.taken: // that was an earlier batch
	default:
	}
	return r.count == 1, r.count >= relayItems || len(r.batch) >= relayBytes
}

// deliver runs the callback for the items of the batch.
func (r *relay) deliver() {
	r.mu.Lock()
	batch, err := wire.Read(r.batch), r.failure
	r.batch, r.count = nil, 0
	select {
	case r.taken <- struct{}{}:
	default:
	}
	r.mu.Unlock()

	for err == nil && batch.More() {
		err = r.deliverItem(batch.Prefixed())
	}
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.failure = err
		r.stop(err)
	}
}

func (r *relay) deliverItem(encoded []byte) error {
	if err := r.ctx.Err(); err != nil {
		return callError(r.name, err)
	}
	if r.decoder == nil {
		r.decoder = newResultDecoder(&r.rpc.coder, r.name)
	}
	if err := r.decoder.decode(encoded, r.item); err != nil {
		return err
	}
	returned := false
	r.rpc.log.protect("a stream's callback", func() {
		r.each()
		returned = true
	})
	if !returned {
		return callError(r.name, errors.New("the callback for its items panicked"))
	}
	return nil
}

// result returns why an item did not reach the callback, or else err.
func (r *relay) result(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil {
		return r.failure
	}
	return err
}
