package inbound

import "github.com/farcall/farcall/rpc3/internal/message"

// begin reports whether an admitted request may start, and if so records that it has.
func (r *Requests) begin(q *Request) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sealed || r.cancelled.has(q.Call.ID) {
		return false
	}
	r.started.Add(q.route, q.Call.ID)
	return true
}

// Seal lets no further request start, and returns those that have. first is false if it had been called before.
func (r *Requests) Seal() (started message.Started, first bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	first = !r.sealed
	r.sealed = true
	return r.started, first
}

// MayHaveUnstarted reports whether the other end is likely to have requests open, some of which may not have started.
func (r *Requests) MayHaveUnstarted() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.drain.pooled || r.running > 0
}
