package codec

import (
	"bytes"
	"reflect"
	"time"

	"github.com/farcall/farcall/codec/internal/wire"
	"github.com/farcall/farcall/errors"
)

// A Decoder reads the values of one message after another. The zero Decoder
// works. It is for one goroutine at a time. After an error it refuses to go on,
// and has nothing to commit, until the next Reset.
type Decoder struct {
	Limits
	// Objects finds the objects that a message refers to. With none, the
	// default, a reference is an [errors.NetworkIDManagerUnavailable].
	Objects Resolver
	// AllowDeref lets a message overwrite objects, through Commit. By default
	// that is [errors.Forbidden].
	AllowDeref bool
	// Reserve, if set, is asked for memory before it is allocated, in steps of
	// at least 64 KiB, once a message has used its first 64 KiB. If it returns
	// false, decoding fails with [errors.Busy].
	Reserve func(bytes int) bool
	// Dialect changes how Go types are read. The default, nil, changes nothing.
	Dialect *Dialect

	sameType bool // the sender has the type that is decoded into

	data     []byte
	pos      int
	used     uint64 // memory charged to this message
	reserved uint64 // memory that Reserve has granted
	staged   []assignment
	failed   error
}

// Reset starts on a message, and forgets the last one and its staged Derefs.
// It fails unless data is exactly one well-formed value within the limits. The
// caller must leave data alone while it is being decoded.
func (d *Decoder) Reset(data []byte) error {
	d.data, d.pos, d.used, d.reserved, d.failed = nil, 0, 0, 0, nil
	d.staged = nil
	if len(data) == 0 {
		return d.stop(errEmpty)
	}
	if len(data) > d.size() {
		return d.stop(failf("a message of %d bytes is larger than the limit of %d", len(data), d.size()))
	}
	if err := wire.Scan(data, d.depth()); err != nil {
		if errors.Is(err, wire.ErrTooDeep) {
			return d.stop(failf("the message is nested deeper than the limit of %d", d.depth()))
		}
		return d.stop(failf("malformed message: %v", err))
	}
	d.data = data
	return nil
}

// errEmpty is shared, so that Reset(nil) lets go of a message for free.
var errEmpty = &Error{Reason: "malformed message: it is empty"}

func (d *Decoder) stop(err error) error {
	d.data, d.pos, d.failed = nil, 0, err
	d.staged = nil
	return err
}

// exhausted is the error for reading when nothing is left.
func (d *Decoder) exhausted() error {
	if d.failed != nil {
		return d.failed
	}
	return d.stop(failf("expected a value, got the end of the message"))
}

// ArrayLen consumes the header of an array, so that its elements can be decoded
// one by one.
func (d *Decoder) ArrayLen() (int, error) {
	if d.pos == len(d.data) {
		return 0, d.exhausted()
	}
	h := d.peek()
	if h.Kind != wire.Array {
		return 0, d.stop(failf("expected an array, got %s", describe(d.data[d.pos:])))
	}
	d.pos += int(h.Size)
	return int(h.N), nil
}

// Decode reads the next value into *ptr, which it overwrites whole. The result
// shares no memory with the message or with what *ptr held. After an error,
// *ptr may be partly filled.
func (d *Decoder) Decode(ptr any) error {
	if d.Dialect.keepsBasics() && d.decodeBasic(ptr) {
		return nil
	}
	v := reflect.ValueOf(ptr)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return d.stop(failf("Decode needs a non-nil pointer, got %T", ptr))
	}
	return d.DecodeValue(v.Elem())
}

// decodeBasic spares the commonest parameters the cost of reflection. It leaves
// conversions and errors to the general path.
func (d *Decoder) decodeBasic(ptr any) bool {
	h := d.peek()
	switch p := ptr.(type) {
	case *int:
		return storeInteger(d, p, h)
	case *int32:
		return storeInteger(d, p, h)
	case *int64:
		return storeInteger(d, p, h)
	case *uint8:
		return storeInteger(d, p, h)
	case *uint16:
		return storeInteger(d, p, h)
	case *uint32:
		return storeInteger(d, p, h)
	case *uint64:
		return storeInteger(d, p, h)
	case *float32:
		return h.Kind == wire.Float32 && store(d, p, h, float32(h.Float()))
	case *float64:
		return h.IsFloat() && store(d, p, h, h.Float())
	case *bool:
		return h.Kind == wire.Bool && store(d, p, h, h.N != 0)
	case *string:
		if p == nil || !h.IsText() || !d.covered(h.N) {
			return false
		}
		*p = string(d.payload(h))
		return true
	default:
		return false
	}
}

func storeInteger[T int | int32 | int64 | uint8 | uint16 | uint32 | uint64](d *Decoder, p *T, h wire.Head) bool {
	n := T(h.N)
	return uint64(n) == h.N && (h.Kind == wire.Uint && n >= 0 || h.Kind == wire.Int && n < 0) && store(d, p, h, n)
}

