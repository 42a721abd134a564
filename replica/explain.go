package replica

import (
	"fmt"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/shadow"
)

// A Reason says where a field's present value is on its way to a client.
type Reason uint8

// The reasons.
const (
	// NotReplicated: the object is not spawned on this server, or has no such tagged field.
	NotReplicated Reason = iota
	// NotJoined: the connection has ended, or no client world has joined through it.
	NotJoined
	// NotRelevant: the node, or one above it, is not relevant to the client.
	NotRelevant
	// Condition: the field's tag keeps the value from the client.
	Condition
	// Unsendable: the value cannot be encoded, as Tick's error said.
	Unsendable
	// Dormant: the value has changed while the node is dormant.
	Dormant
	// Pending: the value waits for the next Tick, or for the node's interval to pass.
	Pending
	// OverBudget: the last Tick had no room for it.
	OverBudget
	// InFlight: it has been sent, and the client has not yet acknowledged it.
	InFlight
	// Delivered: the client has it.
	Delivered
)

func (r Reason) String() string {
	return enumText(r, "not replicated", "not joined", "not relevant", "condition", "unsendable",
		"dormant", "pending", "over budget", "in flight", "delivered")
}

// An Explanation answers why a client does or does not have a value.
type Explanation struct {
	Reason Reason
	Tick   uint64 // if Delivered: the tick of the object's last update that the client has acknowledged
}

func (e Explanation) String() string {
	if e.Reason == Delivered {
		return fmt.Sprintf("delivered at tick %d", e.Tick)
	}
	return e.Reason.String()
}

// Explain tells a server why the client behind conn does or does not have the
// present value of obj's field. It changes nothing.
func (w *World) Explain(conn *peer.Conn, obj netid.Networked, field string) Explanation {
	o, i, err := w.findField(obj, field)
	if err != nil || w.server == nil {
		return Explanation{}
	}
	return w.server.byConn[conn].explain(o, w.present(o), i)
}

// present packs what o's struct holds now, and leaves its shadow alone.
func (w *World) present(o *object) *shadow.Object {
	now, errs := o.newShadow(), len(w.scanner.Errors)
	w.scanner.Scan(&now, loadVersion)
	w.scanner.Errors = w.scanner.Errors[:errs]
	return &now
}

// explain is safe on a nil feed.
func (f *feed) explain(o *object, now *shadow.Object, i int) Explanation {
	if f == nil || f.state == waiting || f.state == stopped {
		return Explanation{Reason: NotJoined}
	}
	v, _ := f.viewOf(o)
	reason := f.reason(o, v, now, i)
	if reason == Delivered {
		return Explanation{Reason: reason, Tick: v.tick}
	}
	return Explanation{Reason: reason}
}

func (f *feed) reason(o *object, v *view, now *shadow.Object, i int) Reason {
	n, def, audience := o.node, &o.typ.Fields[i], f.audience(o)
	at, unscanned := o.shadow.ChangedAt(i), !o.shadow.Same(now, i)
	switch {
	case !f.isRelevant(n):
		return NotRelevant
	case !audience.Meets(def.Needs):
		return Condition
	case now.Broken(i):
		return Unsendable
	case !f.has(n) && f.awaited.Has(n.slot):
		return OverBudget
	case !f.has(n):
		return Pending
	case !audience.Meets(def.Live) && (unscanned || at > v.since):
		return Condition
	case unscanned && !o.listed:
		return Dormant
	case unscanned || audience&def.Live != v.audience&def.Live:
		return Pending
	case at > v.sent && f.overBudget:
		return OverBudget
	case at > v.sent:
		return Pending
	case at > v.base || v.fence > f.confirmed:
		return InFlight
	}
	return Delivered
}
