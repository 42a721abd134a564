package shape

import (
	"reflect"

	"github.com/farcall/farcall/internal/guide"
)

// WithFloat32 returns a copy of s in which each shape has its [Shape.Float32].
func (s *Shape) WithFloat32() Shape {
	told := *s
	told.Float32, told.Members = s.float32, nil
	for i := range s.Members {
		told.Members = append(told.Members, s.Members[i].WithFloat32())
	}
	return told
}

// Describe adds to the table the form in which a client with no Go types holds a t,
// whose shape is s. Such a client knows no zero for an opaque value, so it has nil in
// place of one that is hidden from it.
func (s *Shape) Describe(table *guide.Table, t reflect.Type, hidden bool) guide.Index {
	switch {
	case s.Kind == Quaternion:
		return s.Members[0].Describe(table, t, hidden)
	case s.Kind == Array:
		return table.Add(guide.Type{Kind: guide.List, Elem: s.Members[0].Describe(table, t.Elem(), hidden), Len: s.Len})
	case s.Kind == Opaque && hidden:
		return table.Add(guide.Type{Kind: guide.Nullable, Elem: table.Of(t)})
	case s.Kind != Struct:
		return table.Of(t)
	}
	described := guide.Type{Kind: guide.Struct, Name: guide.NameOf(t)}
	for i := range s.Members {
		m := &s.Members[i]
		described.Members = append(described.Members, guide.Member{Name: m.Name, Type: m.Describe(table, t.Field(m.index).Type, hidden)})
	}
	return table.Add(described)
}
