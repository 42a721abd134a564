package shape

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/layout"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/netid"
)

var (
	networked  = reflect.TypeFor[netid.Networked]()
	objectType = reflect.TypeFor[netid.Object]()
)

// Rules give Go types their shapes, in one dialect.
type Rules struct {
	layout.Rules
	dialect *codec.Dialect
}

// RulesOf returns the rules of a dialect, which may be nil.
func RulesOf(dialect *codec.Dialect) Rules { return Rules{values.Of(dialect).Layout(), dialect} }

// Check reports why a client could not read a value of the shape s, which is of a
// type that can be received. Its opaque parts must also read what they write.
func (r Rules) Check(s *Shape) error {
	for i := range s.Members {
		if err := r.Check(&s.Members[i]); err != nil {
			return err
		}
	}
	return values.Of(r.dialect).CheckSameType(s.opaque)
}

// Of returns the shape of t, a type that the codec takes. Floats are packed as
// quant says, unless it is nil.
func (r Rules) Of(t reflect.Type, quant *Shape) Shape {
	switch k := t.Kind(); {
	case IsRef(t):
		return Shape{Kind: Ref, Refs: true}
	case r.Marshals(t):
	case k == reflect.Bool:
		return Shape{Kind: Bool}
	case k >= reflect.Int && k <= reflect.Int64:
		return Shape{Kind: Int, Bits: width(t)}
	case k >= reflect.Uint && k <= reflect.Uintptr:
		return Shape{Kind: Uint, Bits: width(t)}
	case k == reflect.Float32 || k == reflect.Float64:
		if quant != nil {
			s := *quant
			s.float32 = k == reflect.Float32
			return s
		}
		return Shape{Kind: Float, Bits: t.Bits()}
	case k == reflect.String:
		return Shape{Kind: String}
	case k == reflect.Array && t.Len() > 0:
		elem := r.Of(t.Elem(), quant)
		return Shape{Kind: Array, Len: t.Len(), Members: []Shape{elem}, Refs: elem.Refs}
	case k == reflect.Struct:
		if s, ok := r.ofStruct(t, quant); ok {
			return s
		}
	}
	d := describer{rules: r}
	d.describe(t)
	marked := d.text.String()
	s := Shape{Kind: Opaque, Type: strings.ReplaceAll(marked, optionalMark, ""), Text: r.textOf(t), Refs: d.refs, opaque: t}
	if marked != s.Type {
		s.Marked = marked
	}
	return s
}

// IsOptional reports whether the member f of the struct t is one that the other end may lack.
// A struct that the codec sends as an array has no names to tell its members by.
func IsOptional(t reflect.Type, f reflect.StructField) bool {
	if f.Tag.Get("rep") != "optional" {
		return false
	}
	options, _ := t.FieldByName("_msgpack")
	tag := options.Tag.Get("msgpack")
	return !strings.Contains(tag, "as_array") && !strings.Contains(tag, "asArray")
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

// hasPlace reports whether a struct's shape lists the field f. Two ends compare
// their shapes, so this is part of the wire format, and no dialect changes it.
// Whether the field's value travels is for [layout.Rules.Travels] to say.
func hasPlace(f reflect.StructField) bool {
	embedded := f.Anonymous && (f.Type.Kind() == reflect.Struct || f.Type.Kind() == reflect.Pointer)
	return (f.IsExported() || embedded) && f.Type != objectType && f.Tag.Get("msgpack") != "-"
}

func (r Rules) ofStruct(t reflect.Type, quant *Shape) (s Shape, ok bool) {
	s.Kind = Struct
	for f := range t.Fields() {
		withheld := !r.Travels(f)
		if !hasPlace(f) || withheld && values.Of(r.dialect).CheckSameType(f.Type) != nil {
			continue
		}
		member := r.Of(f.Type, quant)
		if !f.IsExported() && member.Kind != Struct {
			continue // the codec takes such an embedded field only if nothing in it travels
		}
		member = member.AsMember(f.Name, f.Index[0], withheld)
		member.Optional = IsOptional(t, f)
		s.Members = append(s.Members, member)
		s.Refs = s.Refs || member.Refs
	}
	return s, len(s.Members) > 0
}

// A describer spells out a type's structure without the names of Go types,
// which may differ between two programs that agree on the wire. It marks optional members.
type describer struct {
	rules Rules
	text  strings.Builder
	seen  map[reflect.Type]int
	refs  bool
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
	case d.rules.Marshals(t):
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
			if hasPlace(f) {
				d.around(markName(f.Name, IsOptional(t, f))+" ", f.Type)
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
