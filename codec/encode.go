package codec

import (
	"reflect"
	"time"

	"github.com/farcall/farcall/codec/internal/wire"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/size"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/netid"
)

// An Encoder appends values to a buffer. The zero Encoder works. It keeps no
// state between calls, and is safe for concurrent use if Ref is.
type Encoder struct {
	Limits
	// Ref picks the ID that is written for an object, 0 meaning nil. The
	// default is the object's NetworkID.
	Ref func(netid.Networked) netid.ID
	// Dialect changes how Go types are written. The default, nil, changes nothing.
	Dialect *Dialect

	settings values.Settings
}

// AppendArrayLen appends the header of an array. The n values that are appended
// next are its elements, and lie one level deeper than their Encoder knows.
func AppendArrayLen(dst []byte, n int) []byte { return wire.AppendArrayLen(dst, n) }

// Append appends the encoding of v to dst. MaxSize bounds the length of the
// result, dst included. After an error it returns dst as it was.
func (e *Encoder) Append(dst []byte, v any) ([]byte, error) {
	limit := e.size()
	if out, ok := appendBasic(dst, v, limit); ok && len(out) <= limit && e.Dialect.keepsBasics() {
		return out, nil
	}
	return e.AppendValue(dst, reflect.ValueOf(v))
}

// appendBasic spares the commonest arguments the cost of reflection.
func appendBasic(dst []byte, v any, limit int) ([]byte, bool) {
	switch v := v.(type) {
	case int:
		return wire.AppendInt(dst, int64(v)), true
	case int32:
		return wire.AppendInt(dst, int64(v)), true
	case int64:
		return wire.AppendInt(dst, v), true
	case uint8:
		return wire.AppendUint(dst, uint64(v)), true
	case uint16:
		return wire.AppendUint(dst, uint64(v)), true
	case uint32:
		return wire.AppendUint(dst, uint64(v)), true
	case uint64:
		return wire.AppendUint(dst, v), true
	case float32:
		return wire.AppendFloat32(dst, v), true
	case float64:
		return wire.AppendFloat64(dst, v), true
	case bool:
		return wire.AppendBool(dst, v), true
	case string:
		if len(v) <= limit {
			return wire.AppendString(dst, v), true
		}
	case []byte:
		if len(v) <= limit {
			return wire.AppendBinary(dst, v), true
		}
	}
	return dst, false
}

// AppendValue is [Encoder.Append] for a reflect.Value. The zero Value is nil.
func (e *Encoder) AppendValue(dst []byte, v reflect.Value) ([]byte, error) {
	if !v.IsValid() {
		v = reflect.Zero(reflect.TypeFor[any]())
	}
	if !v.CanInterface() {
		return dst, failf("cannot send a %v that was read from an unexported field", v.Type()).finish(v.Type())
	}
	w := writer{buf: dst, maxSize: e.size(), maxDepth: e.depth(), ref: e.Ref, dialect: e.Dialect, Settings: e.settings}
	w.depth = w.Depth
	if err := w.dynamic(v); err != nil {
		return dst, err.finish(v.Type())
	}
	return w.buf, nil
}

// A writer is the state of one Append.
type writer struct {
	buf               []byte
	maxSize, maxDepth int
	ref               func(netid.Networked) netid.ID
	dialect           *Dialect
	values.Settings

	depth      int  // arrays, maps and Derefs that are open
	interfaces int  // interfaces that are open: these can form a cycle with no depth
	inDeref    bool // omit no field, or the receiver would keep its old value
	overwrites bool // the value is part of a Deref's object, and not behind a pointer, slice or map
}

// dynamic writes a value whose type no plan has vouched for.
func (w *writer) dynamic(v reflect.Value) *Error {
	p := w.dialect.planOf(v.Type())
	if err := p.refusal(sending); err != nil {
		return err
	}
	if p.doubtful {
		p.warn(w.Logger)
	}
	return w.value(p, v)
}

func (w *writer) value(p *plan, v reflect.Value) (err *Error) {
	switch p.form[sending] {
	case formBool:
		w.buf = wire.AppendBool(w.buf, v.Bool())
	case formInt:
		w.buf = wire.AppendInt(w.buf, v.Int())
	case formUint:
		w.buf = wire.AppendUint(w.buf, v.Uint())
	case formFloat32:
		w.buf = wire.AppendFloat32(w.buf, float32(v.Float()))
	case formFloat64:
		w.buf = wire.AppendFloat64(w.buf, v.Float())
	case formString:
		if err = w.room(p, v.Len()); err == nil {
			w.buf = wire.AppendString(w.buf, v.String())
		}
	case formByteArray:
		err = w.binary(p, addressable(v).Bytes())
	case formTime:
		t, _ := reflect.TypeAssert[time.Time](v)
		w.buf = wire.AppendTime(w.buf, t)
	case formContents:
		c, _ := reflect.TypeAssert[Contents](v)
		err = w.contents(c.obj)
	case formArray, formStruct:
		err = w.nested(p, v)
	default:
		overwrites := w.overwrites
		w.overwrites = false
		err = w.nillable(p, v)
		w.overwrites = overwrites
	}
	if err == nil && len(w.buf) > w.maxSize {
		return w.tooLarge(p)
	}
	return err
}

