package schema

import (
	"reflect"
	"strings"

	"github.com/farcall/farcall/internal/guide"
	"github.com/farcall/farcall/replica/internal/shape"
)

// ForLearner returns copies of the fields that also say which rounded floats are float32.
func ForLearner(fields []Field) []Field { return mapShapes(fields, (*shape.Shape).WithFloat32) }

// Describe adds to the table the form in which a client with no Go types holds the field, which is a t.
func (f *Field) Describe(table *guide.Table, t reflect.Type) guide.Index {
	switch {
	case f.Layout == List && f.Run() > 1:
		return table.Add(guide.Type{Kind: guide.Bytes})
	case f.Layout == List:
		return table.Add(guide.Type{Kind: guide.List, Elem: f.Value.Describe(table, t.Elem(), false), Len: f.Len})
	case f.Layout == Map:
		return table.Add(guide.Type{Kind: guide.Entries, Key: f.Key.Describe(table, t.Key(), false), Elem: f.Value.Describe(table, t.Elem(), false)})
	case f.Layout == Single:
		return f.Value.Describe(table, t, f.Needs > Present)
	}
	described := guide.Type{Kind: guide.Struct, Name: guide.NameOf(t)}
	for _, m := range f.Members {
		m.Needs = f.Needs
		described.Members = append(described.Members, guide.Member{Name: m.Name, Type: m.Describe(table, t.FieldByIndex(m.Index).Type)})
	}
	return table.Add(described)
}

// DescribeLoose is [Field.Describe] for all of a t, of which [Loose] has made the fields.
func DescribeLoose(table *guide.Table, fields []Field, t reflect.Type) guide.Index {
	return describeLoose(table, fields, t, 0)
}

// describeLoose describes the fields whose indices agree up to a depth, where they lead to a t.
func describeLoose(table *guide.Table, fields []Field, t reflect.Type, depth int) guide.Index {
	if len(fields) == 1 && len(fields[0].Index) == depth {
		return fields[0].Describe(table, t)
	}
	described := guide.Type{Kind: guide.Struct, Name: guide.NameOf(t)}
	for len(fields) > 0 {
		index, count := fields[0].Index[depth], 1
		for count < len(fields) && fields[count].Index[depth] == index {
			count++
		}
		described.Members = append(described.Members, guide.Member{
			Name: strings.Split(fields[0].Name, ".")[depth],
			Type: describeLoose(table, fields[:count], t.Field(index).Type, depth+1),
		})
		fields = fields[count:]
	}
	return table.Add(described)
}
