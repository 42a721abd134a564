package sender

import (
	"time"

	"github.com/farcall/farcall/internal/replicahook"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/replica/internal/bitset"
	"github.com/farcall/farcall/replica/internal/flight"
	"github.com/farcall/farcall/replica/internal/protocol"
)

const (
	// A client counts as paused once updates have been reaching it for pauseTime with
	// no answer. It is then sent one in each probeInterval, to see whether it is back.
	pauseTime     = 500 * time.Millisecond
	probeInterval = time.Second
	// restTime is how long after the last change a client is told that there has been no other.
	restTime = 100 * time.Millisecond
)

// updates follows the unreliable messages that carry values to one client.
//
// An update has an entry for each of some objects. An entry holds every field
// that has changed since the object's baseline, so whichever entries arrive, the
// client's object is one that the server once had. The transport says early
// which updates were lost. Only the client can say which it has applied, and
// that moves the baselines.
type updates struct {
	feed      *feed
	transport transport.Conn
	offerer   rpchook.Offerer
	maxEntry  int // the most bits of entries in one update
	log       flight.Log
	offered   int // how many updates the transport has yet to tell the fate of

	waiting queue[uint32] // the dirty handles that found no room
	queued  bitset.Set    // those in waiting
	parked  bitset.Set    // the dirty handles that wait for a batch, or the bypass, to move
	unfit   []uint32      // the handles whose changes no update can carry

	spent      int // bytes of batches in this tick
	debt       int // bytes by which the last tick overdrew Config.Budget
	overBudget bool
	lost       uint64 // updates that have not been counted in the server's figures

	restMarkOwed bool          // the client is owed an update that says that nothing more has changed
	newsAt       time.Duration // when it was last sent a change

	unanswered time.Duration // for how long updates have been arriving since its last acknowledgement
	arrivedAt  time.Duration // when the transport last said that one had arrived
	probedAt   time.Duration // when it was last sent one that it may be unable to take
}

// sentNews records that the client has been sent a change.
func (u *updates) sentNews(now time.Duration) {
	u.restMarkOwed, u.newsAt = u.feed.version != protocol.V1, now
}

func (u *updates) hasChanges() bool { return u.waiting.len > 0 || !u.feed.views.Dirty().Empty() }

// settled reports whether nothing is on its way, or waits to be.
func (u *updates) settled() bool {
	return (u.feed.hub.beating() || u.log.Idle() && !u.restMarkOwed) && u.complete()
}

// owesMark reports whether the client is due a mark: an update with no entries, which says that nothing has changed.
func (u *updates) owesMark() bool {
	h := u.feed.hub
	if h.beating() || h.world.Watcher != nil && h.clock.now-u.newsAt <= replicahook.Trail {
		return u.feed.version != protocol.V1
	}
	return u.restMarkOwed && h.clock.now-u.newsAt >= restTime
}

// complete reports whether every change so far has been sent.
func (u *updates) complete() bool {
	return !u.hasChanges() && len(u.parked) == 0 && len(u.unfit)+u.feed.bypass.bytes == 0 && !u.feed.backlog.outdated()
}

// collect learns what has become of earlier updates, and takes back those that have not left.
func (u *updates) collect(scratch *[]transport.Fate) {
	c := &u.feed.hub.clock
	if u.offered > 0 {
		*scratch = u.transport.Collect((*scratch)[:0])
		u.offered -= len(*scratch)
		arrived := false
		for _, fate := range *scratch {
			switch fate.Outcome {
			case transport.Arrived:
				arrived = true
			case transport.Lost:
				u.log.Drop(fate.Tag, u)
			case transport.Withdrawn:
				u.log.Withdraw(fate.Tag, u)
			}
		}
		if arrived {
			u.unanswered += min(max(c.now-u.arrivedAt, c.elapsed), 100*time.Millisecond)
			u.arrivedAt = c.now
		}
	}
	if len(u.parked) > 0 && u.mayProbe() {
		u.unpark() // the batch may have come, and only its confirmation be late
	}
	var ackDelay time.Duration
	if u.feed.version != protocol.V1 {
		ackDelay = protocol.AckInterval
	}
	if u.log.Overdue(c.now, 0, ackDelay) { // spares asking for the round trip, which the log has seen too
		u.log.Expire(c.now, u.feed.client.Conn.RTT(), ackDelay, u)
	}
}

