package rpc3

import (
	"context"
	"reflect"
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/pool"
)

type audience uint8

const (
	listed audience = iota
	allButListed
	local
	pooled
)

// A Target says who gets a call and how it travels: by default reliable and
// ordered, at high priority, on channel 0. It is an immutable value: keep it,
// share it between goroutines, derive others from it. Get one from [RPC.All],
// [RPC.To], [RPC.Except], [RPC.Local], a [Group] or a [Pool].
type Target struct {
	rpc *RPC
	// The listed connections. One alone is in conn, which saves an allocation.
	conn    *peer.Conn
	conns   map[*peer.Conn]struct{}
	session *session // conn's, if To found it
	extras  *extras  // nil if it has none

	object  netid.Networked
	id      netid.ID
	micros  int64
	receipt func(*peer.Conn, bool)
	channel int

	audience      audience
	reliability   peer.Reliability
	priority      peer.Priority
	method, timed bool
	listsNil      bool
	idempotent    bool
}

// extras are the settings that few targets have. They are kept apart so that a
// Target is cheap to copy, and never change once a Target has been handed out.
type extras struct {
	headers message.Headers
	pool    *pool.Pool
	hedge   time.Duration
	grouped bool // all is the members of group
	group   string
}

// changeExtras gives t extras of its own, and returns them.
func (t *Target) changeExtras() *extras {
	own := new(extras)
	if t.extras != nil {
		*own = *t.extras
	}
	t.extras = own
	return own
}

// All is every connection that is open when the call is made. A call to All
// when there is none succeeds.
func (r *RPC) All() Target { return Target{rpc: r, audience: allButListed} }

// To is the connections given. With none, a call goes to nobody. If one is nil
// or closed, a call reaches the others and returns an error.
func (r *RPC) To(conns ...*peer.Conn) Target {
	t := Target{rpc: r}.listing(conns)
	if t.conn != nil {
		t.session = r.sessions.of(t.conn)
	}
	return t
}

// Except is [RPC.All] without the connections given. A nil one is ignored, so
// Except(caller.Conn()) is everyone on a local call.
func (r *RPC) Except(conns ...*peer.Conn) Target { return r.All().listing(conns) }

// Local is this process. The arguments are copied as for any call, and the
// handler gets a nil [*Caller]. It runs before the call returns, and its error
// is the call's; with [Config.Polled] it runs in the next Poll.
func (r *RPC) Local() Target { return Target{rpc: r, audience: local} }

func (t Target) listing(conns []*peer.Conn) Target {
	for _, c := range conns {
		switch {
		case c == nil:
			t.listsNil = true
		case t.conns != nil:
			t.conns[c] = struct{}{}
		case t.conn == nil || t.conn == c:
			t.conn = c
		default:
			t.conns, t.conn = map[*peer.Conn]struct{}{t.conn: {}, c: {}}, nil
		}
	}
	return t
}

// Reliability sets whether and in what order one-way calls arrive. Requests are
// always reliable and ordered.
func (t Target) Reliability(r peer.Reliability) Target {
	t.reliability = r
	return t
}

// Priority sets the calls' share of a busy link.
func (t Target) Priority(p peer.Priority) Target {
	t.priority = p
	return t
}

// Channel sets the channel, from 0 to 31. Calls are ordered within a channel,
// and channels do not wait for each other.
func (t Target) Channel(channel int) Target {
	t.channel = channel
	return t
}

// On makes the calls method calls, on each recipient's object with obj's ID.
func (t Target) On(obj netid.Networked) Target {
	t.method, t.object, t.id = true, obj, 0
	return t
}

// OnID is like [Target.On], for an object that this machine need not have.
func (t Target) OnID(id netid.ID) Target {
	t.method, t.object, t.id = true, nil, id
	return t
}

// At attaches a time, to the microsecond, which a handler reads on its own
// clock with [Caller.Time]. The zero time attaches none.
func (t Target) At(when time.Time) Target {
	t.timed, t.micros = !when.IsZero(), when.UnixMicro()
	return t
}

// Receipt has fn told, once for each recipient of each one-way call, whether the
// call arrived or was lost. Arriving is not running: the call may still be
// refused, or dropped as overtaken. A call that returns an error having sent
// nothing, and a local one, has no receipts.
func (t Target) Receipt(fn func(conn *peer.Conn, arrived bool)) Target {
	t.receipt = fn
	return t
}

// Call is All().Call.
func (r *RPC) Call(name string, args ...any) error { return r.All().Call(name, args...) }

// Call makes a one-way call. It encodes the arguments before it returns, and
// never blocks. A failure at the other end goes to [RPC.OnError].
//
// If no recipient's send queue has room, it sends nothing and fails with
// [peer.ErrQueueFull]. If only some have none, it closes those connections as
// too slow, or skips them if the call is unreliable.
func (t Target) Call(name string, args ...any) error {
	return t.oneWay(context.Background(), 0, name, args, failAsFull)
}

// CallContext is like [Target.Call], but first waits until every recipient's
// queue has room. With a handler's context, where waiting could deadlock, it
// fails with errors.Busy instead; only the handler of a request that no other
// handler made, and that is not polled, may wait. Even that gets errors.Busy if
// no room comes for a second while other requests wait for its place.
func (t Target) CallContext(ctx context.Context, name string, args ...any) error {
	if handlerOf(ctx).scope > executor.InRequest {
		return t.oneWay(ctx, 0, name, args, failAsBusy)
	}
	return t.oneWay(ctx, 0, name, args, waitForRoom)
}

// idOf is NetworkID for an object that may be nil.
func idOf(obj netid.Networked) netid.ID {
	if v := reflect.ValueOf(obj); !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return 0
	}
	return obj.NetworkID()
}
