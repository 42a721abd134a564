package peer

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
)

// A budget enforces Config.MaxBuffered. It counts only growth, which is cheap,
// and takes stock when that count says that the limit may have been reached.
type budget struct {
	atMost atomic.Int64
	mu     sync.Mutex // held while taking stock
}

// grew notes that a connection may hold n more bytes.
func (p *Peer) grew(n int) {
	limit := int64(p.cfg.MaxBuffered)
	if p.budget.atMost.Add(int64(n)) <= limit || !p.budget.mu.TryLock() {
		return
	}
	defer p.budget.mu.Unlock()
	p.budget.atMost.Store(0)

	type holder struct {
		conn  *Conn
		bytes int64
	}
	var holders []holder
	var total int64
	for _, c := range p.routed() {
		if c.deaf.Load() { // aborted, and about to let go
			continue
		}
		queued := c.sender.Depths()
		h := holder{c, int64(c.frames.Held()) + int64(queued.Channels-queued.Shared) + int64(queued.Control)}
		holders, total = append(holders, h), total+h.bytes
	}
	if total > limit {
		slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
		for ; total > limit; holders = holders[1:] {
			holders[0].conn.Abort(&CloseError{Err: ErrOverLimit, Reason: "the peer's buffers are full, and this connection held the most"})
			total -= holders[0].bytes
		}
	}
	// Allowing a little overshoot keeps a peer near its limit from taking stock at every message.
	p.budget.atMost.Add(min(total, limit-limit/16))
}