func store[T any](d *Decoder, p *T, h wire.Head, v T) bool {
	if p == nil {
		return false
	}
	*p = v
	d.pos += int(h.Size)
	return true
}

// DecodeValue is [Decoder.Decode] into a settable value.
func (d *Decoder) DecodeValue(v reflect.Value) error {
	if d.pos == len(d.data) {
		return d.exhausted()
	}
	if !v.CanSet() {
		return d.stop(failf("DecodeValue needs a settable value"))
	}
	p := d.Dialect.planOf(v.Type())
	err := p.refusal(receiving)
	if err == nil {
		if p.form[receiving] > formBytes {
			v.SetZero()
		}
		err = d.value(p, v)
	}
	if err != nil {
		return d.stop(err.finish(p.typ))
	}
	return nil
}

// The message has been scanned, so the methods below trust its lengths and depth.

func (d *Decoder) peek() wire.Head { return wire.Parse(d.data[d.pos:]) }

// payload consumes the string, binary or extension that h opens.
func (d *Decoder) payload(h wire.Head) []byte {
	start := d.pos + int(h.Size)
	d.pos = start + int(h.N)
	return d.data[start:d.pos:d.pos]
}

// skip consumes the next value, whatever it is, and returns its bytes.
func (d *Decoder) skip() []byte {
	start := d.pos
	d.pos += wire.Len(d.data[start:])
	return d.data[start:d.pos:d.pos]
}

func (d *Decoder) own(b []byte) ([]byte, *Error) {
	if err := d.charge(uint64(len(b)), 1); err != nil {
		return nil, err
	}
	return bytes.Clone(b), nil
}

// mismatch says that the next value is no t. The remark may be empty.
func (d *Decoder) mismatch(t reflect.Type, remark string) *Error {
	if p := d.Dialect.planOf(t); remark == "" && p.unpaired && p.form[receiving] < formCustom {
		remark = "; it has " + p.form[sending].method(sending) + " but no " + p.form[sending].method(receiving)
	}
	return failf("expected %v, got %s%s", t, describe(d.data[d.pos:]), remark)
}

// value reads the next value into v, which is zero unless a struct names a field twice.
func (d *Decoder) value(p *plan, v reflect.Value) *Error {
	h, f := d.peek(), p.form[receiving]
	if h.Kind == wire.Nil && f != formRaw {
		return d.null(p, v)
	}
	switch f {
	case formBool:
		if h.Kind == wire.Bool {
			v.SetBool(h.N != 0)
			d.pos++
			return nil
		}
	case formInt, formUint, formFloat32, formFloat64:
		return d.number(p, v, h)
	case formString:
		if h.IsText() {
			s, err := d.text(h)
			v.SetString(s)
			return err
		}
	case formBytes, formSlice:
		return d.slice(p, v, h)
	case formByteArray, formArray:
		return d.array(p, v, h)
	case formMap:
		if h.Kind == wire.Map {
			return d.entries(p, v, h)
		}
	case formStruct:
		return d.fields(p, v, h, false)
	case formPointer:
		if err := d.allocate(v); err != nil {
			return err
		}
		return d.value(p.elem, v.Elem())
	case formInterface:
		return d.iface(p, v, h)
	case formTime:
		t, _ := reflect.TypeAssert[*time.Time](v.Addr())
		return d.timestamp(t, h)
	case formRaw:
		b, err := d.own(d.skip())
		v.SetBytes(b)
		return err
	case formObject:
		return d.object(p.typ, v, h)
	case formContents:
		return failf("%v is only for sending; receive a pointer to the object", p.typ)
	default:
		return d.unmarshal(p, v, h)
	}
	return d.mismatch(p.typ, "")
}

func (d *Decoder) null(p *plan, v reflect.Value) *Error {
	if !p.takesNil() {
		return d.mismatch(p.typ, "")
	}
	v.SetZero()
	d.pos++
	return nil
}

// takesNil reports whether nil stands for the type's zero value.
func (p *plan) takesNil() bool {
	return canBeNil(p.typ.Kind()) || p.form[receiving] >= formCustom && p.zeroIsNil()
}

func (d *Decoder) text(h wire.Head) (string, *Error) {
	if err := d.charge(h.N, 1); err != nil {
		return "", err
	}
	return string(d.payload(h)), nil
}

func (d *Decoder) timestamp(t *time.Time, h wire.Head) *Error {
	if h.Kind == wire.String {
		return protect(timeType, "UnmarshalText", func() error { return t.UnmarshalText(bytes.Clone(d.payload(h))) })
	}
	if !h.IsExt(wire.ExtTime) {
		return d.mismatch(timeType, "")
	}
	var ok bool
	if *t, ok = wire.Time(d.payload(h)); !ok {
		return failf("expected %v, got a malformed timestamp", timeType)
	}
	return nil
}

// allocate points the pointer v at a new value.
func (d *Decoder) allocate(v reflect.Value) *Error {
	t := v.Type().Elem()
	err := d.charge(1, t.Size())
	if err == nil {
		v.Set(reflect.New(t))
	}
	return err
}
