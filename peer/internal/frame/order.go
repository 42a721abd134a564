package frame

import (
	"cmp"
	"errors"
	"slices"
)

// An order puts one channel's messages in the order in which they may run.
type order struct {
	next  uint64   // the ordered message that is due
	floor position // sequenced messages before this have been overtaken
	// Early arrivals, by the number of ordered messages before them.
	ordered   map[uint64][]byte
	sequenced map[uint64][]early
}

type early struct {
	Delivery
	at position
}

// arrive takes a whole message, and delivers all that it makes due.
func (r *Receiver) arrive(d Delivery, at position) error {
	o := &r.orders[d.Channel]
	switch {
	case d.Mode == Control:
		r.sink.Deliver(d)
	case d.Mode == ReliableOrdered:
		return r.arriveOrdered(o, d, at.ordered)
	case d.Mode.sequenced() && at.ordered > o.next:
		if o.sequenced == nil {
			o.sequenced = map[uint64][]early{}
		}
		o.sequenced[at.ordered] = append(o.sequenced[at.ordered], early{d, at})
	default:
		r.deliver(o, d, at)
	}
	return nil
}

func (r *Receiver) arriveOrdered(o *order, d Delivery, number uint64) error {
	if number != o.next {
		if _, twice := o.ordered[number]; twice || number < o.next {
			return errors.New("ordered message sent twice")
		}
		if o.ordered == nil {
			o.ordered = map[uint64][]byte{}
		}
		o.ordered[number] = d.Data
		return nil
	}
	for due := true; due; {
		r.deliver(o, d, position{ordered: o.next})
		o.next++
		if o.sequenced != nil {
			waiting, _ := take(&o.sequenced, o.next)
			slices.SortFunc(waiting, func(a, b early) int { return cmp.Compare(a.at.sequenced, b.at.sequenced) })
			for _, e := range waiting {
				r.deliver(o, e.Delivery, e.at)
			}
		}
		if o.ordered == nil {
			break
		}
		d.Data, due = take(&o.ordered, o.next)
	}
	return nil
}

// deliver passes a message on, unless it is sequenced and has been overtaken.
func (r *Receiver) deliver(o *order, d Delivery, at position) {
	if d.Mode.sequenced() && at.before(o.floor) {
		r.Release(d.Mode, d.Channel, len(d.Data))
		return
	}
	if after := at.after(d.Mode); o.floor.before(after) {
		o.floor = after
	}
	r.sink.Deliver(d)
}

// take removes a key from a map, and lets go of the map once it is empty.
func take[V any](m *map[uint64]V, key uint64) (V, bool) {
	v, ok := (*m)[key]
	delete(*m, key)
	if len(*m) == 0 {
		*m = nil
	}
	return v, ok
}
