package inspect

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/farcall/farcall/replica"
)

// countedFor is how long a world goes on counting traffic after a snapshot.
const countedFor = 10 * time.Second

// A trafficRow is a type, or one of its fields.
type trafficRow struct {
	Type, Field string
	Bytes       int64
	Rate        float32 // bytes a second

	fields []*trafficRow
}

// traffic turns a world's counts of bytes into rates.
type traffic struct {
	at          time.Time
	first, last map[string]map[string]int64 // nil on a client
	types       []*trafficRow               // they never change
}

func (t *traffic) update(counts map[string]map[string]int64) {
	if t.first == nil {
		t.first, t.last = counts, counts
	}
	elapsed := time.Since(t.at)
	if elapsed > countedFor {
		elapsed = 0 // the counts have a gap, so the rates are unknown
	}
	t.types = nil
	for name, fields := range counts {
		sum := &trafficRow{Type: printable(name, maxLabel)}
		for field, bytes := range fields {
			row := &trafficRow{
				Type: sum.Type, Field: printable(field, maxLabel),
				Bytes: bytes - t.first[name][field], Rate: ratio(bytes-t.last[name][field], elapsed.Seconds()),
			}
			sum.Bytes, sum.Rate, sum.fields = sum.Bytes+row.Bytes, sum.Rate+row.Rate, append(sum.fields, row)
		}
		t.types = append(t.types, sum)
	}
	t.at, t.last = time.Now(), counts
}

var trafficColumns = columns[trafficRow]{
	"name":  func(a, b *trafficRow) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Field, b.Field)) },
	"rate":  by(func(r *trafficRow) float32 { return r.Rate }),
	"bytes": by(func(r *trafficRow) int64 { return r.Bytes }),
}

type replicationView struct {
	worldStatus
	table[*trafficRow] // each type, and then its fields
	Bytes              int64
	Stats              replica.Stats
	History            history[worldPoint]
}

func (w *watch) replicationView(ctx context.Context, q query) (any, error) {
	order, err := trafficColumns.order(q, "name")
	if err != nil || w.world == nil {
		return worldStatus{}, err
	}
	var view replicationView
	var types, rows []*trafficRow
	view.worldStatus, err = w.world.visit(ctx, func() {
		if time.Since(w.world.traffic.at) >= sampleEvery/2 {
			if snapshot, ok := w.world.snapshot(ctx, replica.Query{Offset: math.MaxInt}); ok {
				w.world.traffic.update(snapshot.Traffic)
			}
		}
		types = w.world.traffic.types
	})
	for _, t := range slices.SortedFunc(slices.Values(types), order) {
		view.Bytes += t.Bytes
		fields := slices.DeleteFunc(slices.Clone(t.fields), func(f *trafficRow) bool { return !q.matches(f.Type + "." + f.Field) })
		if slices.SortFunc(fields, order); len(fields) > 0 {
			rows = append(append(rows, t), fields...)
		}
	}
	view.table = pageOf(rows, q)
	view.Stats, view.History = w.world.latest()
	return view, err
}
