package rpc3

import (
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/peer"
)

const (
	// A member sends what has been held for convoyWait. Only one in every
	// timekeepers looks, as reading the clock is a good part of a call's cost.
	convoyWait  = 250 * time.Microsecond
	timekeepers = 4
	// convoySize is the largest message that gains from sharing a packet.
	convoySize = peer.MaxDatagram / 4
)

// A convoy has the requests and replies that one packet gives rise to share the
// next. Its members are goroutines that have been woken and have not run yet:
// callers that have their replies, and handlers that have their requests. Each
// is likely to send something, so what the others send is held for them. A member
// waits for nothing but a processor, so a slow handler holds up no reply.
//
// It is safe for concurrent use.
type convoy struct {
	session *session
	coming  atomic.Int32
	arrived atomic.Uint32
	heldAt  atomic.Int64 // by the session's clock; 0 if nothing is held
}

// expect adds a member, which must arrive.
func (c *convoy) expect() { c.coming.Add(1) }

func (c *convoy) arrive() {
	last, looks := c.coming.Add(-1) == 0, c.arrived.Add(1)%timekeepers == 0
	if at := time.Duration(c.heldAt.Load()); at != 0 && (last || looks && c.session.now()-at >= convoyWait) {
		c.leave()
	}
}

// plan says in d how a message of the size is to go. alone says that the
// connection has no other request in that direction. If d then says Hold, held
// must follow the sending.
func (c *convoy) plan(d *peer.Delivery, size int, alone bool) {
	// Leaving would send what an open batch holds, too.
	d.Hold = c.coming.Load() > 0 && size <= convoySize && d.Priority != peer.Immediate && !c.session.rpc.batch.isOpen()
	d.Now = alone && !d.Hold
}

func (c *convoy) held() {
	if c.heldAt.Load() == 0 {
		c.heldAt.CompareAndSwap(0, int64(c.session.now())+1)
	}
	if c.coming.Load() == 0 { // the last arrived while the message was being queued
		c.leave()
	}
}

func (c *convoy) leave() {
	if c.heldAt.Swap(0) != 0 {
		c.session.conn.Flush()
	}
}
