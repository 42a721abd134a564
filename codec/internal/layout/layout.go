// Package layout decides which fields of a struct travel, and under what names,
// by the tags of github.com/vmihailenco/msgpack.
package layout

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// A Struct is the travelling part of a struct type.
type Struct struct {
	Fields  []Field
	AsArray bool
	Hidden  bool // it holds state that stays behind although no tag says so
}

// A Field is one field that travels. It may belong to an embedded struct.
type Field struct {
	Name      string // on the wire
	Alias     string // a second name that is accepted, or ""
	GoName    string
	Type      reflect.Type
	Index     Index
	OmitEmpty bool
	Indirect  bool // it lies behind an embedded pointer
}

// An Index leads from a struct to a field, through embedded structs and pointers to them.
type Index []int

// In returns the field of v. If an embedded pointer on the way is nil, it
// returns that pointer and false.
func (x Index) In(v reflect.Value) (reflect.Value, bool) {
	v = v.Field(x[0])
	for _, i := range x[1:] {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				return v, false
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v, true
}

// Rules are what the layout needs to know about embedded types.
type Rules struct {
	Local  func(reflect.Type) bool // it never travels
	Opaque func(reflect.Type) bool // it travels whole, so its fields cannot be inlined
}

// Of lays out the struct type t.
func (r Rules) Of(t reflect.Type) (Struct, error) { return r.of(t, nil) }

func (r Rules) of(t reflect.Type, outer []reflect.Type) (Struct, error) {
	outer = append(outer, t)
	s, own := r.declared(t)
	taken := map[string]bool{}
	for _, f := range own {
		// An array is laid out by position, so there only earlier names hide later ones.
		if !f.embedded && !s.AsArray {
			taken[f.Name] = true
		}
	}
	shadowed := func(f Field) bool { return taken[f.Name] }

	for _, f := range own {
		fields := []Field{f.Field}
		if base, ok := r.inlinable(f, outer); ok {
			inner, err := r.of(base, outer)
			if err != nil {
				return s, err
			}
			s.Hidden = s.Hidden || inner.Hidden
			if f.tag.has("inline") || !slices.ContainsFunc(inner.Fields, shadowed) {
				fields = f.adopt(slices.DeleteFunc(inner.Fields, shadowed))
			}
		}
		if len(fields) > 0 && !f.exported && (f.Type.Kind() == reflect.Pointer || r.Opaque(f.Type)) {
			return s, fmt.Errorf("it embeds the unexported %v, which cannot be set; export it or tag it `msgpack:\"-\"`", f.Type)
		}
		for _, added := range fields {
			taken[added.Name] = true
		}
		s.Fields = append(s.Fields, fields...)
	}
	return s, s.checkNames()
}

// A declaration is a field as it stands in the source, before inlining.
type declaration struct {
	Field
	tag                tag
	embedded, exported bool
}

func (r Rules) declared(t reflect.Type) (s Struct, own []declaration) {
	omitAll := false
	for f := range t.Fields() {
		tag := parseTag(f.Tag.Get("msgpack"))
		switch {
		case tag.name == "-" || f.Name == "_":
		case f.Name == "_msgpack":
			s.AsArray, omitAll = tag.has("as_array") || tag.has("asArray"), tag.has("omitempty")
		case f.Anonymous && r.Local(pointee(f.Type)),
			!f.IsExported() && (!f.Anonymous || pointee(f.Type).Kind() != reflect.Struct):
			s.Hidden = s.Hidden || f.Type.Size() > 0
		default:
			field := Field{
				Name: tag.name, Alias: tag.value("alias"), GoName: f.Name,
				Type: f.Type, Index: f.Index, OmitEmpty: omitAll || tag.has("omitempty"),
			}
			if field.Name == "" {
				field.Name = f.Name
			}
			own = append(own, declaration{field, tag, f.Anonymous, f.IsExported()})
		}
	}
	return s, own
}

func (r Rules) inlinable(f declaration, outer []reflect.Type) (reflect.Type, bool) {
	base := pointee(f.Type)
	return base, f.embedded && base.Kind() == reflect.Struct &&
		!f.tag.has("noinline") && !r.Opaque(f.Type) && !slices.Contains(outer, base)
}

// adopt makes the fields of the embedded struct f into fields of the one around it.
func (f declaration) adopt(fields []Field) []Field {
	for i := range fields {
		fields[i].Index = slices.Concat(f.Index, fields[i].Index)
		fields[i].Indirect = fields[i].Indirect || f.Type.Kind() == reflect.Pointer
	}
	return fields
}

func (s Struct) checkNames() error {
	if s.AsArray {
		return nil
	}
	owner := map[string]string{}
	for _, f := range s.Fields {
		if other, ok := owner[f.Name]; ok {
			return fmt.Errorf("its fields %s and %s are both named %q", other, f.GoName, f.Name)
		}
		owner[f.Name] = f.GoName
	}
	return nil
}

func pointee(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// A tag is "name,option,key:value". Any part may be missing.
type tag struct {
	name    string
	options []string
}

func parseTag(text string) tag {
	parts := strings.Split(text, ",")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if strings.HasPrefix(parts[0], "alias:") {
		return tag{options: parts}
	}
	return tag{strings.Trim(parts[0], "'"), parts[1:]}
}

func (t tag) has(option string) bool { return slices.Contains(t.options, option) }

func (t tag) value(key string) string {
	for _, option := range t.options {
		if value, ok := strings.CutPrefix(option, key+":"); ok {
			return value
		}
	}
	return ""
}
