// Package otelfarcall reports Farcall's connections, calls, streams, rooms and
// replication to OpenTelemetry, and carries trace context across calls.
//
//	stop, err := otelfarcall.Instrument(rpc, otelfarcall.Config{})
//	stopWorld, err := otelfarcall.InstrumentWorld(world, otelfarcall.Config{})
//	stopRooms, err := otelfarcall.InstrumentRooms(host, otelfarcall.Config{})
//
// The other end cannot multiply a metric's series without limit. No metric holds
// a client's address or the text of an error, and [Config] bounds the names,
// codes and servers that they tell apart.
package otelfarcall

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/farcall/farcall/rpc3"
)

const scope = "github.com/farcall/farcall/otelfarcall"

// Config says where telemetry goes. The zero Config works.
type Config struct {
	// MeterProvider takes the metrics. The default is the global one.
	MeterProvider metric.MeterProvider
	// TracerProvider takes the spans. The default is the global one.
	TracerProvider trace.TracerProvider
	// Propagator puts trace context in a call's headers. The default is W3C Trace Context.
	Propagator propagation.TextMapPropagator
	// UntrustedCallers keeps callers, such as a game's players, from choosing
	// what is traced here. A request then starts a trace of its own, with a link to
	// the caller's span, and a one-way call has no span. By default a call joins
	// its caller's trace.
	UntrustedCallers bool
	// MaxFunctions limits the function names that the metrics of calls and streams tell
	// apart, in each direction and kind of room. Later ones count together as "_OTHER". The default is 256.
	MaxFunctions int
	// MaxCodes does the same for rpc.status_code. The library's own codes are
	// always told apart, and do not count. The default is 64.
	MaxCodes int
	// MaxServers does the same for the pairs of server.address and server.port. The default is 64.
	MaxServers int
	// Attributes are added to every metric and span. Two RPCs, worlds or hosts that
	// share a MeterProvider need different ones. The default is none.
	Attributes []attribute.KeyValue
}

func (c Config) withDefaults() Config {
	if c.MeterProvider == nil {
		c.MeterProvider = otel.GetMeterProvider()
	}
	if c.TracerProvider == nil {
		c.TracerProvider = otel.GetTracerProvider()
	}
	if c.Propagator == nil {
		c.Propagator = propagation.TraceContext{}
	}
	c.MaxFunctions = cmp.Or(max(c.MaxFunctions, 0), 256)
	c.MaxCodes = cmp.Or(max(c.MaxCodes, 0), 64)
	c.MaxServers = cmp.Or(max(c.MaxServers, 0), 64)
	c.Attributes = slices.Clone(c.Attributes)
	return c
}

// Instrument measures r's connections, calls and streams, and traces its calls, until
// stop is called. Instrument and stop may be called from any goroutine, at any time.
// Interceptors that r already has are outside the measurement, and later ones inside it.
func Instrument(r *rpc3.RPC, cfg Config) (stop func() error, err error) {
	if r == nil {
		return nil, errors.New("otelfarcall: the RPC is nil")
	}
	cfg = cfg.withDefaults()
	m := newMeter(cfg)
	conns, traffic := newConnections(m), newTraffic(cfg, m, newStreamInstruments(m))
	unregister, err := m.start(func(_ context.Context, o metric.Observer) error {
		conns.observe(o)
		traffic.streams.observe(o, r)
		return nil
	})
	if err != nil {
		return nil, err
	}
	removeConns, removeTraffic := conns.follow(r), traffic.follow(r)
	return sync.OnceValue(func() error {
		removeConns()
		removeTraffic()
		return unregister()
	}), nil
}
