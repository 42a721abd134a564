package replica

import "fmt"

// This file sends one client its batches and reliable calls, in order.

const (
	// maxHeld bounds the bytes that are kept for a connection that has not joined.
	maxHeld = 4 << 20
	// maxQueued is how much of a connection's send queue batches may fill. The
	// rest is held back, as a node may be larger than the whole queue.
	maxQueued = 2 << 20
	// heldCost is about the memory that a held call takes, beside its arguments.
	heldCost = 128
)

// A heldCall waits for its recipient to join, or for room in its send queue.
type heldCall struct {
	function string
	args     []any
	size     int
}

// call makes a reliable ordered call, after the batches so far. Its arguments
// take about size bytes, and are not changed afterwards.
func (f *feed) call(function string, args []any, size int) {
	f.flush()
	f.post(function, args, size)
}

// flush sends the batches that have been committed.
func (f *feed) flush() {
	if len(f.out) == 0 {
		return
	}
	out := f.out
	limit := max(min(maxChunk, f.conn.MaxMessageSize()-64, f.server.world.limits.MaxSize-64), 1)
	for rest := out; len(rest) > 0; {
		n := min(len(rest), limit)
		f.post(callSync, []any{rest[:n], n < len(rest)}, n)
		rest = rest[n:]
	}
	if f.out = nil; len(f.held) == 0 && cap(out) <= maxChunk {
		f.out = out[:0]
	}
}

func (f *feed) post(function string, args []any, size int) {
	switch {
	case f.state == stopped:
	case f.state == waiting || len(f.held) > 0 || f.backedUp():
		f.hold(heldCall{function, args, size + heldCost})
	default:
		f.check(f.ordered.Call(function, args...))
	}
}

func (f *feed) backedUp() bool {
	return f.inTransit > maxQueued && f.conn.Stats().SendQueue > maxQueued
}

func (f *feed) hold(c heldCall) {
	f.held, f.heldBytes = append(f.held, c), f.heldBytes+c.size
	switch {
	case f.state == waiting && f.heldBytes > maxHeld:
		f.state = stopped // it may well be no client at all, so it keeps its connection
		f.clear()
	case f.heldBytes > maxBatches:
		f.stop(fmt.Sprintf("the client is more than %d MiB behind", maxBatches>>20))
	}
}

// release sends the held calls that there is room for.
func (f *feed) release() {
	for len(f.held) > 0 && f.state != stopped && !f.backedUp() {
		c := f.held[0]
		f.held[0], f.held, f.heldBytes = heldCall{}, f.held[1:], f.heldBytes-c.size
		f.check(f.ordered.Call(c.function, c.args...))
	}
}