func (w *writer) nillable(p *plan, v reflect.Value) *Error {
	if isNil(v) || p.form[sending] == formRaw && v.Len() == 0 {
		w.buf = wire.AppendNil(w.buf)
		return nil
	}
	switch p.form[sending] {
	case formBytes:
		return w.binary(p, v.Bytes())
	case formSlice, formMap:
		return w.nested(p, v)
	case formPointer:
		return w.pointee(p.elem, v.Elem())
	case formInterface:
		return w.iface(p, v.Elem())
	case formRaw:
		return w.raw(p, v.Bytes())
	case formObject:
		return w.object(v)
	default:
		return w.marshal(p, v)
	}
}

// pointee writes what a pointer points to. Nil would arrive as a nil pointer, so
// a marshaler's nil is written as no bytes, if those are read as the same value.
func (w *writer) pointee(p *plan, v reflect.Value) *Error {
	start := len(w.buf)
	err := w.value(p, v)
	if err == nil && p.form[sending] >= formBinary && wire.Parse(w.buf[start:]).Kind == wire.Nil && p.emptyIsZero() {
		w.buf = wire.AppendBinaryLen(w.buf[:start], 0)
	}
	return err
}

// iface writes what an interface holds.
func (w *writer) iface(p *plan, held reflect.Value) *Error {
	if w.interfaces > 2*w.maxDepth {
		return w.tooDeep(held.Type())
	}
	if w.SameType && p.typ.NumMethod() > 0 && w.dialect.planOf(held.Type()).form[sending] != formObject {
		return failf("this %v holds a %v; only a networked object can fill an interface with methods", p.typ, held.Type())
	}
	w.interfaces++
	err := w.dynamic(held)
	w.interfaces--
	return err
}

func canBeNil(k reflect.Kind) bool {
	switch k {
	case reflect.Pointer, reflect.Slice, reflect.Map, reflect.Interface, reflect.Chan, reflect.Func:
		return true
	default:
		return false
	}
}

func isNil(v reflect.Value) bool { return canBeNil(v.Kind()) && v.IsNil() }

// addressable returns v, or a copy of it if v has no address.
func addressable(v reflect.Value) reflect.Value {
	if v.CanAddr() {
		return v
	}
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	return c
}

// room fails before n bytes are copied in vain.
func (w *writer) room(p *plan, n int) *Error {
	if n > w.maxSize-len(w.buf) {
		return w.tooLarge(p)
	}
	return nil
}

func (w *writer) tooLarge(p *plan) *Error {
	return failf("this %v makes the message larger than the limit of %d bytes", p.typ, w.maxSize).because(size.ErrTooLarge)
}

func (w *writer) tooDeep(t reflect.Type) *Error {
	return failf("this %v is part of a cycle, or nested deeper than the limit of %d", t, w.maxDepth)
}

func (w *writer) binary(p *plan, data []byte) *Error {
	err := w.room(p, len(data))
	if err == nil {
		w.buf = append(wire.AppendBinaryLen(w.buf, len(data)), data...)
	}
	return err
}

func (w *writer) raw(p *plan, data []byte) *Error {
	if err := w.room(p, len(data)); err != nil {
		return err
	}
	w.buf = append(w.buf, data...)
	return w.validate(p, data)
}

// validate checks bytes that the codec did not encode itself.
func (w *writer) validate(p *plan, data []byte) *Error {
	switch err := wire.Scan(data, w.maxDepth-w.depth); {
	case err == nil:
		return nil
	case errors.Is(err, wire.ErrTooDeep):
		return w.tooDeep(p.typ)
	default:
		return failf("a %v must encode as exactly one MessagePack value, such as an array: %v", p.typ, err)
	}
}

func (w *writer) nested(p *plan, v reflect.Value) (err *Error) {
	if w.depth >= w.maxDepth {
		return w.tooDeep(p.typ)
	}
	w.depth++
	switch p.form[sending] {
	case formStruct:
		err = w.fields(p, v)
	case formMap:
		err = w.entries(p, v)
	default:
		err = w.elements(p, v)
	}
	w.depth--
	return err
}

func (w *writer) elements(p *plan, v reflect.Value) *Error {
	n := v.Len()
	if err := w.room(p, n); err != nil {
		return err
	}
	w.buf = wire.AppendArrayLen(w.buf, n)
	for i := range n {
		if err := w.value(p.elem, v.Index(i)); err != nil {
			return err.atIndex(i)
		}
	}
	return nil
}

func (w *writer) entries(p *plan, v reflect.Value) *Error {
	w.buf = wire.AppendMapLen(w.buf, v.Len())
	if v.Len() == 0 {
		return nil
	}
	key, elem := reflect.New(p.key.typ).Elem(), reflect.New(p.elem.typ).Elem()
	for it := v.MapRange(); it.Next(); {
		key.SetIterKey(it)
		elem.SetIterValue(it)
		if err := w.key(p.key, key); err != nil {
			return err.at(stepKey)
		}
		if err := w.value(p.elem, elem); err != nil {
			return err.atKey(key)
		}
	}
	return nil
}

func (w *writer) key(p *plan, v reflect.Value) *Error {
	start := len(w.buf)
	err := w.value(p, v)
	if err != nil || !w.SameType || w.interfaces == 0 && p.form[sending] != formInterface {
		return err
	}
	// The receiver has no type for this key, and would make it a slice or a map.
	if k := wire.Parse(w.buf[start:]).Kind; k == wire.Array || k == wire.Map || k == wire.Binary {
		return failf("%s cannot be a map key in an interface", describe(w.buf[start:]))
	}
	return nil
}
