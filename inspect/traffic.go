package inspect

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/replica"
)

// countedFor is how long a world goes on counting traffic after a snapshot.
const countedFor = 10 * time.Second

// A trafficRow is a type, or one of its fields.
type trafficRow struct {
	Type, Field string
	Bytes       int64
	Rate        figure // bytes a second

	fields []*trafficRow
}

// traffic turns a server's counts of bytes into rates. It reads them once a second,
// whichever view is open, as the world would otherwise stop counting.
type traffic struct {
	mu          sync.Mutex
	asked       bool // a reading waits for the next Tick
	at          time.Time
	first, last map[string]map[string]int64
	types       []*trafficRow // they never change
}

// ask has the world's next Tick take a reading.
func (t *traffic) ask(world *replica.World) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.asked {
		// An offset past every node copies none of them.
		t.asked = observe.AfterTick(world, func() { t.update(world.Snapshot(replica.Query{Offset: math.MaxInt}).Traffic) })
	}
}

func (t *traffic) update(counts map[string]map[string]int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.first == nil {
		t.first, t.last = counts, counts
	}
	elapsed := time.Since(t.at)
	if elapsed > countedFor {
		elapsed = 0 // this is the first reading, or the counts have a gap, so the rates are unknown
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
	t.asked, t.at, t.last = false, time.Now(), counts
}

// latest returns the rows of the last reading, and whether there has been one.
func (t *traffic) latest() (types []*trafficRow, read bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.types, !t.at.IsZero()
}

var trafficColumns = columns[trafficRow]{
	"name":  func(a, b *trafficRow) int { return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.Field, b.Field)) },
	"rate":  by(func(r *trafficRow) figure { return r.Rate }),
	"bytes": by(func(r *trafficRow) int64 { return r.Bytes }),
}

type replicationView struct {
	table[*trafficRow]      // each type, and then its fields
	Read               bool // a Tick has taken the first reading
	Bytes              int64
	worldFigures
}

func (w *watch) replicationView(_ context.Context, q query) (any, error) {
	order, err := trafficColumns.order(q, "name")
	if err != nil || w.world == nil {
		return nil, err
	}
	types, read := w.world.traffic.latest()
	view := replicationView{Read: read, worldFigures: w.world.latest()}
	var rows []*trafficRow
	for _, t := range slices.SortedFunc(slices.Values(types), order) {
		view.Bytes += t.Bytes
		fields := slices.DeleteFunc(slices.Clone(t.fields), func(f *trafficRow) bool { return !q.matches(f.Type + "." + f.Field) })
		slices.SortFunc(fields, order)
		if len(fields) > 0 {
			rows = append(append(rows, t), fields...)
		}
	}
	view.table = pageOf(rows, q)
	return view, nil
}
