package shadow

import (
	"math"
	"slices"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica/internal/bitio"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/replica/internal/shape"
)

// A Namer knows which objects a client may hear of, and by what name.
type Namer interface {
	// Knows reports whether the client may hear of the object.
	Knows(netid.ID) bool
	// ArrivedAfter reports whether the object came to the client after the version.
	ArrivedAfter(id netid.ID, version uint64) bool
	// WriteRef writes the client's name for the object, or nil if it may not hear of it.
	WriteRef(*bitio.Writer, netid.ID)
}

// A Delta asks for what brings one client's copy of an object up to date.
type Delta struct {
	Version  uint64          // the present
	Base     uint64          // the client has what had changed by this version
	Audience schema.Audience // the conditions that the client meets
	Had      schema.Audience // those that it met at Base
	Since    uint64          // the version at which it was sent the initial fields
	Resuming bool            // it was not entitled to all that happened since Base
	Reliable bool            // the delta also fills in references to objects that have arrived since Base
	Client   int             // a small number that tells the client from the others
	Names    Namer
	Form     *schema.Type // what the client has of the type; nil if all
	Whole    bool         // collections go whole, whatever their versions
	Tally    []int64      // if not nil, gains the bits written for each field
}

// A Summary describes what a Delta wrote.
type Summary struct {
	Newest uint64 // the latest version among the fields; 0 if there is no field
	// Unless Personal is set, an unreliable Delta writes the same bits for the
	// same Version and Audience if its Base is at least From and below To.
	From, To uint64
	Personal bool
}

// Write writes the fields that d asks for.
func (o *Object) Write(w *bitio.Writer, d *Delta) Summary {
	sum := Summary{To: math.MaxUint64}
	for i := range o.fields {
		def, f := &o.Type.Fields[i], &o.fields[i]
		form := def
		if d.Form != nil {
			form = &d.Form.Fields[i]
		}
		if form.Absent {
			continue
		}
		var kept *field
		if o.kept != nil && d.Reliable {
			if kept = o.keptFor(d.Client, i); kept != nil {
				f = kept
			}
		}
		base, at := d.choose(def, f, kept != nil)
		w.Bool(at != 0)
		if at == 0 {
			if d.Audience.Meets(def.Live) {
				sum.From = max(sum.From, f.at)
			}
			continue
		}
		start := w.Len()
		w.Count(d.Version - at)
		if def.Layout == schema.Single {
			d.writeElement(w, def, form, &f.value)
		} else {
			d.writeParts(w, def, form, f.parts, base)
			sum.From, sum.To = max(sum.From, d.Base), min(sum.To, d.Base+1)
		}
		sum.Newest, sum.To, sum.Personal = max(sum.Newest, at), min(sum.To, at), sum.Personal || form.Refs()
		if d.Tally != nil {
			d.Tally[i] += int64(w.Len() - start)
		}
	}
	return sum
}

// choose returns the version of the field that the client has, and the version
// to send it under, which is 0 if it is not to be sent. If kept, f is the
// value that was kept for the client.
func (d *Delta) choose(def *schema.Field, f *field, kept bool) (base, at uint64) {
	live := d.Audience.Meets(def.Live)
	switch {
	case f.broken || d.Whole && f.at == 0 || !d.Audience.Meets(def.Needs):
		return 0, 0
	case !d.Had.Meets(def.Needs) || live && !d.Had.Meets(def.Live):
		return 0, d.Version
	case !live && !kept && f.at > d.Since:
		return 0, 0
	case d.Reliable && def.Refs() && d.anyArrived(f):
		return d.Base, d.Version
	case d.Reliable && def.Refs() && !live && f.at > d.Base:
		// A client that has come back may hold an older value, under the later version at which its pointers were filled in.
		return d.Base, d.Version
	case f.at > d.Base:
		return d.Base, f.at
	}
	return 0, 0
}

func (d *Delta) anyArrived(f *field) bool {
	for v := range f.values() {
		if d.arrived(v) {
			return true
		}
	}
	return false
}

