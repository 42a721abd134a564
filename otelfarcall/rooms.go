package otelfarcall

import (
	"context"
	"errors"
	"slices"
	"sync"

	"go.opentelemetry.io/otel/metric"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

// InstrumentRooms measures all of host's rooms, present and future, until stop is
// called: their number, seats and ticks, and in each its calls, streams, world and
// motion.Motion. It also traces their calls. InstrumentRooms and stop may be called
// from any goroutine.
//
// The rooms of one kind count together, under the attribute farcall.room.kind. The
// connections that clients dial are those of the host's RPC, which [Instrument] measures.
func InstrumentRooms(host *room.Host, cfg Config) (stop func() error, err error) {
	if host == nil {
		return nil, errors.New("otelfarcall: the host is nil")
	}
	rs := newRooms(host, cfg.withDefaults())
	unregister, err := rs.meter.start(rs.observe)
	if err != nil {
		return nil, err
	}
	unwatch := observe.Watch(observe.RPCOf(host), observe.Observer{RoomOpening: func(r any) { rs.follow(r.(*room.Room)) }})
	rs.followListed()
	stopSampling := sampleUntilStopped(rs.sample)
	return sync.OnceValue(func() error {
		unwatch()
		stopSampling()
		rs.stop()
		return unregister()
	}), nil
}

// rooms follows the rooms of a host.
type rooms struct {
	host  *room.Host
	cfg   Config
	meter *meter

	open, opened, closed, seats, ticks, overruns metric.Int64Observable
	worlds                                       *worldInstruments
	streams                                      *streamInstruments

	mu      sync.Mutex
	kinds   map[string]*roomKind // only the server can define one, which bounds them
	stopped bool
}

type roomKind struct {
	traffic *traffic
	open    map[*room.Room]*followedRoom
	// What is left of the rooms that have closed.
	past           roomTally
	closed, failed int64
}

type followedRoom struct {
	probe    worldProbe
	unfollow func()
}

// A roomTally adds up the figures of rooms.
type roomTally struct {
	ticks, overruns uint64
	worlds          worldTally
}

func (t *roomTally) add(r *room.Room, f *followedRoom) {
	stats := r.Stats()
	t.ticks += stats.Ticks
	t.overruns += stats.Overruns
	if world := observe.WorldOf(r); world != nil {
		t.worlds.add(world, &f.probe)
	}
}

func newRooms(host *room.Host, cfg Config) *rooms {
	m := newMeter(cfg)
	rs := &rooms{
		host: host, cfg: cfg, meter: m, kinds: map[string]*roomKind{},
		open:     m.level("farcall.room.open", "{room}", "Rooms that are open."),
		opened:   m.total("farcall.room.opened", "{room}", "Rooms that were made."),
		closed:   m.total("farcall.room.closed", "{room}", "Rooms that have closed."),
		seats:    m.level("farcall.room.seats", "{seat}", "Seats that are taken, reserved or held."),
		ticks:    m.total("farcall.room.ticks", "{tick}", "Ticks of rooms."),
		overruns: m.total("farcall.room.overruns", "{tick}", "Ticks that ended after the next was due."),
		worlds:   newWorldInstruments(m),
		streams:  newStreamInstruments(m),
	}
	newTraffic(cfg, m, rs.streams) // each kind makes the same instruments later, when an error could not be returned
	return rs
}

// followListed takes in the rooms that had begun to open before the host was watched.
func (rs *rooms) followListed() {
	for _, r := range rs.host.Rooms(room.Query{}) {
		rs.follow(r)
	}
}

// follow does nothing for a room that it has met.
func (rs *rooms) follow(r *room.Room) {
	name := r.Info().Kind
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.stopped || r.Context().Err() != nil {
		return
	}
	kind := rs.kindOf(name)
	if kind.open[r] != nil {
		return
	}
	remove := kind.traffic.follow(r.RPC())
	forget := context.AfterFunc(r.Context(), func() { rs.retire(kind, r) })
	kind.open[r] = &followedRoom{unfollow: func() {
		forget()
		remove()
	}}
}

// kindOf needs rs.mu held.
func (rs *rooms) kindOf(name string) *roomKind {
	if rs.kinds[name] == nil {
		cfg, attr := rs.cfg, roomKindKey.String(name)
		cfg.Attributes = append(slices.Clip(cfg.Attributes), attr)
		rs.kinds[name] = &roomKind{traffic: newTraffic(cfg, rs.meter.under(attr), rs.streams), open: map[*room.Room]*followedRoom{}}
	}
	return rs.kinds[name]
}

// retire keeps the totals of a room that has closed. Its interceptors stay, for calls that are still ending.
func (rs *rooms) retire(kind *roomKind, r *room.Room) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	kind.past.add(r, kind.open[r])
	kind.past.worlds = kind.past.worlds.totals()
	delete(kind.open, r)
	if errors.Is(context.Cause(r.Context()), room.ErrFailed) {
		kind.failed++
	} else {
		kind.closed++
	}
}

func (rs *rooms) sample() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for _, kind := range rs.kinds {
		for r, f := range kind.open {
			if world := observe.WorldOf(r); world != nil {
				f.probe.ask(world)
			}
		}
	}
}

func (rs *rooms) observe(_ context.Context, o metric.Observer) error {
	rs.followListed()
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for name, kind := range rs.kinds {
		tally, seats := kind.past, 0
		tally.worlds = tally.worlds.totals()
		var rpcs []*rpc3.RPC
		for r, f := range kind.open {
			tally.add(r, f)
			seats += r.Info().Clients
			rpcs = append(rpcs, r.RPC())
		}
		m, open := kind.traffic.meter, int64(len(kind.open))
		o.ObserveInt64(rs.open, open, m.with())
		o.ObserveInt64(rs.opened, open+kind.closed+kind.failed, m.with())
		o.ObserveInt64(rs.closed, kind.closed, m.with(causeKey.String("closed")))
		o.ObserveInt64(rs.closed, kind.failed, m.with(causeKey.String("failed")))
		o.ObserveInt64(rs.seats, int64(seats), m.with())
		o.ObserveInt64(rs.ticks, int64(tally.ticks), m.with())
		o.ObserveInt64(rs.overruns, int64(tally.overruns), m.with())
		rs.worlds.observe(o, &tally.worlds, roomKindKey.String(name))
		kind.traffic.streams.observe(o, rpcs...)
	}
	return nil
}

func (rs *rooms) stop() {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	rs.stopped = true
	for _, kind := range rs.kinds {
		for _, f := range kind.open {
			f.unfollow()
		}
	}
}
