package rpc3

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/identity"
	"github.com/farcall/farcall/internal/signature"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// StopSignal is what a slot returns to skip the remaining slots on this machine.
// It is not reported as an error.
var StopSignal = errors.New("stop the signal") //nolint:revive // like fs.SkipAll, it is no failure

// SlotPriority orders a slot among those of its name: higher runs first, and
// equals run in the order in which they were added. The default is 0.
func SlotPriority(priority int) Option {
	return func(o *options) { o.forSlot, o.priority = true, priority }
}

// BoundTo ties a slot to an object. The slot goes away when the object leaves
// its manager, and it is among those that a signal [Target.On] the object runs.
func BoundTo(obj netid.Networked) Option {
	return func(o *options) { o.forSlot, o.bound, o.object = true, true, obj }
}

type slot struct {
	*function
	removed atomic.Bool
}

// Slot adds fn to those that the signal of the name runs. fn is as for
// [RPC.Register], but has no result other than an error. Signals and functions
// do not share names.
func (r *RPC) Slot(name string, fn any, opts ...Option) (remove func(), err error) {
	f, err := newFunction(r.registry.rules, name, fn, signature.Function, opts)
	var record *identity.Record
	if err == nil && f.bound && idOf(f.object) != 0 {
		record = identity.Of(f.object)
	}
	switch {
	case err != nil:
	case f.streams != 0:
		err = fmt.Errorf("%v has a stream, which only a request can carry", f.Type)
	case f.Result != nil:
		err = fmt.Errorf("%v returns a value, which a signal has nobody to give to", f.Type)
	case f.expectsReceiver():
		err = fmt.Errorf("%v is a method expression, but a signal passes no receiver; "+
			"give the method of the object itself, as in Slot(name, obj.%s, rpc3.BoundTo(obj))", f.Type, signature.MethodOf(f.fn))
	case f.bound && record == nil:
		err = errors.New("the object that it is bound to is in no netid.Manager; add it first")
	}
	if err != nil {
		return nil, fmt.Errorf("rpc3: slot %q: %w", name, err)
	}

	s, e := &slot{function: f}, r.registry.ensure(name)
	e.signal.Store(true)
	unlist := e.slots.insert(s, func(other *slot) bool { return s.priority > other.priority })
	drop := func() {
		s.removed.Store(true)
		unlist()
	}
	if record == nil {
		return drop, nil
	}
	forget := record.OnRelease(drop)
	return func() {
		forget()
		drop()
	}, nil
}

// expectsReceiver reports whether a slot is a method expression that is bound to
// an object, which its author must expect to be passed as the receiver.
func (f *function) expectsReceiver() bool {
	return f.bound && signature.MethodOf(f.fn) != ""
}

// Signal is All().Signal.
func (r *RPC) Signal(name string, args ...any) error { return r.All().Signal(name, args...) }

// Signal runs this machine's slots of the name, then sends the signal to the
// recipients, which run theirs. With [Config.Polled], this machine's run in the
// next Poll. A local slot's error is returned, and the signal still goes out.
func (t Target) Signal(name string, args ...any) error {
	return t.oneWay(context.Background(), message.Signal, name, args, failAsFull)
}

// signal runs the slots, or only object's, and returns the first error.
func (x *execution) signal(ctx context.Context, e *entry, object netid.Networked) (first error) {
	for _, s := range e.slots.all() {
		if s.removed.Load() || object != nil && (!s.bound || s.object.NetworkID() != object.NetworkID()) {
			continue
		}
		err := x.invoke(ctx, s.function, s.object)
		if errors.Is(err, StopSignal) {
			break
		}
		if first != nil && err != nil { // the sender hears of one, and the rest must not vanish
			x.log().warn("farcall: slot failed", "error", failureOf(s.name, err, errors.HandlerFailed).Error())
		}
		first = cmp.Or(first, err)
	}
	return first
}
