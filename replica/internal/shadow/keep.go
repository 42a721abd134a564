package shadow

import (
	"slices"

	"github.com/farcall/farcall/replica/internal/bitset"
	"github.com/farcall/farcall/replica/internal/shape"
)

// A client cannot be told what an absent object is, so only the server can fill
// in a reference when its object arrives. For an initial field, whose changes
// the client does not get, it needs the value that the client was sent.

// A keepsake is a copy of an initial field, shared by the clients that hold that value.
type keepsake struct {
	field
	index   int // in the type's fields
	clients bitset.Set
	next    *keepsake // a list costs the many objects that keep nothing one word
}

// Keep notes which values of the initial fields with references the client
// holds once it has d. It comes before the Write of each reliable Delta.
func (o *Object) Keep(d *Delta) {
	for i := range o.fields {
		def, f := &o.Type.Fields[i], &o.fields[i]
		switch {
		case !def.Initial || !def.Refs():
		case d.Audience.Meets(def.Live):
			o.release(d.Client, func(k *keepsake) bool { return k.index == i })
		case f.broken:
		case d.Audience.Meets(def.Needs) && (!d.Had.Meets(def.Needs) || f.at <= d.Since), // it gets this value, or came with it
			d.Had.Meets(def.Live) && f.at <= d.Base: // it has followed the changes up to this one
			o.keep(d.Client, i)
		}
	}
}

func (o *Object) keep(client, i int) {
	f := &o.fields[i]
	o.release(client, func(k *keepsake) bool { return k.index == i && k.at != f.at })
	k := o.kept
	for k != nil && (k.index != i || k.at != f.at) {
		k = k.next
	}
	if k == nil {
		k = &keepsake{field: f.clone(), index: i, next: o.kept}
		o.kept = k
	}
	k.clients.Add(client)
}

// Release forgets what was kept for a client that no longer has the object.
func (o *Object) Release(client int) { o.release(client, func(*keepsake) bool { return true }) }

func (o *Object) release(client int, which func(*keepsake) bool) {
	for link := &o.kept; *link != nil; {
		k := *link
		if which(k) {
			k.clients.Remove(client)
		}
		if k.clients.Empty() {
			*link = k.next
		} else {
			link = &k.next
		}
	}
}

// keptFor returns the value of field i that was kept for the client, or nil.
func (o *Object) keptFor(client, i int) *field {
	for k := o.kept; k != nil; k = k.next {
		if k.index == i && k.clients.Has(client) {
			return &k.field
		}
	}
	return nil
}

// clone copies what Write needs of f.
func (f *field) clone() field {
	c := field{at: f.at}
	c.value.Set(&f.value)
	p := f.parts
	if p == nil {
		return c
	}
	c.parts = &parts{exists: p.exists, length: p.length, floor: p.floor, items: slices.Clone(p.items)}
	for i := range p.members {
		c.parts.members = append(c.parts.members, p.members[i].clone())
	}
	for i := range p.items {
		it := &c.parts.items[i] // a key never changes, so it is shared
		it.value = shape.Value{}
		it.value.Set(&p.items[i].value)
	}
	return c
}
