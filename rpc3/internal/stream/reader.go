package stream

import (
	"context"
	"encoding/binary"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// readAhead is how many bytes a reader takes at once, to split into items without its lock.
const readAhead = 16 << 10

// Errors of [Reader.Next].
var (
	// ErrEnd follows the last item. It is not io.EOF, which the failure of a connection may wrap.
	ErrEnd = errors.New("the end of the stream")
	// ErrPartialItem is natural before a failure, as the writer gave up where it stood.
	ErrPartialItem = errors.New("the stream ends inside an item")
	ErrBadItem     = errors.New("an item cannot be read")
)

// A Reader receives a stream's items. Next is for one goroutine at a time.
type Reader struct {
	call       *Call
	creditKind byte
	changed    signal
	isCut      chan struct{} // closed when cutBy is set
	items      atomic.Uint64

	// Only Next uses these.
	buffer []byte
	unread []byte // the end of buffer

	mu        sync.Mutex
	bytes     reassembly
	window    window
	itemLoan  memory.Loan // for a large item in buffer
	length    uint64      // once ended is set
	ended     error       // what follows the last byte: ErrEnd, or the writer's failure
	cutBy     error       // why no more bytes will come
	discarded bool
}

func newReader(c *Call, creditKind byte) *Reader {
	return &Reader{
		call: c, creditKind: creditKind, changed: newSignal(), isCut: make(chan struct{}),
		window: window{mux: c.mux, size: initialWindow, limit: initialWindow},
	}
}

// Next waits for an item, which is valid until the next call. It returns [ErrEnd]
// only after the last item of a stream whose writer has ended it with no failure.
func (r *Reader) Next(ctx context.Context) ([]byte, error) {
	if err := r.call.step(ctx); err != nil {
		return nil, err
	}
	for {
		size, prefix := binary.Uvarint(r.unread)
		switch limit := r.call.mux.maxItem; {
		case prefix < 0:
			return nil, fmt.Errorf("%w: its length is malformed", ErrBadItem)
		case size > uint64(limit):
			return nil, fmt.Errorf("%w: %w: %d bytes, and the limit is %d", ErrBadItem, peer.ErrTooLarge, size, limit)
		case prefix > 0 && int(size) <= len(r.unread)-prefix:
			item := r.unread[prefix:][:size]
			r.unread = r.unread[prefix+len(item):]
			r.items.Add(1)
			return item, nil
		}
		if err := r.refill(ctx); err != nil {
			return nil, err
		}
	}
}

// refill waits for more bytes, and adds them to unread.
func (r *Reader) refill(ctx context.Context) error {
	for {
		grew, credit, err := r.take()
		if credit > 0 {
			// If the connection has ended, the bytes that have come are still good.
			_ = r.call.send(ctx, message.StreamPart{Kind: r.creditKind, Offset: credit})
		}
		if grew || err != nil {
			return err
		}
		if err := r.call.await(ctx, r.changed); err != nil {
			return err
		}
	}
}

// take moves readable bytes to unread. It returns the credit to send, if any.
func (r *Reader) take() (grew bool, credit uint64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.discarded {
		return false, 0, r.cutBy
	}
	r.compact()
	if r.bytes.readable() == 0 {
		r.window.ranDry = true
		return false, 0, r.endError()
	}
	before := len(r.buffer)
	r.buffer = r.bytes.read(r.buffer, readAhead)
	r.unread = r.buffer
	if len(r.buffer) > memory.Free && !r.itemLoan.Take(len(r.buffer)-before) {
		return false, 0, fmt.Errorf("%w: no memory for an item", errors.Busy)
	}
	if r.ended == nil {
		credit = r.window.advance(r.bytes.consumed)
	}
	return true, credit, nil
}

// compact drops the items that have been read from buffer. It needs r.mu held.
func (r *Reader) compact() {
	if len(r.unread) == len(r.buffer) && len(r.buffer) > 0 { // a large item is still coming
		return
	}
	if cap(r.buffer) > 2*memory.Free {
		r.buffer = nil
	}
	r.buffer = append(r.buffer[:0], r.unread...)
	r.unread = r.buffer
	r.itemLoan.Repay()
	r.itemLoan = r.call.mux.memory.Loan(true)
}

// endError says why no byte is readable, or is nil if more may come. It needs r.mu held.
func (r *Reader) endError() error {
	switch {
	case r.ended == nil || r.bytes.consumed < r.length:
		return r.cutBy
	case len(r.unread) > 0 && errors.Is(r.ended, ErrEnd):
		return ErrPartialItem
	}
	return r.ended
}

func (r *Reader) receive(offset uint64, data []byte) error {
	defer r.changed.raise()
	r.mu.Lock()
	defer r.mu.Unlock()
	limit := r.window.limit
	if r.ended != nil {
		limit = r.length
	}
	switch {
	case r.cutBy != nil: // a call that gave up before it began must yield nothing, as it may be made again
		return nil
	case offset > limit || uint64(len(data)) > limit-offset:
		return errors.New("a stream's bytes past its credit or its end")
	}
	return r.bytes.add(offset, data)
}

// end takes the stream's length. failure is nil unless the writer has said that it is not complete.
func (r *Reader) end(length uint64, failure error) error {
	defer r.changed.raise()
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.ended != nil:
		return errors.New("a second end of a stream")
	case length < r.bytes.highest() || length > r.window.limit:
		return errors.New("the end of a stream before its bytes, or past its credit")
	}
	r.length, r.ended = length, failure
	if failure == nil {
		r.ended = ErrEnd
	}
	return nil
}

// cut says that no more bytes will come.
func (r *Reader) cut(why error) {
	defer r.changed.raise()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cutBy == nil {
		r.cutBy = why
		close(r.isCut)
	}
}

// Cut returns a channel that closes when no more bytes can come, as the call or the connection is over.
func (r *Reader) Cut() <-chan struct{} { return r.isCut }

func (r *Reader) cutUnlessEnded(why error) {
	r.mu.Lock()
	ended := r.ended != nil
	r.mu.Unlock()
	if !ended {
		r.cut(why)
	}
}

// discard follows cut, and lets go of the stream's memory.
func (r *Reader) discard() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.discarded = true
	r.bytes.ring, r.bytes.early = nil, nil
	r.window.release()
	r.itemLoan.Repay()
}

func (r *Reader) stats() *rpchook.Flow {
	r.mu.Lock()
	defer r.mu.Unlock()
	highest := r.bytes.highest()
	return &rpchook.Flow{
		Items: r.items.Load(), Bytes: r.bytes.arrived, Buffered: int(highest - r.bytes.consumed), Credit: r.window.limit - highest,
	}
}
