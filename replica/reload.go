package replica

import (
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/schema"
)

// reload puts a client's load-time nodes back as they were loaded, since that is
// what a new server takes them to be.
func (m *mirror) reload() error {
	w := m.world
	var revived []event
	for i, n := range w.loaded {
		if !n.gone {
			continue
		}
		again := &Node{world: w, kind: LoadTimeNode, loadIndex: i, load: n.load}
		for _, old := range n.objects {
			o := newObject(again, old.typ, old.value)
			if err := w.add(o, old.id); err != nil {
				return err
			}
			o.loaded, again.objects = old.loaded, append(again.objects, o)
		}
		w.enlist(again, nil)
		w.loaded[i], revived = again, append(revived, event{kind: spawned, node: again})
	}
	for _, n := range w.loaded {
		var parent *Node
		if index := n.load.entry.Parent; index >= 0 {
			parent = w.loaded[index]
		}
		m.setParent(n, parent)
		for _, o := range n.objects {
			if err := m.restore(o, true); err != nil {
				return err
			}
		}
	}
	m.events = append(m.events, revived...)
	return nil
}

// restore gives a load-time object its loaded values. When joining, the fields
// with a condition are zeroed, as the server sends those that the client may see,
// and what changes is notified.
func (m *mirror) restore(o *object, joining bool) error {
	events := len(m.events)
	o.shadow, o.costs, o.batch, m.work = o.newShadow(), nil, 0, 0
	r := bitio.NewReader(o.loaded)
	m.update.Read(&r, o.typ.Type, loadVersion, m.readRef)
	if r.Err() == nil {
		m.apply(&r, o, false)
	}
	m.world.track(o)
	if !joining {
		m.events = m.events[:events]
		return r.Err()
	}
	for i := range o.typ.Fields {
		if o.typ.Fields[i].Needs == schema.Present {
			continue
		}
		if err := m.store(o, i, false); err != nil {
			return err
		}
	}
	return r.Err()
}
