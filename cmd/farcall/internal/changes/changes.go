// Package changes turns one snapshot of a replicated world after another into events.
package changes

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/farcall/farcall/cmd/farcall/internal/jsonvalue"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

// A Kind is what happened to an object.
type Kind string

// The kinds.
const (
	Appeared Kind = "appeared"
	Changed  Kind = "changed"
	Left     Kind = "left"
)

// An Event is news of one object.
type Event struct {
	Kind Kind
	Type string
	ID   netid.ID
	// Fields holds all of them if the object has appeared, and otherwise those that changed.
	Fields []Field
}

// A Field is a replicated field, or one of "(owner)", "(parent)" and "(node)".
// The first two are a head's, and the last is an item's head. When an object
// appears, those that are null are left out.
type Field struct {
	Name       string
	Old, Value json.RawMessage // Old is nil when the object has appeared
}

// A Tracker remembers the last snapshot. The zero Tracker follows every type.
type Tracker struct {
	Types []string // if any, the only types to follow
	Style jsonvalue.Style

	last []object
}

type object struct {
	typ    string
	id     netid.ID
	fields []Field
	own    int // how many of the fields are replicated ones
}

// Next returns what differs from the last snapshot: the objects that left, then the others, oldest first.
func (t *Tracker) Next(snapshot replica.Snapshot) ([]Event, error) {
	objects, err := t.objects(snapshot)
	if err != nil {
		return nil, err
	}
	before := make(map[netid.ID]object, len(t.last))
	for _, o := range t.last {
		before[o.id] = o
	}
	var left, others []Event
	for _, o := range objects {
		old, known := before[o.id]
		if !known || old.typ != o.typ || len(old.fields) != len(o.fields) {
			others = append(others, Event{Appeared, o.typ, o.id, o.shown()})
			continue
		}
		delete(before, o.id)
		if changed := o.since(old); changed != nil {
			others = append(others, Event{Changed, o.typ, o.id, changed})
		}
	}
	for _, o := range t.last {
		if _, gone := before[o.id]; gone {
			left = append(left, Event{Kind: Left, Type: o.typ, ID: o.id})
		}
	}
	t.last = objects
	return append(left, others...), nil
}

func (t *Tracker) objects(snapshot replica.Snapshot) ([]object, error) {
	var objects []object
	for _, node := range snapshot.Nodes {
		for i, state := range node.Objects {
			if len(t.Types) > 0 && !slices.Contains(t.Types, state.Type) {
				continue
			}
			place := []replica.FieldState{{Name: "(node)", Value: node.Objects[0].ID}}
			if i == 0 {
				place = []replica.FieldState{{Name: "(owner)", Value: orNil(node.Owner)}, {Name: "(parent)", Value: orNil(node.Parent)}}
			}
			o := object{typ: state.Type, id: state.ID, own: len(state.Fields)}
			for _, f := range slices.Concat(state.Fields, place) {
				value, err := jsonvalue.Format(f.Value, t.Style)
				if err != nil {
					return nil, fmt.Errorf("%s.%s: %w", state.Type, f.Name, err)
				}
				o.fields = append(o.fields, Field{Name: f.Name, Value: value})
			}
			objects = append(objects, o)
		}
	}
	return objects, nil
}

func orNil[T ~uint64](id T) any {
	if id == 0 {
		return nil
	}
	return id
}

func (o object) shown() (fields []Field) {
	for i, f := range o.fields {
		if i < o.own || string(f.Value) != "null" {
			fields = append(fields, f)
		}
	}
	return fields
}

func (o object) since(old object) (changed []Field) {
	for i, f := range o.fields {
		if f.Old = old.fields[i].Value; !bytes.Equal(f.Old, f.Value) {
			changed = append(changed, f)
		}
	}
	return changed
}
