// Package shape packs Go values into bits. A [Shape] describes the packing
// well enough to read the bits without the Go type.
package shape

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/farcall/farcall/netid"
)

// A Kind is a way to pack a value. Its number is part of the wire format.
type Kind uint8

// The kinds. Each takes at least one bit or one reference, so the size of a
// decoded value is bounded by that of its input.
const (
	Bool Kind = iota
	Int
	Uint
	Float
	Quantised
	String
	Ref // a pointer to a networked object
	Array
	Struct
	Opaque // anything else, as MessagePack
)

// A Shape says how values of one type are packed. Its exported fields travel
// in the schema.
type Shape struct {
	Kind    Kind    `msgpack:"kind"`
	Name    string  `msgpack:"name,omitempty"`    // of a struct's member
	Bits    int     `msgpack:"bits,omitempty"`    // a number's width; 0 for Quantised with no range
	Step    float64 `msgpack:"step,omitempty"`    // Quantised
	Low     int64   `msgpack:"low,omitempty"`     // Quantised with a range: its ends, in steps
	High    int64   `msgpack:"high,omitempty"`    //
	Len     int     `msgpack:"len,omitempty"`     // Array
	Members []Shape `msgpack:"members,omitempty"` // a Struct's members, or an Array's one element
	Type    string  `msgpack:"type,omitempty"`    // Opaque: the structure of the type
	Refs    bool    `msgpack:"refs,omitempty"`    // a value may refer to networked objects

	index int // of a member in its Go struct
}

var (
	networked  = reflect.TypeFor[netid.Networked]()
	objectType = reflect.TypeFor[netid.Object]()
	marshalers = []reflect.Type{
		reflect.TypeFor[msgpack.CustomEncoder](), reflect.TypeFor[msgpack.Marshaler](),
		reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.TextMarshaler](),
	}
)

// Marshals reports whether t has its own encoding.
func Marshals(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.NumMethod() > 0 && slices.ContainsFunc(marshalers, pointer.Implements)
}

// Of returns the shape of t, a type that the codec takes. Floats are packed as
// quant says, unless it is nil.
func Of(t reflect.Type, quant *Shape) Shape {
	switch k := t.Kind(); {
	case IsRef(t):
		return Shape{Kind: Ref, Refs: true}
	case Marshals(t):
	case k == reflect.Bool:
		return Shape{Kind: Bool}
	case k >= reflect.Int && k <= reflect.Int64:
		return Shape{Kind: Int, Bits: width(t)}
	case k >= reflect.Uint && k <= reflect.Uintptr:
		return Shape{Kind: Uint, Bits: width(t)}
	case k == reflect.Float32 || k == reflect.Float64:
		if quant != nil {
			return *quant
		}
		return Shape{Kind: Float, Bits: t.Bits()}
	case k == reflect.String:
		return Shape{Kind: String}
	case k == reflect.Array && t.Len() > 0:
		elem := Of(t.Elem(), quant)
		return Shape{Kind: Array, Len: t.Len(), Members: []Shape{elem}, Refs: elem.Refs}
	case k == reflect.Struct:
		if s, ok := ofStruct(t, quant); ok {
			return s
		}
	}
	var d describer
	d.describe(t)
	return Shape{Kind: Opaque, Type: d.text.String(), Refs: d.refs}
}

// IsRef reports whether a t travels as the ID of a networked object.
func IsRef(t reflect.Type) bool {
	if t.Kind() == reflect.Pointer {
		return reflect.PointerTo(t.Elem()).Implements(networked)
	}
	return t.Kind() == reflect.Interface && t.Implements(networked)
}

// width is the same for int and uint on every machine, so that their schemas agree.
func width(t reflect.Type) int {
	if k := t.Kind(); k == reflect.Int || k == reflect.Uint || k == reflect.Uintptr {
		return 64
	}
	return t.Bits()
}

// Travels reports whether f is sent as part of its struct.
func Travels(f reflect.StructField) bool {
	embedded := f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer)
	return (f.IsExported() || embedded) && f.Type != objectType && f.Tag.Get("msgpack") != "-"
}

