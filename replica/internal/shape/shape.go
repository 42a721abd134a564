// Package shape packs Go values into bits. A [Shape] describes the packing
// well enough to read the bits without the Go type.
package shape

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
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
	Angle
	Quaternion // four floats, packed together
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
	Members []Shape `msgpack:"members,omitempty"` // a Struct's members, an Array's one element, or what holds a Quaternion's floats
	Type    string  `msgpack:"type,omitempty"`    // Opaque: the structure of the type
	Text    string  `msgpack:"text,omitempty"`    // Opaque: how an observer can show it as text; may be empty
	Refs    bool    `msgpack:"refs,omitempty"`    // a value may refer to networked objects
	Float32 bool    `msgpack:"float32,omitempty"` // Quantised and Angle: Go holds it in a float32; only a learner is told

	Optional bool   `msgpack:"optional,omitempty"` // a member that the other end may lack
	Marked   string `msgpack:"marked,omitempty"`   // Opaque: Type with its optional members marked, if it has any

	index    int          // of a member in its Go struct
	opaque   reflect.Type // the Go type of an Opaque
	float32  bool         // what Float32 would say
	withheld bool         // it is a member that keeps its place, but whose value stays behind
}

// in returns the member s of a struct. For a withheld one it returns a new zero
// value, so that nothing is read from the struct or written to it.
func (s *Shape) in(owner reflect.Value) reflect.Value {
	v := owner.Field(s.index)
	if s.withheld {
		return reflect.New(v.Type()).Elem()
	}
	return v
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
	case Angle:
		ok = s.validAngle()
	case Quaternion:
		ok = s.validQuaternion()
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
func (s *Shape) String() string { return s.Spell(false) }

// Spell is String, with optional members marked if marked is true.
func (s *Shape) Spell(marked bool) string {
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
	case Angle:
		return fmt.Sprintf("angle(%d bits)", s.Bits)
	case Quaternion:
		return fmt.Sprintf("quaternion(%d bits, %s)", s.Bits, &s.Members[0])
	case String:
		return "string"
	case Ref:
		return "ref"
	case Array:
		return fmt.Sprintf("[%d]%s", s.Len, s.Members[0].Spell(marked))
	case Struct:
		members := make([]string, len(s.Members))
		for i := range s.Members {
			m := &s.Members[i]
			members[i] = markName(m.Name, marked && m.Optional) + " " + m.Spell(marked)
		}
		return "{" + strings.Join(members, "; ") + "}"
	default:
		if marked && s.Marked != "" {
			return "msgpack(" + s.Marked + ")"
		}
		return "msgpack(" + s.Type + ")"
	}
}

func markName(name string, optional bool) string {
	if optional {
		return name + optionalMark
	}
	return name
}
