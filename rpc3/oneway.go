package rpc3

import (
	"cmp"
	"context"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/outbound"
)

// oneWay makes a call or sends a signal.
func (t *Target) oneWay(ctx context.Context, flags message.Flags, name string, args []any, full whenFull) error {
	var o outgoing
	if err := t.prepare(&o, flags, name, args); err != nil {
		return err
	}
	defer o.release()
	if err := ctx.Err(); err != nil {
		return o.unsent("%w", err)
	}
	if chain := t.rpc.outgoing.all(); len(chain) > 0 {
		t, o := *t, o // copies, so that the usual path keeps both off the heap
		var conn *peer.Conn
		if sessions, _ := t.recipients(nil); len(sessions) == 1 {
			conn = sessions[0].conn
		}
		return o.intercept(ctx, chain, conn, func(ctx context.Context) error { return t.deliver(ctx, &o, full) })
	}
	return t.deliver(ctx, &o, full)
}

// deliver runs the call here if it should, and queues it for the recipients.
func (t *Target) deliver(ctx context.Context, o *outgoing, full whenFull) error {
	var localErr error
	if t.audience == local || o.call.Has(message.Signal) {
		localErr = o.runLocally(ctx)
	}
	o.delivery.Hold = t.priority != peer.Immediate && t.rpc.batch.isOpen()
	var err error
	var sent bool // to some recipient, in spite of err
	switch {
	case t.audience == local:
	case t.audience == pooled:
		err = t.queuePooled(ctx, o, full)
	case t.session != nil && !t.listsNil:
		err = t.queue(ctx, o, t.session, full)
	default:
		sessions, missing := t.recipients(o.buf.recipients)
		sent, err = t.fanOut(ctx, o, sessions, full)
		err = cmp.Or(err, missing)
		if !t.isEveryone() {
			clear(sessions)
			o.buf.recipients = sessions[:0]
		}
	}
	switch {
	case err == nil:
		return localErr
	case sent || o.call.Has(message.Signal):
		return outbound.MayHaveRun(errors.Join(o.errorf("%w", full.explain(err)), localErr))
	}
	return o.unsent("%w", full.explain(err))
}

// queue queues the call for one recipient.
func (t *Target) queue(ctx context.Context, o *outgoing, s *session, full whenFull) error {
	if t.receipt != nil {
		o.delivery.Receipt = s.events.receipt(t.receipt)
	}
	err := o.sendTo(s)
	if err != nil && full == waitForRoom {
		err = o.retryWhenRoom(ctx, s, err)
	}
	if err == nil && o.delivery.Hold {
		t.rpc.batch.hold(s)
	}
	return err
}

// A miss is a recipient for which a call could not be queued.
type miss struct {
	session *session
	err     error
}

// fanOut queues the call for any number of recipients, and reports whether it has for any.
func (t *Target) fanOut(ctx context.Context, o *outgoing, sessions []*session, full whenFull) (sent bool, err error) {
	o.delivery.Shared = len(sessions) > 1 && len(o.args()) > peer.MaxDatagram
	o.shared = [2][]byte{}
	if full == waitForRoom && len(sessions) > 1 {
		// Waiting for all first means that a call which is given up has reached nobody.
		for _, s := range sessions {
			if err := waitRoom(ctx, s.conn, len(o.args())+headroom+len(o.name), o.delivery); err != nil {
				return false, err
			}
		}
	}
	var misses []miss
	for _, s := range sessions {
		if err := t.queue(ctx, o, s, full); err != nil {
			misses = append(misses, miss{s, err})
		}
	}
	sent = len(misses) < len(sessions)
	return sent, t.settle(misses, sent)
}

// settle deals with the recipients that a call has missed, and returns the call's
// error. sent says that it has been queued for others.
func (t *Target) settle(misses []miss, sent bool) (err error) {
	for _, m := range misses {
		switch closed := errors.Is(m.err, peer.ErrClosed); {
		case closed && t.audience == listed, !closed && !sent:
			err = m.err
		case closed, !t.reliability.IsReliable():
		case errors.Is(m.err, peer.ErrTooLarge):
			m.session.conn.Abort(&peer.CloseError{Err: peer.ErrOverLimit, Reason: m.err.Error()})
		default: // going on without this call would leave a hole in its channel
			m.session.conn.Abort(&peer.CloseError{Err: peer.ErrTooSlow, Reason: "its send queue is full"})
		}
		if sent && t.receipt != nil {
			m.session.events.receipt(t.receipt)(false)
		}
	}
	return err
}
