package schema

import (
	"slices"

	"github.com/farcall/farcall/replica/internal/shape"
)

// ForWire1 returns copies of the types, without what wire version 1 does not describe.
func ForWire1(types []*Type) []*Type {
	copies := make([]*Type, len(types))
	for i, t := range types {
		copies[i] = new(*t)
		copies[i].Fields = mapShapes(t.Fields, (*shape.Shape).WithoutText)
	}
	return copies
}

// mapShapes returns copies of the fields, in which each shape is what change makes of it.
func mapShapes(fields []Field, change func(*shape.Shape) shape.Shape) []Field {
	fields = slices.Clone(fields)
	for i := range fields {
		f := &fields[i]
		f.Value, f.Members = change(&f.Value), mapShapes(f.Members, change)
		if f.Key != nil {
			f.Key = new(change(f.Key))
		}
	}
	return fields
}
