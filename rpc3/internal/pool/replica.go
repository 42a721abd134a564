package pool

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// A replica is silent once it has owed an acknowledgement for silentAfter
	// times as long as one may normally take, plus more than it may delay one on purpose.
	silentAfter  = 3
	ackAllowance = 75 * time.Millisecond
	// checksPerSilence is how often in that time a replica in use is checked.
	checksPerSilence = 4
	idleCheck        = 250 * time.Millisecond
)

// A replica is one connection of a pool. It is safe for concurrent use.
type replica struct {
	pool *Pool
	conn Conn

	load    atomic.Int64 // open requests
	used    atomic.Bool  // since the last check
	dozing  atomic.Bool  // its checks are far apart
	leaving atomic.Bool
	wake    chan struct{} // has watch look again
	left    chan struct{} // closes when it takes no more requests

	silence atomic.Pointer[chan struct{}] // closed while it is silent
	silent  bool                          // only watch uses it
}

func newReplica(p *Pool, conn Conn) *replica {
	r := &replica{pool: p, conn: conn, wake: make(chan struct{}, 1), left: make(chan struct{})}
	r.silence.Store(new(make(chan struct{})))
	return r
}

// acquire counts a request, unless the replica is leaving.
func (r *replica) acquire() bool {
	r.load.Add(1)
	if r.leaving.Load() {
		r.release()
		return false
	}
	if !r.used.Load() {
		r.used.Store(true)
	}
	if r.dozing.Load() {
		poke(r.wake)
	}
	return true
}

func (r *replica) release() {
	if load := r.load.Add(-1); load == 0 && r.leaving.Load() {
		poke(r.wake)
	}
}

// silenced returns a channel that closes when the replica is silent.
func (r *replica) silenced() <-chan struct{} { return *r.silence.Load() }

// watch offers the replica requests until it drains or is not wanted, and closes it once they have finished.
func (r *replica) watch(wanted context.Context) {
	defer r.conn.Close()
	defer r.leave()
	r.pool.roster.setReady(r, true)
	unwanted, draining := wanted.Done(), r.conn.Draining()
	timer := time.NewTimer(r.check())
	defer timer.Stop()
	for !r.leaving.Load() || r.load.Load() > 0 {
		select {
		case <-r.pool.ctx.Done():
			return
		case <-r.conn.Context().Done():
			return
		case <-unwanted:
			unwanted = nil
			r.leave()
		case <-draining:
			draining = nil
			r.leave()
		case <-r.wake:
		case <-timer.C:
		}
		timer.Reset(r.check())
	}
}

func (r *replica) leave() {
	if !r.leaving.Load() {
		r.pool.roster.setReady(r, false)
		r.leaving.Store(true)
		close(r.left)
	}
}

// check notices that a silence has begun or ended, and returns when to check again.
func (r *replica) check() time.Duration {
	owed, normal := r.conn.Unanswered()
	limit := silentAfter*normal + ackAllowance
	if silent := owed >= limit; silent != r.silent {
		r.setSilent(silent)
	}
	if r.silent { // each time, for a request that was on its way here when the silence began
		r.conn.Interrupt()
	}
	// Dozing comes first, so that a request either is seen here or sees that it must wake the watch.
	r.dozing.Store(true)
	used := r.used.Swap(false)
	if !used && !r.silent && r.load.Load() == 0 {
		return idleCheck
	}
	r.dozing.Store(false)
	return limit / checksPerSilence
}

func (r *replica) setSilent(silent bool) {
	r.silent = silent
	if !silent {
		r.silence.Store(new(make(chan struct{})))
	}
	r.pool.roster.setReady(r, !silent && !r.leaving.Load())
	if silent {
		close(*r.silence.Load())
		poke(r.pool.stale)
	}
}
