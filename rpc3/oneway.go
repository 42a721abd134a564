package rpc3

import (
	"bytes"
	"cmp"
	"context"
	"fmt"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/workers"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// patience is what a call does when a send queue is full.
type patience uint8

const (
	neverWait patience = iota
	busyIfFull
	waitForRoom
)

func (p patience) explain(err error) error {
	if p == busyIfFull && errors.Is(err, peer.ErrQueueFull) {
		return fmt.Errorf("%w: %w, and a handler may not wait for room", errors.Busy, err)
	}
	return err
}

var (
	errNilConn     = errors.New("a recipient is a nil *peer.Conn")
	errForeignConn = errors.New("a recipient belongs to a peer that another handler serves")
)

func (t *Target) isEveryone() bool {
	return t.audience == allButListed && t.conn == nil && t.conns == nil
}

// recipients appends the sessions that t names to space, and says why any that
// it lists is missing. For everyone, it returns a slice that nobody may change.
func (t *Target) recipients(space []*session) (sessions []*session, missing error) {
	if t.audience == allButListed {
		all := t.rpc.allSessions()
		if t.isEveryone() {
			return all, nil
		}
		for _, s := range all {
			if _, skip := t.conns[s.conn]; !skip && s.conn != t.conn {
				space = append(space, s)
			}
		}
		return space, nil
	}
	if t.listsNil {
		missing = errNilConn
	}
	add := func(conn *peer.Conn) {
		if s := t.rpc.sessionOf(conn); s != nil {
			space = append(space, s)
		} else if cause := context.Cause(conn.Context()); cause != nil {
			missing = closedBy(cause)
		} else {
			missing = errForeignConn
		}
	}
	if t.session != nil {
		space = append(space, t.session)
	} else if t.conn != nil {
		add(t.conn)
	}
	for conn := range t.conns {
		add(conn)
	}
	return space, missing
}

func closedBy(cause error) error {
	if errors.Is(cause, peer.ErrClosed) {
		return cause
	}
	return fmt.Errorf("%w: %w", peer.ErrClosed, cause)
}

// oneWay makes a call or sends a signal.
func (t *Target) oneWay(ctx context.Context, flags message.Flags, name string, args []any, p patience) error {
	var o outgoing
	if err := t.prepare(&o, flags, name, args); err != nil {
		return err
	}
	defer o.release()
	if err := ctx.Err(); err != nil {
		return o.errorf("%w", err)
	}
	if chain := t.rpc.outgoing.all(); len(chain) > 0 {
		t, o := *t, o // copies, so that the usual path keeps both off the heap
		var conn *peer.Conn
		if sessions, _ := t.recipients(nil); len(sessions) == 1 {
			conn = sessions[0].conn
		}
		return o.intercept(ctx, chain, conn, func(ctx context.Context) error { return t.deliver(ctx, &o, p) })
	}
	return t.deliver(ctx, &o, p)
}

func (t *Target) deliver(ctx context.Context, o *outgoing, p patience) error {
	var localErr error
	if t.audience == local || o.call.Has(message.Signal) {
		if localErr = o.runLocally(ctx); t.audience == local {
			return localErr
		}
	}
	sessions, missing := t.recipients(o.buf.recipients)
	err := cmp.Or(t.fanOut(ctx, o, sessions, p), missing)
	if !t.isEveryone() {
		clear(sessions)
		o.buf.recipients = sessions[:0]
	}
	if err != nil {
		return errors.Join(o.errorf("%w", p.explain(err)), localErr)
	}
	return localErr
}

// fanOut queues the call for each session.
func (t *Target) fanOut(ctx context.Context, o *outgoing, sessions []*session, p patience) error {
	o.delivery.Hold = t.priority != peer.Immediate && t.rpc.batch.isOpen()
	o.delivery.Shared = len(sessions) > 1 && len(o.args()) > peer.MaxDatagram
	o.shared = [2][]byte{}
	if p == waitForRoom && len(sessions) > 1 {
		// Waiting for all first means that a call which is given up has reached nobody.
		for _, s := range sessions {
			if err := s.waitRoom(ctx, len(o.args())+headroom+len(o.name), o.delivery); err != nil {
				return err
			}
		}
	}

	type miss struct {
		session *session
		err     error
	}
	var misses []miss
	for _, s := range sessions {
		if t.receipt != nil {
			o.delivery.Receipt = s.receipt(t.receipt)
		}
		if err := o.sendTo(ctx, s, p == waitForRoom); err != nil {
			misses = append(misses, miss{s, err})
		} else if o.delivery.Hold {
			t.rpc.batch.hold(s)
		}
	}

	var result error
	sent := len(misses) < len(sessions)
	for _, m := range misses {
		switch closed := errors.Is(m.err, peer.ErrClosed); {
		case closed && t.audience == listed, !closed && !sent:
			result = m.err
		case closed, !t.reliability.IsReliable():
		case errors.Is(m.err, peer.ErrTooLarge):
			m.session.conn.Abort(&peer.CloseError{Err: peer.ErrOverLimit, Reason: m.err.Error()})
		default: // going on without this call would leave a hole in its channel
			m.session.conn.Abort(&peer.CloseError{Err: peer.ErrTooSlow, Reason: "its send queue is full"})
		}
		if sent && t.receipt != nil {
			m.session.receipt(t.receipt)(false)
		}
	}
	return result
}

// execution returns the call as this process would receive it.
func (o *outgoing) execution() *execution {
	x := &execution{rpc: o.rpc, binding: &binding{name: o.name}, call: o.call}
	x.call.Args = bytes.Clone(o.args())
	return x
}

func (o *outgoing) runLocally(ctx context.Context) error {
	r, x := o.rpc, o.execution()
	run := func(ctx context.Context) *errors.Remote {
		// A machine that sends a signal need not listen to it.
		if e := x.binding.resolve(r); x.call.Has(message.Signal) && (e == nil || len(e.slots.all()) == 0) {
			return nil
		}
		return x.runNow(ctx)
	}
	if r.cfg.Polled {
		r.polling.push(workers.Func(func() {
			if failure := run(withScope(context.WithoutCancel(ctx), inPoll)); failure != nil {
				r.report(nil, failure)
			}
		}))
		return nil
	}
	// The handler holds up its caller, which may be another handler for all that ctx says.
	if failure := run(withScope(ctx, inChain)); failure != nil {
		return failure
	}
	return nil
}
