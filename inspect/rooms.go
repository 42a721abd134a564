package inspect

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
)

// A roomPoint is in events a second, but for TickTime, the mean seconds in its world's Tick.
type roomPoint struct{ Ticks, Overruns, TickTime figure }

// A roomRow is a sample of a room. It never changes.
type roomRow struct {
	ID, Kind, Labels    string
	Order               int // in which the watch met the rooms, which is that of their age
	Clients, MaxClients int
	Stalled             bool
	States              []string `json:",omitempty"` // those of stalled, locked and draining that it is in
	Nodes               figure   // unknown without a world
	Overruns            uint64
	Now                 roomPoint
	TickRates           history[figure]
	At                  int64  `json:",omitempty"` // when it was found closed, in Unix milliseconds
	Cause               string `json:",omitempty"`

	room       *room.Room // nil once it has closed
	stats      room.Stats
	worldStats replica.Stats
	tickedAt   time.Time
}

// sampleRoom takes the row before, of which only Order need be set for a room that is new.
func sampleRoom(r *room.Room, old *roomRow, elapsed float64) *roomRow {
	info := r.Info()
	now := &roomRow{
		ID: info.ID, Kind: printable(info.Kind, maxLabel), Labels: labelText(info.Labels), Order: old.Order,
		Clients: info.Clients, MaxClients: info.MaxClients,
		Nodes: unknown, TickRates: old.TickRates, room: r, stats: r.Stats(), tickedAt: old.tickedAt,
	}
	if world := observe.WorldOf(r); world != nil {
		now.worldStats = world.Stats()
		now.Nodes = figure(now.worldStats.Nodes).when(now.worldStats.Ticks > 0)
	}
	if old.room == nil {
		elapsed = 0
	}
	now.Overruns = now.stats.Overruns
	now.Now = roomPoint{
		Ticks: ratio(now.stats.Ticks-old.stats.Ticks, elapsed), Overruns: ratio(now.stats.Overruns-old.stats.Overruns, elapsed),
		TickTime: meanTickTime(now.worldStats, old.worldStats),
	}
	if elapsed > 0 {
		now.TickRates.add(now.Now.Ticks)
	}
	if old.room == nil || now.stats.Ticks != old.stats.Ticks {
		now.tickedAt = time.Now()
	}
	now.Stalled = time.Since(now.tickedAt) >= tickWait
	if cause := context.Cause(r.Context()); cause != nil {
		now.room, now.At, now.Cause = nil, time.Now().UnixMilli(), errorText(cause)
		now.Stalled = false
		return now
	}
	if now.Stalled {
		now.States = append(now.States, "stalled")
	}
	if info.Locked {
		now.States = append(now.States, "locked")
	}
	if r.Draining() {
		now.States = append(now.States, "draining")
	}
	return now
}

func labelText(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, printable(key, maxLabel)+"="+printable(labels[key], maxLabel))
	}
	return cut(strings.Join(pairs, " "), maxValue)
}

func (r *roomRow) matches(q query) bool {
	return q.matches(append([]string{r.ID, r.Kind, r.Labels, r.Cause}, r.States...)...)
}

// A roomTotalPoint has counts, and the overruns of all rooms in a second.
type roomTotalPoint struct {
	Rooms, Stalled, Clients int
	Overruns                figure
}

// rooms follows the rooms of an RPC's host. It only reads their figures and hears of their
// refusals: a room gets a watch of its own, with interceptors, once somebody looks inside it.
type rooms struct {
	misfits misfits

	mu      sync.Mutex
	hosted  bool
	arrived []*room.Room // since the last sample, which would miss those that close soon
	met     int
	open    []*roomRow
	closed  recent[*roomRow]
	total   history[roomTotalPoint]
	visited map[string]*lease
}

func (rs *rooms) opening(opened any) {
	r := opened.(*room.Room)
	rs.misfits.follow(r)
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.arrived = append(rs.arrived, r)
}

