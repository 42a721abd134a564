package codec

import (
	"reflect"

	"github.com/farcall/farcall/codec/internal/wire"
)

func (d *Decoder) slice(p *plan, v reflect.Value, h wire.Head) *Error {
	if h.IsText() && p.form[receiving] == formBytes {
		b, err := d.own(d.payload(h))
		v.SetBytes(b)
		return err
	}
	if h.Kind != wire.Array {
		return d.mismatch(p.typ, "")
	}
	if err := d.charge(h.N, p.elem.typ.Size()); err != nil {
		return err
	}
	if h.N == 0 {
		v.Set(p.empty)
	} else {
		v.SetZero()
		v.Grow(int(h.N)) // one allocation, where MakeSlice takes two
		v.SetLen(int(h.N))
	}
	return d.elements(p, v, h, (*Decoder).value)
}

func (d *Decoder) array(p *plan, v reflect.Value, h wire.Head) *Error {
	if h.IsText() && p.form[receiving] == formByteArray && h.N == uint64(v.Len()) {
		copy(v.Bytes(), d.payload(h))
		return nil
	}
	return d.elements(p, v, h, (*Decoder).value)
}

// elements reads an array exactly as long as v, passing each element of v to read.
func (d *Decoder) elements(p *plan, v reflect.Value, h wire.Head, read func(*Decoder, *plan, reflect.Value) *Error) *Error {
	if h.Kind != wire.Array || h.N != uint64(v.Len()) {
		return d.mismatch(p.typ, "")
	}
	d.pos += int(h.Size)
	for i := range int(h.N) {
		if err := read(d, p.elem, v.Index(i)); err != nil {
			return err.atIndex(i)
		}
	}
	return nil
}

func (d *Decoder) entries(p *plan, v reflect.Value, h wire.Head) *Error {
	if err := d.chargeMap(h.N, p.key.typ.Size(), p.elem.typ.Size()); err != nil {
		return err
	}
	d.pos += int(h.Size)
	v.Set(reflect.MakeMapWithSize(p.typ, int(h.N)))
	if h.N == 0 {
		return nil
	}
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for range h.N {
		key.SetZero()
		elem.SetZero()
		keep, err := d.key(p.key, key)
		if err != nil {
			return err.at(stepKey)
		}
		if err := d.value(p.elem, elem); err != nil {
			return err.atKey(key)
		}
		if keep {
			v.SetMapIndex(key, elem)
		}
	}
	return nil
}

// key reads a map's key. The entry is not kept if the key is an object that is
// absent here: all such entries would fall together under nil.
func (d *Decoder) key(p *plan, v reflect.Value) (keep bool, err *Error) {
	start := d.pos
	if err := d.value(p, v); err != nil {
		return false, err
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return !wire.Parse(d.data[start:]).IsObject() && !p.typ.Implements(networkedType), nil
		}
	case reflect.Struct, reflect.Array:
	default:
		return true, nil
	}
	if !v.Comparable() {
		return false, failf("expected a map key, got %s, which cannot be one", describe(d.data[start:]))
	}
	return true, nil
}

// fields reads a struct, passing each field that v has to read, and skipping the others.
func (d *Decoder) fields(p *plan, v reflect.Value, h wire.Head, read func(*Decoder, *field, reflect.Value) *Error) *Error {
	// Unless the struct asks for it, only an exact count suggests that an array is meant for it.
	if h.Kind != wire.Map && (h.Kind != wire.Array || !p.asArray && h.N != uint64(len(p.fields))) {
		return d.mismatch(p.typ, "")
	}
	d.pos += int(h.Size)
	for i := range int(h.N) {
		if h.Kind == wire.Map {
			name := d.peek()
			if !name.IsText() {
				return failf("expected the name of a field of %v, got %s", p.typ, describe(d.data[d.pos:]))
			}
			i = p.find(d.payload(name), i)
		}
		if i >= len(p.fields) {
			d.skip()
		} else if err := read(d, &p.fields[i], v); err != nil {
			return err.atField(&p.fields[i])
		}
	}
	return nil
}

// find returns the index of the named field, or len(p.fields).
func (p *plan) find(name []byte, likely int) int {
	if likely < len(p.fields) && p.fields[likely].Name == string(name) {
		return likely
	}
	if i, ok := p.byName[string(name)]; ok {
		return i
	}
	return len(p.fields)
}

func (d *Decoder) fillField(f *field, owner reflect.Value) *Error {
	if d.absent(f) {
		return nil
	}
	v, ok := f.Index.In(owner)
	for ; !ok; v, ok = f.Index.In(owner) {
		if err := d.allocate(v); err != nil {
			return err
		}
	}
	return d.value(f.plan, v)
}

// absent consumes the nil that stands for a field behind a nil embedded pointer.
func (d *Decoder) absent(f *field) bool {
	if f.Indirect && d.peek().Kind == wire.Nil {
		d.pos++
		return true
	}
	return false
}
