package otelfarcall

import (
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// connections reports the figures of an RPC's connections, all together.
type connections struct {
	meter                        *meter
	open, silent, opened, closed metric.Int64Observable
	totals, levels               []*sum
	spreads                      []spread

	mu       sync.Mutex
	live     map[*peer.Conn]struct{}
	closedBy map[string]int64
	carriers carriers
}

// A sum is one series, added up over the connections.
type sum struct {
	instrument metric.Int64Observable
	attrs      metric.MeasurementOption
	read       func(*peer.Stats) uint64
	past       uint64 // of the connections that have ended, so that a total never falls
}

// A spread is a figure whose percentiles over the connections are reported.
type spread struct {
	instrument metric.Float64Observable
	read       func(*sample) (value float64, known bool)
}

func newConnections(m *meter) *connections {
	of := func(instrument metric.Int64Observable, read func(*peer.Stats) uint64, attrs ...attribute.KeyValue) *sum {
		return &sum{instrument: instrument, attrs: m.with(attrs...), read: read}
	}
	bytes := m.total("farcall.connection.io", "By", "UDP payloads, with headers and encryption.")
	packets := m.total("farcall.connection.packets", "{packet}", "Packets sent and received.")
	lost := m.total("farcall.connection.lost", "{packet}", "Packets that were sent and lost.")
	resent := m.total("farcall.connection.resent", "{packet}", "Reliable data that was sent again.")
	dropped := m.total("farcall.connection.dropped", "{message}", "Unreliable messages that were dropped from a queue.")
	queued := m.level("farcall.connection.queued", "By", "Data that waits.")
	return &connections{
		meter:  m,
		open:   m.level("farcall.connection.open", "{connection}", "Connections that are open."),
		silent: m.level("farcall.connection.silent", "{connection}", "Open connections whose other end has stopped answering."),
		opened: m.total("farcall.connection.opened", "{connection}", "Connections that were made."),
		closed: m.total("farcall.connection.closed", "{connection}", "Connections that have ended."),
		totals: []*sum{
			of(bytes, func(s *peer.Stats) uint64 { return s.BytesSent }, transmit),
			of(bytes, func(s *peer.Stats) uint64 { return s.BytesReceived }, receive),
			of(packets, func(s *peer.Stats) uint64 { return s.PacketsSent }, transmit),
			of(packets, func(s *peer.Stats) uint64 { return s.PacketsReceived }, receive),
			of(lost, func(s *peer.Stats) uint64 { return s.PacketsLost }),
			of(resent, func(s *peer.Stats) uint64 { return s.Resends }, reasonKey.String("lost")),
			of(resent, func(s *peer.Stats) uint64 { return s.Repeats }, reasonKey.String("repeat")),
			of(dropped, func(s *peer.Stats) uint64 { return s.Expired }, reasonKey.String("expired")),
			of(dropped, func(s *peer.Stats) uint64 { return s.Shed }, reasonKey.String("shed")),
		},
		levels: []*sum{
			of(queued, func(s *peer.Stats) uint64 { return uint64(s.SendQueue) }, queueKey.String("send")),
			of(queued, func(s *peer.Stats) uint64 { return uint64(s.InFlight) }, queueKey.String("in_flight")),
			of(queued, func(s *peer.Stats) uint64 { return uint64(s.ReceiveQueue) }, queueKey.String("receive")),
		},
		spreads: []spread{
			{m.gauge("farcall.connection.rtt", "s", "Smoothed round trip."), func(s *sample) (float64, bool) { return s.RTT.Seconds(), s.HasRTT }},
			{m.gauge("farcall.connection.jitter", "s", "Variation of the round trip."), func(s *sample) (float64, bool) { return s.Jitter.Seconds(), s.HasRTT }},
			{m.gauge("farcall.connection.loss", "1", "Share of recent packets that were lost."), func(s *sample) (float64, bool) { return s.Loss, s.HasLoss }},
		},
		live:     map[*peer.Conn]struct{}{},
		closedBy: map[string]int64{},
		carriers: newCarriers(m),
	}
}

// follow takes in r's connections, present and future.
func (c *connections) follow(r *rpc3.RPC) (remove func()) {
	// With the lock held, no connection can be reported closed before it is taken in.
	c.mu.Lock()
	defer c.mu.Unlock()
	stopDisconnects, stopConnects := r.OnDisconnect(c.disconnected), r.OnConnect(c.connected)
	for _, conn := range r.Conns() {
		c.live[conn] = struct{}{}
	}
	return func() {
		stopConnects()
		stopDisconnects()
	}
}

func (c *connections) connected(conn *peer.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.live[conn] = struct{}{}
}

func (c *connections) disconnected(conn *peer.Conn, cause error) {
	stats := conn.Stats()
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.live, conn)
	c.closedBy[labelOf(cause, causes, other)]++
	c.carriers.ended(conn.Carrier(), &stats)
	for _, total := range c.totals {
		total.past += total.read(&stats)
	}
}

func (c *connections) observe(o metric.Observer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	all, silent := make([]sample, 0, len(c.live)), int64(0)
	for conn := range c.live {
		s := sample{observe.VitalsOf(conn), conn.Carrier()}
		all = append(all, s)
		if s.Silent {
			silent++
		}
	}
	o.ObserveInt64(c.silent, silent, c.meter.with())

	opened := int64(len(all))
	for cause, n := range c.closedBy {
		o.ObserveInt64(c.closed, n, c.meter.with(causeKey.String(cause)))
		opened += n
	}
	o.ObserveInt64(c.open, int64(len(all)), c.meter.with())
	o.ObserveInt64(c.opened, opened, c.meter.with())

	for _, s := range slices.Concat(c.totals, c.levels) {
		n := s.past
		for i := range all {
			n += s.read(&all[i].Stats)
		}
		o.ObserveInt64(s.instrument, int64(n), s.attrs)
	}
	c.observeSpreads(o, all)
	c.carriers.observe(o, all)
}

func (c *connections) observeSpreads(o metric.Observer, all []sample) {
	for _, s := range c.spreads {
		var values []float64
		for i := range all {
			if value, known := s.read(&all[i]); known {
				values = append(values, value)
			}
		}
		observePercentiles(o, c.meter, s.instrument, values)
	}
}

// observePercentiles sorts the values. It reports nothing if there are none.
func observePercentiles(o metric.Observer, m *meter, instrument metric.Float64Observable, values []float64) {
	if len(values) == 0 {
		return
	}
	slices.Sort(values)
	for _, p := range [...]int{50, 90, 99, 100} {
		rank := (p*len(values) + 99) / 100
		o.ObserveFloat64(instrument, values[rank-1], m.with(percentileKey.Int(p)))
	}
}
