package stream

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// maxPending is how many bytes a writer keeps before Write waits.
const maxPending = 32 << 10

// A Writer sends a stream's items. Write and Flush are for one goroutine at a time.
type Writer struct {
	call    *Call
	kind    byte // of its Data messages
	changed signal

	mu      sync.Mutex
	pending bytes.Buffer
	taken   uint64 // the offset of pending's first byte
	limit   uint64 // the other end's credit
	items   uint64
	pumping bool  // the pump has it queued, or is sending its bytes
	stopped error // why nothing more is sent
}

func newWriter(c *Call, kind byte) *Writer {
	return &Writer{call: c, kind: kind, changed: newSignal(), limit: initialWindow}
}

// Write adds an item, and waits while too much is unsent. It does not keep the slice.
// After an error the stream may end inside the item.
func (w *Writer) Write(ctx context.Context, item []byte) error {
	if len(item) > memory.Free {
		loan := w.call.mux.memory.Loan(true)
		defer loan.Repay()
		if !loan.Take(len(item)) {
			return fmt.Errorf("%w: no memory for an item that waits to be sent", errors.Busy)
		}
	}
	if err := w.call.step(ctx); err != nil {
		return err
	}
	var space [binary.MaxVarintLen64]byte
	prefix := binary.AppendUvarint(space[:0], uint64(len(item)))
	for {
		piece := item[:min(len(item), maxPending)]
		full, err := w.add(prefix, piece)
		if full {
			err = w.waitUntil(ctx, func() bool { return w.pending.Len() <= maxPending/2 })
		}
		prefix, item = nil, item[len(piece):]
		if err != nil || len(item) == 0 {
			return err
		}
	}
}

// add appends a piece of an item. Only its first piece has a prefix.
func (w *Writer) add(prefix, piece []byte) (full bool, err error) {
	w.mu.Lock()
	if err := w.stopped; err != nil {
		w.mu.Unlock()
		return false, err
	}
	if prefix != nil {
		w.items++
	}
	w.pending.Write(prefix)
	w.pending.Write(piece)
	full = w.pending.Len() >= maxPending
	w.unlockAndPump()
	return full, nil
}

// Flush waits until the connection has all that has been written.
func (w *Writer) Flush(ctx context.Context) error {
	return w.waitUntil(ctx, func() bool { return w.pending.Len() == 0 && !w.pumping })
}

// waitUntil calls done with w.mu held.
func (w *Writer) waitUntil(ctx context.Context, done func() bool) error {
	for {
		w.mu.Lock()
		isDone, stopped := done(), w.stopped
		w.mu.Unlock()
		if isDone || stopped != nil {
			return stopped
		}
		if err := w.call.await(ctx, w.changed); err != nil {
			return err
		}
	}
}

func (w *Writer) credit(limit uint64) {
	w.mu.Lock()
	w.limit = max(w.limit, limit)
	w.unlockAndPump()
}

// unlockAndPump releases w.mu. If w has bytes that may leave, it sees to it that the pump comes for them.
func (w *Writer) unlockAndPump() {
	enqueue := !w.pumping && w.pending.Len() > 0 && w.taken < w.limit
	w.pumping = w.pumping || enqueue
	w.mu.Unlock()
	if enqueue {
		w.call.mux.pump.enqueue(w)
	}
}

// take appends a Data message of up to size bytes to b, if w has any to send. sent must follow.
func (w *Writer) take(b []byte, size int) []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	data := w.pending.Next(int(min(uint64(size), w.limit-w.taken)))
	if len(data) == 0 {
		return b
	}
	part := message.StreamPart{Kind: w.kind, ID: w.call.cfg.ID, Offset: w.taken, Rest: data}
	w.taken += uint64(len(data))
	return part.Append(b)
}

// sent says that the connection has the message that take returned.
func (w *Writer) sent() {
	w.mu.Lock()
	w.pumping = false
	w.unlockAndPump()
	w.changed.raise()
}

// stop drops the unsent bytes, and returns how many were sent.
func (w *Writer) stop(why error) (length uint64) {
	defer w.changed.raise()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped == nil {
		w.stopped = why
	}
	w.pending = bytes.Buffer{}
	return w.taken
}

func (w *Writer) stats() *rpchook.Flow {
	w.mu.Lock()
	defer w.mu.Unlock()
	return &rpchook.Flow{Items: w.items, Bytes: w.taken, Buffered: w.pending.Len(), Credit: w.limit - w.taken}
}
