// Package schema compiles a struct's rep tags into a description of what is
// replicated, to whom and how. Two ends compare these when they connect.
package schema

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/farcall/farcall/replica/internal/shape"
)

// An Audience is the set of conditions that a client meets for an object.
type Audience uint32

// The conditions. Those that a method decides follow from FirstCustom up.
const (
	Present Audience = 1 << iota // the client has the object
	Owner
	NotOwner
	Simulated
	Autonomous
	Never // no client meets it
	FirstCustom
)

// Meets reports whether a has all of the conditions.
func (a Audience) Meets(conditions Audience) bool { return conditions&^a == 0 }

// A Layout says how a field is divided into parts that are sent on their own.
// Its number is part of the wire format.
type Layout uint8

// The layouts.
const (
	Single Layout = iota
	List          // a slice or a long array, in runs of elements
	Map           // by entry
	Struct        // by member, because a List or Map is among them or theirs
)

// A Type describes a registered struct. Its tagged fields travel at connect.
type Type struct {
	Name   string  `msgpack:"name"`
	Fields []Field `msgpack:"fields,omitempty"`
	Calls  []Call  `msgpack:"calls,omitempty"`
	// Optional says, here and in what a type holds, that the other end may lack it.
	Optional bool `msgpack:"optional,omitempty"`

	// The rest is empty in a Type that came from the network.
	Go             reflect.Type    `msgpack:"-"`
	Spans          []Span          `msgpack:"-"`
	Deep           []int           `msgpack:"-"` // the fields that are in no span
	Conditions     []reflect.Value `msgpack:"-"` // the methods behind FirstCustom and up
	ConditionNames []string        `msgpack:"-"` // of those methods
	Narrowed       bool            `msgpack:"-"` // it is a form in which some field is absent or narrowed
}

// A Span is a stretch of a struct's memory that holds only replicated fields,
// which cannot change unless its bytes do.
type Span struct {
	From, To    int // in bytes
	First, Last int // in Type.Fields
}

// A Field describes a tagged field, or a member of one whose layout is Struct.
// A member has no conditions or notifications of its own.
type Field struct {
	Name     string       `msgpack:"name"`
	Layout   Layout       `msgpack:"layout,omitempty"`
	Key      *shape.Shape `msgpack:"key,omitempty"`     // of a Map
	Value    shape.Shape  `msgpack:"value"`             // of the field, or of each element; of a Struct, only its Kind and Refs
	Len      int          `msgpack:"len,omitempty"`     // of a List that is an array
	Members  []Field      `msgpack:"members,omitempty"` // of a Struct
	Optional bool         `msgpack:"optional,omitempty"`

	// In a form.
	Absent   bool `msgpack:"-"` // the other end lacks the field, so bodies have no place for it
	Narrowed bool `msgpack:"-"` // it lacks some member inside the field

	Index    []int         `msgpack:"-"` // in the struct that holds it
	Withheld bool          `msgpack:"-"` // a member that keeps its place, but whose value stays behind
	From, To int           `msgpack:"-"` // its bytes in the struct
	Flat     bool          `msgpack:"-"` // it, or each element of a List, holds no pointer
	Needs    Audience      `msgpack:"-"` // to be sent at all
	Live     Audience      `msgpack:"-"` // to be sent when it changes
	Initial  bool          `msgpack:"-"` // a client keeps what it was sent
	Notifies bool          `msgpack:"-"`
	Always   bool          `msgpack:"-"`
	Notify   reflect.Value `msgpack:"-"` // a method, unless only ReplicatedEvent listens

	Elements *ElementMethods `msgpack:"-"` // nil unless the tag names one
}

// A Call describes a declared call.
type Call struct {
	Name      string `msgpack:"name"`
	Signature string `msgpack:"signature"`
	Optional  bool   `msgpack:"optional,omitempty"`
	Marked    string `msgpack:"marked,omitempty"` // Signature with its optional members marked, if it has any
}

// bytesPerRun keeps the bookkeeping for a []byte in proportion to its size.
const bytesPerRun = 32

// Run returns how many elements of a List are sent together.
func (f *Field) Run() int {
	if f.Value.Kind == shape.Uint && f.Value.Bits == 8 {
		return bytesPerRun
	}
	return 1
}

// In returns the member f of a struct. For a withheld one it returns a new zero
// value, so that nothing is read from the struct or written to it.
func (f *Field) In(owner reflect.Value) reflect.Value {
	v := owner.FieldByIndex(f.Index)
	if f.Withheld {
		return reflect.New(v.Type()).Elem()
	}
	return v
}

// Refs reports whether the field can refer to networked objects.
func (f *Field) Refs() bool { return f.Value.Refs || f.Key != nil && f.Key.Refs }

// String spells out the field's type.
func (f *Field) String() string {
	switch {
	case f.Layout == Struct:
		members := make([]string, len(f.Members))
		for i := range f.Members {
			members[i] = f.Members[i].Name + " " + f.Members[i].String()
		}
		return "struct{" + strings.Join(members, "; ") + "}"
	case f.Layout == Map:
		return fmt.Sprintf("map[%s]%s", f.Key, &f.Value)
	case f.Layout == List && f.Len > 0:
		return fmt.Sprintf("[%d]%s", f.Len, &f.Value)
	case f.Layout == List:
		return "[]" + f.Value.String()
	default:
		return f.Value.String()
	}
}

// Field returns the index of the field with the name, or -1.
func (t *Type) Field(name string) int {
	for i := range t.Fields {
		if t.Fields[i].Name == name {
			return i
		}
	}
	return -1
}

var errLayout = errors.New("it has an impossible layout")

// Validate checks a type that came from the network.
func (t *Type) Validate() error {
	for i := range t.Fields {
		if err := t.Fields[i].validate(); err != nil {
			return fmt.Errorf("type %.64q, field %.64q: %w", t.Name, t.Fields[i].Name, err)
		}
	}
	return nil
}

func (f *Field) validate() error {
	switch {
	case f.Layout > Struct, f.Len < 0, f.Len > 0 && f.Layout != List,
		(f.Layout == Map) != (f.Key != nil), (f.Layout == Struct) != (len(f.Members) > 0):
		return errLayout
	case f.Layout == Map:
		return cmp.Or(f.Value.Validate(), f.Key.Validate())
	case f.Layout != Struct:
		return f.Value.Validate()
	}
	for i := range f.Members {
		if f.Members[i].Refs() && !f.Refs() {
			return errLayout
		}
		if err := f.Members[i].validate(); err != nil {
			return err
		}
	}
	return nil
}
