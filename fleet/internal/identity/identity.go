// Package identity carries what peer.Config.Admit returned from one server to another, with its Go type.
package identity

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/roomhook"
)

var predeclared = []any{
	"", []byte(nil), false, 0, int8(0), int16(0), int32(0), int64(0),
	uint(0), uint8(0), uint16(0), uint32(0), uint64(0), float32(0), float64(0),
}

var marshalers = []reflect.Type{
	reflect.TypeFor[encoding.BinaryMarshaler](), reflect.TypeFor[encoding.TextMarshaler](),
	reflect.TypeFor[msgpack.Marshaler](), reflect.TypeFor[msgpack.CustomEncoder](),
}

// Types holds the types that can travel, by name. It never changes.
type Types map[string]reflect.Type

// NewTypes takes a value of each type, besides Go's own strings and numbers.
func NewTypes(examples []any) (Types, error) {
	types := Types{}
	for _, example := range slices.Concat(predeclared, examples) {
		t := reflect.TypeOf(example)
		if t == nil {
			continue // a nil identity always travels
		}
		if known := types[t.String()]; known != nil && known != t {
			return nil, fmt.Errorf("two types are named %v", t)
		}
		if field := lostField(t, map[reflect.Type]bool{}); field != "" {
			return nil, fmt.Errorf(`%v would lose the field %s; export it, tag it msgpack:"-", or give its type MarshalBinary and UnmarshalBinary`, t, field)
		}
		if err := codec.Check(t); err != nil {
			return nil, err
		}
		types[t.String()] = t
	}
	return types, nil
}

// lostField names an unexported field that a value of the type has, and that would not travel.
func lostField(t reflect.Type, seen map[reflect.Type]bool) string {
	if seen[t] || slices.ContainsFunc(marshalers, reflect.PointerTo(t).Implements) {
		return ""
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return lostField(t.Elem(), seen)
	case reflect.Struct:
		for field := range t.Fields() {
			if field.Tag.Get("msgpack") == "-" || strings.HasPrefix(field.Name, "_") {
				continue
			}
			if !field.IsExported() && (!field.Anonymous || field.Type.Kind() != reflect.Struct) {
				return field.Name
			}
			if lost := lostField(field.Type, seen); lost != "" {
				return field.Name + "." + lost
			}
		}
	default:
	}
	return ""
}

// Encode returns the type's name, a zero byte and the value. For nil it returns nothing.
func (ts Types) Encode(identity any) ([]byte, error) {
	if identity == nil {
		return nil, nil
	}
	t := reflect.TypeOf(identity)
	if ts[t.String()] != t {
		return nil, fmt.Errorf("the identity's type, %v, is not among fleet.Config.Identities", t)
	}
	value, err := codec.Marshal(identity)
	if err != nil {
		return nil, fmt.Errorf("the identity: %w", err)
	}
	encoded := append([]byte(t.String()+"\x00"), value...)
	if len(encoded) > roomhook.MaxIdentity {
		return nil, fmt.Errorf("the identity, a %v, takes %d bytes, and a ticket has room for %d", t, len(encoded), roomhook.MaxIdentity)
	}
	return encoded, nil
}

// Decode undoes Encode.
func (ts Types) Decode(encoded []byte) (any, error) {
	if len(encoded) == 0 {
		return nil, nil
	}
	name, value, _ := strings.Cut(string(encoded), "\x00")
	t := ts[name]
	if t == nil {
		return nil, fmt.Errorf("the identity's type, %q, is not among this server's fleet.Config.Identities", name)
	}
	identity := reflect.New(t)
	if err := codec.Unmarshal([]byte(value), identity.Interface()); err != nil {
		return nil, fmt.Errorf("the identity: %w", err)
	}
	return identity.Elem().Interface(), nil
}
