package replica

import (
	"cmp"
	"maps"
	"slices"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/guide"
	"github.com/farcall/farcall/internal/replicahook"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/schema"
)

// Guide implements [model.Game].
func (g game) Guide() ([]*schema.Type, *guide.World) {
	w, described := g.world, &guide.World{}
	table := guide.NewTable(w.model.Dialect)
	var types []*schema.Type
	for _, t := range w.model.Types.List {
		var motion replicahook.Motion
		if w.model.Watcher != nil {
			motion = w.model.Watcher.Motion(t.Go)
		}
		described.Rate = motion.Rate
		described.Objects = append(described.Objects, guide.Object{
			Name: t.Name, GoName: t.Go.String(),
			Fields: describeFields(table, t, motion), Calls: describeCalls(table, w.calls[t]), Input: describeInput(table, motion, w.model.Dialect),
		})
		types = append(types, &schema.Type{Name: t.Name, Fields: schema.ForLearner(t.Fields)})
	}
	described.Types = table.Types
	return types, described
}

func describeFields(table *guide.Table, t *model.Type, motion replicahook.Motion) []guide.Field {
	fields := make([]guide.Field, len(t.Fields))
	for i := range fields {
		f := &t.Fields[i]
		declared := t.Go.FieldByIndex(f.Index)
		fields[i] = guide.Field{Name: f.Name, Type: f.Describe(table, declared.Type)}
		if motion.Smooth {
			fields[i].Smooth = declared.Tag.Get("smooth")
		}
	}
	return fields
}

func describeCalls(table *guide.Table, calls map[string]*call) (described []guide.Call) {
	for _, c := range slices.SortedFunc(maps.Values(calls), func(a, b *call) int { return cmp.Compare(a.name, b.name) }) {
		described = append(described, guide.Call{Name: c.name, Kind: c.kind.String(), Unreliable: c.unreliable, Func: table.Func(&c.Func)})
	}
	return described
}

func describeInput(table *guide.Table, motion replicahook.Motion, dialect *codec.Dialect) *guide.Input {
	if motion.Input == nil {
		return nil
	}
	fields, _ := schema.Loose(motion.Input, dialect)       // motion.Predict has refused what would fail
	packing, _ := codec.Marshal(schema.ForLearner(fields)) // a description holds only what travels
	return &guide.Input{Signature: motion.Signature, Fields: packing, Type: schema.DescribeLoose(table, fields, motion.Input)}
}
