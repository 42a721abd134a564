package rpc3

import (
	"github.com/farcall/farcall/peer"
)

// Running calls hold their decoded arguments, which can be far larger than what
// was sent. Beyond freeMemory each, that counts against budgets, as do requests'
// messages. The budgets are multiples of Limits.MaxDecoded. Requests get less
// than one-way calls: a request can be refused, but refusing a one-way call
// would leave a hole, so that ends its connection.
const (
	freeMemory = 64 << 10

	requestsPerConn, requestsInAll = 3, 16
	callsPerConn, callsInAll       = 6, 32

	// A connection that holds no more than 1/modestShare may take the total this
	// much further, so that it does not pay for those that have used it up.
	modestShare, modestReserve = 8, 8
)

// A loan is memory that one call holds. The zero loan has no limit.
type loan struct {
	session *session
	request bool
	bytes   int64
}

func (l *loan) open(s *session, request bool) { l.session, l.request = s, request }

func (l *loan) take(n int) bool {
	s := l.session
	if s == nil {
		return true
	}
	perConn, inAll := int64(callsPerConn), int64(callsInAll)
	if l.request {
		perConn, inAll = requestsPerConn, requestsInAll
	}
	unit := int64(s.rpc.cfg.Limits.MaxDecoded)
	l.bytes += int64(n)
	own, all := s.memory.Add(int64(n)), s.rpc.memory.Add(int64(n))
	if own <= unit/modestShare {
		inAll += modestReserve
	}
	if own/perConn <= unit && all/inAll <= unit {
		return true
	}
	if !l.request {
		s.conn.Abort(&peer.CloseError{Err: peer.ErrOverLimit, Reason: "its running calls hold too much memory"})
	}
	return false
}

func (l *loan) repay() {
	if l.bytes > 0 {
		l.session.memory.Add(-l.bytes)
		l.session.rpc.memory.Add(-l.bytes)
	}
	*l = loan{}
}
