// Package flight remembers what each unreliable update carried, until the
// client says that it applied the update or the update counts as lost.
package flight

import (
	"time"

	"github.com/farcall/farcall/internal/warm"
)

const (
	// MaxUpdates bounds the memory that a client who never acknowledges can cost.
	MaxUpdates = 4096
	// reordering is how many later updates may be acknowledged before one counts as lost.
	reordering = 2
	// maxTimeout keeps the recovery from an outage short.
	maxTimeout = time.Second
)

// A Window names the updates that a client has applied: Latest, and Latest-1-i
// for each bit i of Earlier. Updates are numbered from 1.
type Window struct{ Latest, Earlier uint64 }

// Add puts the update in the window, unless it is too old.
func (w *Window) Add(number uint64) {
	if number > w.Latest {
		shift := number - w.Latest
		w.Earlier <<= shift
		if w.Latest != 0 {
			w.Earlier |= 1 << (shift - 1)
		}
		w.Latest = number
	} else if number < w.Latest {
		w.Earlier |= 1 << (w.Latest - number - 1)
	}
}

// Has reports whether the update is in the window.
func (w Window) Has(number uint64) bool {
	return number == w.Latest || number < w.Latest && w.Earlier>>(w.Latest-number-1)&1 != 0
}

// An Update is the record of one that was sent.
type Update struct {
	Version uint64
	Tick    uint64
	Handles []uint32
	// Withdrawn says that it never left this machine.
	Withdrawn bool

	applied, lost bool
	sent          time.Duration
}

// A Listener learns the fate of updates. One that was lost may yet turn out to have been applied.
type Listener interface {
	Applied(*Update)
	Lost(*Update)
}

// A Log holds the updates on their way to one client. The zero Log is empty.
// Its times count from any fixed moment.
type Log struct {
	ring     []Update // its length is a power of two
	done     uint64   // updates up to this one are forgotten
	judged   uint64   // those up to this one are applied or lost
	last     uint64
	delay    time.Duration // from sending to acknowledgement, smoothed
	timeouts int           // in a row
}

func (l *Log) at(number uint64) *Update { return &l.ring[number&uint64(len(l.ring)-1)] }

// Last returns the number of the latest update.
func (l *Log) Last() uint64 { return l.last }

// Judged returns the number up to which every update is known to be applied, or counts as lost.
func (l *Log) Judged() uint64 { return l.judged }

// Idle reports whether the fate of every update is known.
func (l *Log) Idle() bool { return l.judged == l.last }

// Survey lists the records, as many as a client that keeps up has.
func (l *Log) Survey(list *warm.List) { warm.AddSlice(list, l.ring, 8) }

// Warm reads the memory that the next update's handles will take, and returns a number that means nothing.
func (l *Log) Warm() int {
	if len(l.ring) == 0 {
		return 0
	}
	handles := l.at(l.last + 1).Handles
	if len(handles) == 0 {
		return 0
	}
	return int(handles[0] + handles[len(handles)-1])
}

// Room returns how many updates can be added before one that may well arrive must count as lost.
func (l *Log) Room() int { return MaxUpdates - int(l.last-l.judged) }

// Add records the next update, whose Handles the caller fills in.
func (l *Log) Add(version, tick uint64, now time.Duration, to Listener) *Update {
	switch held := int(l.last - l.done); held {
	case MaxUpdates:
		l.judge(l.done+1, to)
		l.done++
	case len(l.ring):
		old := *l
		l.ring = make([]Update, max(4, 2*held))
		for n := l.done + 1; n <= l.last; n++ {
			*l.at(n) = *old.at(n)
		}
	}
	l.last++
	u := l.at(l.last)
	*u = Update{Version: version, Tick: tick, Handles: u.Handles[:0], sent: now}
	return u
}

func (u *Update) lose(to Listener) {
	if !u.applied && !u.lost {
		u.lost = true
		to.Lost(u)
	}
}

// judge counts the updates up to number as lost, unless they were applied.
func (l *Log) judge(number uint64, to Listener) {
	for l.judged < l.last {
		u := l.at(l.judged + 1)
		if l.judged >= number && !u.applied && !u.lost {
			return
		}
		l.judged++
		u.lose(to)
	}
}

// Drop counts an update as lost, on the transport's word.
func (l *Log) Drop(number uint64, to Listener) {
	if l.judged < number && number <= l.last {
		l.at(number).lose(to)
		l.judge(0, to)
	}
}

// Withdraw counts an update as lost that never left. If no later one did, its
// number is used again, so that the client sees no gap.
func (l *Log) Withdraw(number uint64, to Listener) {
	if number <= l.judged || number > l.last {
		return
	}
	u := l.at(number)
	u.Withdrawn = true
	u.lose(to)
	for l.last > l.judged && l.at(l.last).Withdrawn {
		l.last--
	}
}

// Acknowledge takes in a client's window, whose Latest is at most Last.
func (l *Log) Acknowledge(w Window, now time.Duration, to Listener) {
	for n := max(l.done, max(w.Latest, 65)-65) + 1; n <= w.Latest; n++ {
		u := l.at(n)
		if u.applied || !w.Has(n) {
			continue
		}
		u.applied, l.timeouts = true, 0
		to.Applied(u)
		if n == w.Latest {
			l.measure(now - u.sent)
		}
	}
	settled := max(w.Latest, reordering) - reordering
	l.judge(settled, to)
	for l.done < l.judged && (l.done < settled || l.at(l.done+1).applied) {
		l.done++
	}
}

// measure follows a longer delay quickly, and a shorter one slowly.
func (l *Log) measure(sample time.Duration) {
	sample = min(sample, 2*maxTimeout) // a client that has paused says nothing about the link
	if sample > l.delay {
		l.delay = (l.delay + sample) / 2
	} else {
		l.delay -= (l.delay - sample) / 8
	}
}

func (l *Log) timeout(rtt, ackDelay time.Duration) time.Duration {
	timeout := max(l.delay, rtt)*3/2 + ackDelay + 40*time.Millisecond
	return max(timeout, min(timeout<<min(l.timeouts/4, 5), maxTimeout))
}

// Overdue reports whether Expire would count some update as lost.
func (l *Log) Overdue(now, rtt, ackDelay time.Duration) bool {
	return !l.Idle() && now-l.at(l.judged+1).sent >= l.timeout(rtt, ackDelay)
}

// Expire counts as lost the updates that have gone unacknowledged for too long, on a
// link with the round-trip time, to a client that may put off acknowledging for ackDelay.
func (l *Log) Expire(now, rtt, ackDelay time.Duration, to Listener) {
	timeout := l.timeout(rtt, ackDelay)
	overdue := l.judged
	for overdue < l.last && now-l.at(overdue+1).sent >= timeout {
		overdue++
	}
	if overdue > l.judged {
		l.timeouts++
		l.judge(overdue, to)
	}
}
