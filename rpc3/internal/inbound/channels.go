package inbound

import (
	"context"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/warm"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/ratelimit"
)

const overRateLimit = "over a rate limit"

// Channels runs each channel's calls in order, within their rate limits. Push and
// PushNested are for the goroutine that receives, and must not overlap any method.
type Channels struct {
	requests *Requests
	conn     Conn
	ctx      context.Context // the connection's
	buckets  ratelimit.Buckets
	latest   uint8                                 // the channel of the last Push
	strands  [peer.Channels]*executor.Strand[Call] // made on first use
}

// NewChannels returns the channels of the connection that requests belongs to.
func NewChannels(requests *Requests) *Channels {
	return &Channels{requests: requests, conn: requests.cfg.Conn, ctx: requests.cfg.Conn.Context()}
}

// Push queues calls that are all for one channel. It does not keep the slice.
func (cs *Channels) Push(calls []Call) {
	if len(calls) == 0 {
		return
	}
	for i := range calls {
		calls[i].retain()
	}
	number := calls[0].Channel
	cs.latest = number
	if cs.strands[number] == nil {
		cs.strands[number] = executor.NewStrand(cs.requests.cfg.Group, &callPool, &channel{Channels: cs})
	}
	cs.strands[number].Push(calls...)
}

// Survey lists what Push touches, if it is for the same channel as the last. It must not overlap Push.
func (cs *Channels) Survey(list *warm.List) {
	warm.Add(list, &cs.latest)
	warm.Add(list, &cs.strands[cs.latest])
	warm.Add(list, cs.strands[cs.latest])
}

// PushNested takes a request that a handler made. It belongs to no channel, and
// is refused wherever it would have to wait, as waiting could deadlock.
func (cs *Channels) PushNested(call *Call) {
	if limits := call.Callee.AppendLimits(nil, false); len(limits) > 0 {
		if _, ok := cs.reserve(call, limits, false); !ok {
			cs.requests.refuse(call, errors.Busy, overRateLimit)
			return
		}
	}
	cs.requests.startNested(call)
}

// Cancel takes the other end's word that it has stopped waiting for a request.
// expired says that its deadline has passed.
func (cs *Channels) Cancel(id uint64, expired bool) {
	if running := cs.requests.cancel(id, expired); !running {
		cs.each((*executor.Strand[Call]).Wake) // a rate limit may be holding a channel for it
	}
}

// Close says that the connection has ended. Calls that a rate limit holds back
// are dropped, or closing would be a way around the limit. The others still run.
func (cs *Channels) Close() {
	cs.each((*executor.Strand[Call]).Close)
	cs.requests.close()
}

// Discard drops the calls and requests that have not begun.
func (cs *Channels) Discard() {
	cs.each((*executor.Strand[Call]).Discard)
	cs.requests.discard()
}

func (cs *Channels) each(do func(*executor.Strand[Call])) {
	for _, strand := range &cs.strands {
		if strand != nil {
			do(strand)
		}
	}
}

// reserve charges a call to its limits, and reports whether it may run, now or later.
func (cs *Channels) reserve(call *Call, limits []*ratelimit.Limit, canWait bool) (ratelimit.Reservation, bool) {
	reservation, decision := cs.buckets.Reserve(limits, canWait, time.Now())
	if decision == ratelimit.Disconnect {
		cs.conn.Abort(&peer.CloseError{Err: peer.ErrOverLimit, Reason: "too many calls of " + call.Callee.Name()})
	}
	return reservation, decision == ratelimit.Accept
}

// A channel is the consumer of one strand, whose lock guards it.
type channel struct {
	*Channels
	limits      []*ratelimit.Limit // the front call's
	waiting     bool               // the front call has a reservation
	reservation ratelimit.Reservation
}

// Admit implements executor.Consumer.
func (c *channel) Admit(call *Call) executor.Verdict {
	if Abandoned(c.ctx) {
		c.Discard(call)
		return executor.Verdict{Skip: true}
	}
	c.limits = call.Callee.AppendLimits(c.limits[:0], message.IsSignal(call.Data))
	if len(c.limits) > 0 || c.waiting {
		wait, ok := c.throttle(call)
		if !ok {
			c.drop(call)
			return executor.Verdict{Skip: true}
		}
		if wait > 0 {
			return executor.Verdict{Wait: wait}
		}
		c.waiting = false
	}
	if !call.isRequest() {
		return executor.Verdict{}
	}
	if q := c.requests.admitInTurn(call); q != nil {
		return executor.Verdict{Beside: q}
	}
	return executor.Verdict{Skip: true}
}

// throttle returns how long the front call must wait, or false if it is not to run.
func (c *channel) throttle(call *Call) (wait time.Duration, ok bool) {
	if call.isRequest() && c.requests.endIfOver(call) {
		return 0, false
	}
	if !c.waiting {
		c.reservation, c.waiting = c.reserve(call, c.limits, call.Reliability.IsReliable())
	}
	if !c.waiting {
		call.Callee.NotRun(call.isRequest(), errors.Busy, overRateLimit)
		return 0, false
	}
	wait = time.Until(c.reservation.Ready)
	if call.isRequest() {
		wait = min(wait, call.Deadline-c.requests.Now())
	}
	return wait, true
}

// Run implements executor.Consumer.
func (c *channel) Run(call *Call) {
	defer call.release(c.conn)
	call.Callee.Run(call)
}

// Discard implements executor.Consumer.
func (c *channel) Discard(call *Call) {
	call.Callee.NotRun(call.isRequest(), peer.ErrClosed, "")
	c.drop(call)
}

// drop lets go of a call that will not run.
func (c *channel) drop(call *Call) {
	if c.waiting {
		c.waiting = false
		c.reservation.Cancel(time.Now())
	}
	call.release(c.conn)
}