// paused reports whether the client's machine is taking updates that its program is not reading.
func (u *updates) paused() bool {
	f := u.feed
	// A version 1 client says nothing of updates that need a batch which has not come.
	return u.unanswered > pauseTime && (f.version != protocol.V1 || f.ledger.settled())
}

func (u *updates) mayProbe() bool { return u.feed.hub.clock.now-u.probedAt >= probeInterval }

// budget returns the bytes that this tick's updates may take.
func (u *updates) budget() int {
	h := u.feed.hub
	if u.paused() {
		if !u.mayProbe() {
			return 0
		}
		u.probedAt = h.clock.now
		return 1
	}
	// A batch may be far larger than a tick's share, and must not stop all else from moving.
	less := func(bytes int) int { return max(bytes-u.spent, bytes/2) }
	link := less(u.transport.Allowance(h.clock.horizon()))
	// Updates are about half full at worst. If no entry fits in one, a budget is still needed to find that out.
	logRoom := (u.log.Room() - 1) * max(u.maxEntry/16, 1)
	return min(less(h.cfg.Budget-u.debt), link, logRoom)
}

// charge ends a tick in which updates took the bytes.
func (u *updates) charge(bytes int) {
	u.debt = min(max(u.debt+u.spent+bytes-u.feed.hub.cfg.Budget, 0), 2*protocol.MaxUpdate)
	u.spent = 0
}

func (u *updates) acknowledge(w flight.Window, now time.Duration) {
	u.unanswered = 0
	u.log.Acknowledge(w, now, u)
}

// unpark has the handles that waited for a batch looked at again.
func (u *updates) unpark() {
	u.feed.views.Dirty().Merge(u.parked)
	u.parked = nil
}

// Applied implements [flight.Listener]. A handle that has been reused since has
// a later baseline, and is left alone.
func (u *updates) Applied(update *flight.Update) {
	baselines := u.feed.views.Baselines
	for _, handle := range update.Handles {
		if b := &baselines[handle]; b.Base < update.Version {
			b.Base, b.Sent, b.Tick = update.Version, max(b.Sent, update.Version), uint32(update.Tick)
		}
	}
}

// Lost implements [flight.Listener]. Nothing is sent again as it was: the objects only become dirty.
func (u *updates) Lost(update *flight.Update) {
	f, h := u.feed, u.feed.hub
	if !update.Withdrawn && len(update.Handles) > 0 {
		u.lost++
	}
	u.restMarkOwed = f.version != protocol.V1
	for _, handle := range update.Handles {
		b := &f.views.Baselines[handle]
		if b.Sent != update.Version || b.Base >= b.Sent {
			continue // a later update or a batch has the object
		}
		b.Sent = b.Base
		if u.waiting.len == 0 {
			f.views.Dirty().Add(int(handle))
		} else if !u.queued.Has(int(handle)) {
			u.queued.Add(int(handle))
			u.waiting.pushAgain(handle, h.scanner.priorities[b.Object], h.clock.Tick)
		}
	}
}

// enqueue has the dirty handles wait their turn.
func (u *updates) enqueue() {
	views, h := &u.feed.views, u.feed.hub
	dirty := *views.Dirty()
	for handle := range dirty.All() {
		if !u.queued.Has(handle) {
			u.queued.Add(handle)
			u.waiting.push(uint32(handle), h.scanner.priorities[views.Baselines[handle].Object], h.clock.Tick)
		}
	}
	clear(dirty)
}

func (u *updates) dequeue() uint32 {
	handle := u.waiting.pop(u.feed.hub.clock.Tick)
	u.queued.Remove(int(handle))
	return handle
}
