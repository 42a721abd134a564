package codec

import (
	"bytes"
	"fmt"
	"reflect"

	"github.com/farcall/farcall/codec/internal/wire"
	"github.com/farcall/farcall/internal/layout"
)

// Check is like the function [Check], for values that travel in the dialect d.
func (d *Dialect) Check(t reflect.Type) error {
	return d.check(t, func(*plan) bool { return true })
}

// check refuses a type that cannot travel, and one that leads to a type which
// cannot read what it writes, if that matters.
func (d *Dialect) check(t reflect.Type, matters func(*plan) bool) error {
	if t == nil {
		return nil // the type of an untyped nil
	}
	p := d.planOf(t)
	for _, dir := range []direction{sending, receiving} {
		if err := p.refusal(dir); err != nil {
			return err.finish(t)
		}
	}
	if !p.doubtful {
		return nil
	}
	return p.search(sending, func(p *plan) *Error {
		if p.mismatch != nil && matters(p) && p.mismatch() != "" {
			return failf("%v cannot travel: %s", p.typ, p.mismatch())
		}
		return nil
	}).finish(t)
}

// encodesZeroAsNil tells whether nil is a value of a type with its own
// unmarshaler, such as an optional number.
func (d *Dialect) encodesZeroAsNil(t reflect.Type) bool {
	b, err := (&Encoder{Dialect: d}).AppendValue(nil, reflect.Zero(t))
	return err == nil && wire.Parse(b).Kind == wire.Nil
}

func (d *Dialect) decodesEmptyAsZero(t reflect.Type) bool {
	v, ok := d.tryDecode(wire.AppendBinaryLen(nil, 0), t)
	return ok && v.IsZero()
}

func (d *Dialect) tryDecode(data []byte, t reflect.Type) (v reflect.Value, ok bool) {
	v, decoder := reflect.New(t).Elem(), Decoder{Dialect: d}
	return v, decoder.Reset(data) == nil && decoder.DecodeValue(v) == nil
}

// findMismatch says why a type with half a marshaler cannot read what it
// writes, or returns "". Only trying can tell: a MarshalText that returns a
// string type's own text needs no UnmarshalText.
func (d *Dialect) findMismatch(p *plan) string {
	out, in := p.form[sending], p.form[receiving]
	// An unmarshaler that is given a type's own bytes can fail only by finding them invalid.
	validates := (out == formString || out == formBytes || out == formByteArray) && in >= formBinary
	written, arrived, changed := false, false, false
	for _, sent := range []reflect.Value{reflect.Zero(p.typ), sampleOf(p.typ, d.layout())} {
		data, err := (&Encoder{Dialect: d}).AppendValue(nil, sent)
		if err != nil || wire.Parse(data).Kind == wire.Nil {
			continue
		}
		written = true
		if got, ok := d.tryDecode(data, p.typ); ok {
			arrived = true
			changed = changed || d.differs(p, sent, got, data)
		}
	}
	// A marshaler that takes only certain strings has shown nothing, and a string can hold what it writes.
	untried := !written && p.readsOwnTextByKind()
	switch {
	case !changed && (arrived || validates || untried || p.hasOptionalReader()):
		return ""
	case out >= formCustom:
		return fmt.Sprintf("it has %s but no %s, so it cannot read what it writes; add that method, or supply a codec.Encoding",
			out.method(sending), out.method(receiving))
	default:
		return fmt.Sprintf("it has %s but no %s, so it does not arrive as it is sent; add that method, or supply a codec.Encoding",
			in.method(receiving), in.method(sending))
	}
}

// differs reports whether a value that was sent as data has changed on the way.
// An unmarshaler may fill in what its type does not send, such as a cache.
func (d *Dialect) differs(p *plan, sent, got reflect.Value, data []byte) bool {
	if p.form[sending] >= formCustom {
		return !reflect.DeepEqual(sent.Interface(), got.Interface())
	}
	again, err := (&Encoder{Dialect: d}).AppendValue(nil, got)
	return err != nil || !bytes.Equal(again, data)
}

// sampleOf returns a t whose numbers, bools, strings and bytes are not zero, as
// far as they can be reached without a pointer or a tag that withholds them.
func sampleOf(t reflect.Type, rules layout.Rules) reflect.Value {
	v := reflect.New(t).Elem()
	fill(v, rules)
	return v
}

func fill(v reflect.Value, rules layout.Rules) {
	const text = " Sample text" // changed by trimming, and by folding to either case
	switch {
	case !v.CanSet():
	case v.CanInt():
		v.SetInt(1)
	case v.CanUint():
		v.SetUint(1)
	case v.CanFloat():
		v.SetFloat(1.5)
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case v.Kind() == reflect.String:
		v.SetString(text)
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes([]byte(text))
	case v.Kind() == reflect.Array && v.Len() > 0:
		fill(v.Index(0), rules)
	case v.Kind() == reflect.Struct:
		for f, member := range v.Fields() {
			if rules.Travels(f) {
				fill(member, rules)
			}
		}
	}
}