// sample takes a nil host if the RPC has none.
func (rs *rooms) sample(host *room.Host, elapsed float64) {
	if host == nil {
		return
	}
	listed := host.Rooms(room.Query{})
	rs.mu.Lock()
	arrived := rs.arrived
	rs.arrived = nil
	rs.mu.Unlock()

	var rows []*roomRow
	sampled := make(map[*room.Room]bool, len(rs.open))
	take := func(r *room.Room, old *roomRow) {
		row := sampleRoom(r, old, elapsed)
		if row.room == nil {
			rs.misfits.forget(r)
		}
		sampled[r] = true
		rows = append(rows, row)
	}
	for _, old := range rs.open {
		take(old.room, old)
	}
	for _, r := range slices.Concat(arrived, listed) {
		if !sampled[r] {
			rs.misfits.follow(r)
			rs.met++
			take(r, &roomRow{Order: rs.met})
		}
	}
	rs.publish(rows, elapsed)
}

// publish files a sample's rows, and samples the rooms that somebody looks into.
func (rs *rooms) publish(rows []*roomRow, elapsed float64) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.hosted, rs.open = true, nil
	var total roomTotalPoint
	for _, row := range rows {
		total.Overruns += row.Now.Overruns.or(0)
		if row.room == nil {
			rs.closed.add(row)
			continue
		}
		rs.open = append(rs.open, row)
		total.Rooms++
		total.Clients += row.Clients
		if row.Stalled {
			total.Stalled++
		}
	}
	if elapsed > 0 {
		rs.total.add(total)
	}
	for id, visit := range rs.visited {
		if !visit.sampleOrEnd() {
			delete(rs.visited, id)
		}
	}
}

// find returns the row of a room, open or closed, or nil if none is known by the ID.
func (rs *rooms) find(id string) *roomRow {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.rowOf(id)
}

// rowOf needs rs.mu held.
func (rs *rooms) rowOf(id string) *roomRow {
	hasID := func(r *roomRow) bool { return r.ID == id }
	return cmp.Or(find(rs.open, hasID), find(rs.closed.rows, hasID))
}

// lookInside is like find, and starts the room's watch or keeps it going. The watch
// is nil if the room has closed, unless somebody was looking inside at the time.
func (rs *rooms) lookInside(id string) (*roomRow, *watch) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	row, visit := rs.rowOf(id), rs.visited[id]
	switch {
	case row == nil:
		return nil, nil
	case row.room == nil && visit == nil:
		return row, nil
	case row.room == nil:
		visit.lookedAt = time.Now()
		return row, visit.watch
	case visit == nil:
		if rs.visited == nil {
			rs.visited = map[string]*lease{}
		}
		visit = new(lease)
		rs.visited[id] = visit
	}
	return row, visit.look(row.room.RPC(), observe.WorldOf(row.room))
}

// hasHost reports whether the RPC has rooms, whose calls and worlds its own views leave out.
func (rs *rooms) hasHost() bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.hosted
}

// latest returns the last sample, which the caller must not change.
func (rs *rooms) latest() (open []*roomRow, closed recent[*roomRow], total history[roomTotalPoint]) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	return rs.open, rs.closed.clone(), rs.total
}

func (rs *rooms) stop() {
	rs.misfits.stop()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, visit := range rs.visited {
		visit.end()
	}
	rs.open, rs.visited = nil, nil
}

var roomColumns = columns[roomRow]{
	"age":      by(func(r *roomRow) int { return r.Order }),
	"kind":     by(func(r *roomRow) string { return r.Kind }),
	"labels":   by(func(r *roomRow) string { return r.Labels }),
	"clients":  by(func(r *roomRow) int { return r.Clients }),
	"ticks":    by(func(r *roomRow) figure { return r.Now.Ticks }),
	"time":     by(func(r *roomRow) figure { return r.Now.TickTime }),
	"overruns": by(func(r *roomRow) uint64 { return r.Overruns }),
	"nodes":    by(func(r *roomRow) figure { return r.Nodes }),
}

type roomsView struct {
	table[*roomRow]
	Open    int
	History history[roomTotalPoint]
	Closed  recentTable[*roomRow]
}

func (w *watch) roomsView(_ context.Context, q query) (any, error) {
	order, err := roomColumns.order(q, "age")
	if err != nil {
		return nil, err
	}
	open, closed, total := w.rooms.latest()
	rows := slices.DeleteFunc(slices.Clone(open), func(r *roomRow) bool { return !r.matches(q) })
	slices.SortFunc(rows, order)
	return roomsView{table: pageOf(rows, q), Open: len(open), History: total, Closed: closed.page(q, (*roomRow).matches)}, nil
}
