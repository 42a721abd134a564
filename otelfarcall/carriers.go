package otelfarcall

import (
	"maps"

	"go.opentelemetry.io/otel/metric"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/peer"
)

// carriers reports connections by what they travel over. The lock of its connections guards it.
type carriers struct {
	meter               *meter
	open, opened, bytes metric.Int64Observable
	rtt                 metric.Float64Observable
	past                map[peer.Carrier]carrierTally // of the connections that have ended
}

type carrierTally struct{ open, opened, sent, received int64 }

func (t carrierTally) with(stats *peer.Stats) carrierTally {
	t.opened++
	t.sent += int64(stats.BytesSent)
	t.received += int64(stats.BytesReceived)
	return t
}

func newCarriers(m *meter) carriers {
	return carriers{
		meter:  m,
		open:   m.level("farcall.carrier.open", "{connection}", "Connections that are open, by carrier."),
		opened: m.total("farcall.carrier.opened", "{connection}", "Connections that were made, by carrier."),
		bytes:  m.total("farcall.carrier.io", "By", "Bytes sent and received, by carrier."),
		rtt:    m.gauge("farcall.carrier.rtt", "s", "Smoothed round trip, by carrier."),
		past:   map[peer.Carrier]carrierTally{},
	}
}

func (c *carriers) ended(over peer.Carrier, stats *peer.Stats) {
	c.past[over] = c.past[over].with(stats)
}

// A sample is an open connection's figures.
type sample struct {
	observe.Vitals
	carrier peer.Carrier
}

func (c *carriers) observe(o metric.Observer, open []sample) {
	tallies, trips := maps.Clone(c.past), map[peer.Carrier][]float64{}
	for i := range open {
		s := &open[i]
		t := tallies[s.carrier].with(&s.Stats)
		t.open++
		tallies[s.carrier] = t
		if s.HasRTT {
			trips[s.carrier] = append(trips[s.carrier], s.RTT.Seconds())
		}
	}
	for carrier, t := range tallies {
		m := c.meter.under(carrierKey.String(string(carrier)))
		o.ObserveInt64(c.open, t.open, m.with())
		o.ObserveInt64(c.opened, t.opened, m.with())
		o.ObserveInt64(c.bytes, t.sent, m.with(transmit))
		o.ObserveInt64(c.bytes, t.received, m.with(receive))
		observePercentiles(o, m, c.rtt, trips[carrier])
	}
}