func ofStruct(t reflect.Type, quant *Shape) (s Shape, ok bool) {
	s.Kind = Struct
	for f := range t.Fields() {
		if !Travels(f) {
			continue
		}
		member := Of(f.Type, quant)
		if !f.IsExported() && member.Kind != Struct {
			continue // the codec takes such an embedded field only if nothing in it travels
		}
		member.Name, member.index = f.Name, f.Index[0]
		s.Members = append(s.Members, member)
		s.Refs = s.Refs || member.Refs
	}
	return s, len(s.Members) > 0
}

// A describer spells out a type's structure without the names of Go types,
// which may differ between two programs that agree on the wire.
type describer struct {
	text strings.Builder
	seen map[reflect.Type]int
	refs bool
}

func (d *describer) describe(t reflect.Type) {
	if n, ok := d.seen[t]; ok {
		fmt.Fprintf(&d.text, "#%d", n)
		return
	}
	if d.seen == nil {
		d.seen = map[reflect.Type]int{}
	}
	d.seen[t] = len(d.seen)
	defer delete(d.seen, t)

	switch k := t.Kind(); {
	case IsRef(t):
		d.refs = true
		d.text.WriteString("ref")
	case k == reflect.Interface:
		d.refs = true
		d.text.WriteString("any")
	case Marshals(t):
		d.text.WriteString("custom")
	case k == reflect.Pointer:
		d.around("*", t.Elem())
	case k == reflect.Slice:
		d.around("[]", t.Elem())
	case k == reflect.Array:
		d.around(fmt.Sprintf("[%d]", t.Len()), t.Elem())
	case k == reflect.Map:
		d.around("map[", t.Key())
		d.around("]", t.Elem())
	case k == reflect.Struct:
		d.text.WriteString("{")
		for f := range t.Fields() {
			if Travels(f) {
				d.around(f.Name+" ", f.Type)
				d.text.WriteString(";")
			}
		}
		d.text.WriteString("}")
	default:
		d.text.WriteString(k.String())
	}
}

func (d *describer) around(prefix string, t reflect.Type) {
	d.text.WriteString(prefix)
	d.describe(t)
}

// Has reports whether s, or a shape inside it, is of kind k.
func (s *Shape) Has(k Kind) bool {
	for i := range s.Members {
		if s.Members[i].Has(k) {
			return true
		}
	}
	return s.Kind == k
}

// Validate checks a shape that came from the network.
func (s *Shape) Validate() error {
	ok := true
	switch s.Kind {
	case Bool, String, Ref, Opaque:
	case Int, Uint:
		ok = s.Bits == 8 || s.Bits == 16 || s.Bits == 32 || s.Bits == 64
	case Float:
		ok = s.Bits == 32 || s.Bits == 64
	case Quantised:
		ok = s.Step > 0 && s.Bits >= 0 && s.Bits <= 64
	case Array:
		ok = s.Len > 0 && len(s.Members) == 1
	case Struct:
		ok = len(s.Members) > 0
	default:
		ok = false
	}
	if !ok {
		return errors.New("a value has an impossible shape")
	}
	for i := range s.Members {
		if err := s.Members[i].Validate(); err != nil {
			return err
		}
	}
	return nil
}

// String spells out all that two ends must agree on.
func (s *Shape) String() string {
	switch s.Kind {
	case Bool:
		return "bool"
	case Int:
		return fmt.Sprint("int", s.Bits)
	case Uint:
		return fmt.Sprint("uint", s.Bits)
	case Float:
		return fmt.Sprint("float", s.Bits)
	case Quantised:
		if s.Bits == 0 {
			return fmt.Sprintf("float(step %v)", s.Step)
		}
		return fmt.Sprintf("float(step %v, steps %d to %d, %d bits)", s.Step, s.Low, s.High, s.Bits)
	case String:
		return "string"
	case Ref:
		return "ref"
	case Array:
		return fmt.Sprintf("[%d]%s", s.Len, &s.Members[0])
	case Struct:
		members := make([]string, len(s.Members))
		for i := range s.Members {
			members[i] = s.Members[i].Name + " " + s.Members[i].String()
		}
		return "{" + strings.Join(members, "; ") + "}"
	default:
		return "msgpack(" + s.Type + ")"
	}
}
