package guide

import (
	"reflect"
	"slices"
	"time"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/layout"
	"github.com/farcall/farcall/internal/signature"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/netid"
)

// An Index is the place of a [Type] in a list, from 1. 0 stands for none.
type Index int

// A Kind says what form a value has.
type Kind string

// The kinds, each with the fields of [Type] that it uses.
const (
	Any      Kind = "any"
	Bool     Kind = "bool"
	Number   Kind = "number"
	Int64    Kind = "int64" // an integer that is declared with 64 bits
	String   Kind = "string"
	Bytes    Kind = "bytes"
	Text     Kind = "text" // bytes from a marshaler, for which a string may be sent
	Time     Kind = "time"
	Ref      Kind = "ref"      // Name, which is empty for an interface
	Nullable Kind = "nullable" // Elem, or nil
	List     Kind = "list"     // Elem, and Len if that is fixed
	Map      Kind = "map"      // Key and Elem, as MessagePack
	Entries  Kind = "entries"  // Key and Elem, of a replicated map that is sent by element
	Struct   Kind = "struct"   // Members
	Tuple    Kind = "tuple"    // Members, as an array
	Stream   Kind = "stream"   // Elem
)

// A Type is the form in which the values of a Go type travel.
type Type struct {
	Kind    Kind     `msgpack:"kind"`
	Name    string   `msgpack:"name,omitempty"` // Go's, with its package
	Elem    Index    `msgpack:"elem,omitempty"`
	Key     Index    `msgpack:"key,omitempty"`
	Len     int      `msgpack:"len,omitempty"`
	Members []Member `msgpack:"members,omitempty"`
}

// A Member is a field of a struct.
type Member struct {
	Name      string `msgpack:"name"`
	Type      Index  `msgpack:"type"`
	Omissible bool   `msgpack:"omissible,omitempty"` // a value may come without it
}

// A Table lists types, which refer to each other by index, and so may be recursive.
type Table struct {
	Types []Type

	rules layout.Rules
	known map[reflect.Type]Index
}

// NewTable returns an empty table for a dialect, which may be nil.
func NewTable(dialect *codec.Dialect) *Table {
	return &Table{rules: values.Of(dialect).Layout(), known: map[reflect.Type]Index{}}
}

// Add appends a type.
func (b *Table) Add(t Type) Index {
	b.Types = append(b.Types, t)
	return Index(len(b.Types))
}

// Func describes the arguments and the result of f.
func (b *Table) Func(f *signature.Func) Func {
	described := Func{Variadic: f.Type.IsVariadic()}
	for _, position := range f.Args {
		t := f.Type.In(position)
		if described.Variadic && position == f.Type.NumIn()-1 {
			t = t.Elem()
		}
		described.Params = append(described.Params, b.Of(t))
	}
	if f.ArgItem != nil {
		place, _ := slices.BinarySearch(f.Args, f.StreamArg)
		described.Params = slices.Insert(described.Params, place, b.Add(Type{Kind: Stream, Elem: b.Of(f.ArgItem)}))
	}
	if f.ResultItem != nil {
		described.Result = b.Add(Type{Kind: Stream, Elem: b.Of(f.ResultItem)})
	}
	if f.Result != nil {
		described.Result = b.Of(f.Result)
	}
	return described
}

// Of returns the form that t has in MessagePack.
func (b *Table) Of(t reflect.Type) Index {
	if index := b.known[t]; index != 0 {
		return index
	}
	index := b.Add(Type{}) // first, as t may contain itself
	b.known[t] = index
	described := b.describe(t)
	b.Types[index-1] = described
	return index
}

// NameOf returns the name of t with its package, or "" if it has none.
func NameOf(t reflect.Type) string {
	if t.Name() == "" {
		return ""
	}
	return t.String()
}

func (b *Table) describe(t reflect.Type) Type {
	switch k := t.Kind(); {
	case k == reflect.Pointer && layout.IsNetworked(t.Elem()):
		return Type{Kind: Ref, Name: t.Elem().String()}
	case k == reflect.Pointer:
		return Type{Kind: Nullable, Name: NameOf(t), Elem: b.Of(t.Elem())}
	case k == reflect.Interface && t.Implements(reflect.TypeFor[netid.Networked]()):
		return Type{Kind: Ref}
	case k == reflect.Interface || t == reflect.TypeFor[codec.Raw]():
		return Type{Kind: Any}
	case b.rules.Marshals(t):
		return Type{Kind: b.marshalled(t)}
	case k == reflect.Struct:
		return b.describeStruct(t)
	case k == reflect.Array:
		return b.describeList(t, t.Len())
	case k == reflect.Slice:
		return Type{Kind: Nullable, Name: NameOf(t), Elem: b.Add(b.describeList(t, 0))}
	case k == reflect.Map:
		return Type{Kind: Nullable, Name: NameOf(t), Elem: b.Add(Type{Kind: Map, Key: b.Of(t.Key()), Elem: b.Of(t.Elem())})}
	case k == reflect.Bool:
		return Type{Kind: Bool}
	case k == reflect.String:
		return Type{Kind: String}
	case k == reflect.Int64 || k == reflect.Uint64:
		return Type{Kind: Int64}
	default:
		return Type{Kind: Number}
	}
}

// marshalled returns the kind of a type that writes itself.
func (b *Table) marshalled(t reflect.Type) Kind {
	switch {
	case b.rules.Supplied != nil && b.rules.Supplied(t):
		return Bytes
	case t == reflect.TypeFor[time.Time]():
		return Time
	case layout.Has(t, layout.Custom.Write) || layout.Has(t, layout.Msgpack.Write):
		return Any
	case layout.Has(t, layout.Text.Read):
		return Text
	default:
		return Bytes
	}
}

func (b *Table) describeList(t reflect.Type, length int) Type {
	if t.Elem().Kind() == reflect.Uint8 && !b.rules.Marshals(t.Elem()) {
		return Type{Kind: Bytes}
	}
	return Type{Kind: List, Elem: b.Of(t.Elem()), Len: length}
}

func (b *Table) describeStruct(t reflect.Type) Type {
	laid, err := b.rules.Of(t)
	if err != nil { // registration refuses such a type
		return Type{Kind: Any}
	}
	described := Type{Kind: Struct, Name: NameOf(t)}
	if laid.AsArray {
		described.Kind = Tuple
	}
	for _, f := range laid.Fields {
		omissible := !laid.AsArray && (f.OmitEmpty || f.OmitZero || f.Indirect)
		described.Members = append(described.Members, Member{Name: f.Name, Type: b.Of(f.Type), Omissible: omissible})
	}
	return described
}