// refills reports whether an item refers to an object that has arrived since Base.
func (d *Delta) refills(it *item) bool {
	return !it.dead && (d.arrived(it.key) || d.arrived(&it.value))
}

func (d *Delta) arrived(v *shape.Value) bool {
	return v != nil && slices.ContainsFunc(v.Refs, func(id netid.ID) bool { return d.Names.ArrivedAfter(id, d.Base) })
}

func (d *Delta) writeValue(w *bitio.Writer, s *shape.Shape, v *shape.Value) {
	if s.Refs {
		w.Count(uint64(len(v.Refs)))
		for _, id := range v.Refs {
			d.Names.WriteRef(w, id)
		}
	}
	w.Append(v.Bits, v.Len)
}

// writeElement writes a Single's value, a List's run or a Map's value, in the form.
func (d *Delta) writeElement(w *bitio.Writer, def, form *schema.Field, v *shape.Value) {
	if form.Narrowed {
		var narrowed shape.Repacker
		narrowed.Add(v, &def.Value, &form.Value)
		v = narrowed.Value()
	}
	d.writeValue(w, &form.Value, v)
}

func (d *Delta) writeMembers(w *bitio.Writer, def, form *schema.Field, p *parts, base uint64) {
	forms := form.Members
	for i := range p.members {
		member, m := &def.Members[i], &p.members[i]
		if len(forms) == 0 || forms[0].Name != member.Name {
			continue
		}
		send := d.Whole || m.at > base || d.Reliable && member.Refs() && d.anyArrived(m)
		w.Bool(send)
		switch {
		case !send:
		case member.Layout == schema.Single:
			d.writeElement(w, member, &forms[0], &m.value)
		default:
			d.writeParts(w, member, &forms[0], m.parts, base)
		}
		forms = forms[1:]
	}
}

// pack adds a Struct's members to one value, for a form that has none of its collections.
func (p *parts) pack(into *shape.Repacker, def *schema.Field, form *shape.Shape) {
	forms := form.Members
	for i := range p.members {
		member, m := &def.Members[i], &p.members[i]
		switch {
		case len(forms) == 0 || forms[0].Name != member.Name:
			continue
		case member.Layout == schema.Single:
			into.Add(&m.value, &member.Value, &forms[0])
		default:
			m.parts.pack(into, member, &forms[0])
		}
		forms = forms[1:]
	}
}

func (d *Delta) writeParts(w *bitio.Writer, def, form *schema.Field, p *parts, base uint64) {
	if form.Layout == schema.Single {
		var packed shape.Repacker
		p.pack(&packed, def, &form.Value)
		d.writeValue(w, &form.Value, packed.Value())
		return
	}
	if def.Layout == schema.Struct {
		d.writeMembers(w, def, form, p, base)
		return
	}
	w.Bool(p.exists)
	if !p.exists {
		return
	}
	// A deleted key may have existed only while the client was not to see it.
	whole := d.Whole || base < p.floor || d.Resuming && slices.ContainsFunc(p.items, func(it item) bool { return it.dead && it.at > base })
	if def.Layout == schema.List {
		w.Count(uint64(p.length))
	} else {
		w.Bool(whole)
	}
	refill := d.Reliable && def.Refs()
	previous := -1
	for i := range p.items {
		it := &p.items[i]
		send := whole || it.at > base || refill && d.refills(it)
		switch {
		case !send:
		case def.Layout == schema.List:
			w.Bool(true)
			w.Count(uint64(i - previous - 1))
			d.writeElement(w, def, form, &it.value)
			previous = i
		case (!whole || !it.dead) && d.knowsAll(it.key):
			w.Bool(true)
			d.writeValue(w, def.Key, it.key)
			w.Bool(!it.dead)
			if !it.dead {
				d.writeElement(w, def, form, &it.value)
			}
		}
	}
	w.Bool(false)
}

func (d *Delta) knowsAll(v *shape.Value) bool {
	return !slices.ContainsFunc(v.Refs, func(id netid.ID) bool { return id != 0 && !d.Names.Knows(id) })
}
