package link

import (
	"time"

	"github.com/farcall/farcall/internal/carrier"
)

// noticeRoom keeps some indexes for notices, which do not ask whether they may leave.
const noticeRoom = 64

// unconfirmed holds our reliable messages that are not known to have arrived. The pipe does the resending.
type unconfirmed struct {
	first    uint64 // the index of pending[0]
	pending  []pending
	bytes    int
	waitFrom time.Duration // since when pending[0] has been the oldest
}

type pending struct {
	size    int
	ticket  carrier.Ticket
	arrived chan struct{} // a notice's
}

func (u *unconfirmed) next() uint64 { return u.first + uint64(len(u.pending)) }
func (u *unconfirmed) empty() bool  { return len(u.pending) == 0 }
func (u *unconfirmed) full() bool   { return len(u.pending) >= maxUnconfirmed-noticeRoom }

// add returns the message's index.
func (u *unconfirmed) add(p pending, now time.Duration) uint64 {
	if u.empty() {
		u.waitFrom = now
	}
	u.pending = append(u.pending, p)
	u.bytes += p.size
	return u.next() - 1
}

// confirm takes the lowest index that has not arrived, and reports whether that is news.
func (u *unconfirmed) confirm(index uint64, now time.Duration, out *news) bool {
	if index <= u.first {
		return false
	}
	for _, p := range u.pending[:index-u.first] {
		u.bytes -= p.size
		out.settle(p.ticket, true)
		if p.arrived != nil {
			close(p.arrived)
		}
	}
	u.pending, u.first, u.waitFrom = u.pending[index-u.first:], index, now
	if u.empty() {
		u.pending = nil
	}
	return true
}

// overdueAt returns when the oldest message will have waited so long, or 0 if there is none.
func (u *unconfirmed) overdueAt(limit time.Duration) time.Duration {
	if u.empty() {
		return 0
	}
	return u.waitFrom + limit
}
