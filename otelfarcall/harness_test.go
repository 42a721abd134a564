package otelfarcall_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/metricdata"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/otelfarcall"
	"github.com/farcall/farcall/rpc3"
)

const delay = 10 * time.Millisecond

var quiet = farcalltest.MachineConfig{RPC: rpc3.Config{Logger: slog.New(slog.DiscardHandler)}}

func newCluster(t *testing.T, clients int) *farcalltest.Cluster {
	c := farcalltest.New(t, clients, farcalltest.Config{Link: netsim.Link{Delay: delay}, Server: quiet, Client: quiet})
	c.Server.RPC.MustRegister("Add", func(a, b int) int { return a + b })
	return c
}

func invoke(ctx context.Context, from *rpc3.RPC, name string, args ...any) error {
	_, err := rpc3.Invoke[struct{}](ctx, from.All(), name, args...)
	return err
}

// A recorder takes one machine's telemetry.
type recorder struct {
	t      testing.TB
	cfg    otelfarcall.Config
	reader *sdkmetric.ManualReader
	spans  *tracetest.SpanRecorder
	stop   func() error
}

func newRecorder(t testing.TB, cfg otelfarcall.Config) *recorder {
	r := &recorder{t: t, cfg: cfg, reader: sdkmetric.NewManualReader(), spans: tracetest.NewSpanRecorder()}
	r.cfg.MeterProvider = sdkmetric.NewMeterProvider(sdkmetric.WithReader(r.reader))
	r.cfg.TracerProvider = sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(r.spans))
	return r
}

func record(t testing.TB, rpc *rpc3.RPC, cfg otelfarcall.Config) *recorder {
	r := newRecorder(t, cfg)
	r.started(otelfarcall.Instrument(rpc, r.cfg))
	return r
}

func (r *recorder) started(stop func() error, err error) {
	require.NoError(r.t, err)
	r.stop = stop
	r.t.Cleanup(func() { assert.NoError(r.t, stop()) })
}

// series returns a metric's values, by the values of their attributes. A histogram gives its count.
func (r *recorder) series(name string) map[string]float64 {
	values := map[string]float64{}
	switch data := r.metric(name).(type) {
	case metricdata.Sum[int64]:
		for _, p := range data.DataPoints {
			values[key(p.Attributes)] = float64(p.Value)
		}
	case metricdata.Sum[float64]:
		for _, p := range data.DataPoints {
			values[key(p.Attributes)] = p.Value
		}
	case metricdata.Gauge[float64]:
		for _, p := range data.DataPoints {
			values[key(p.Attributes)] = p.Value
		}
	case metricdata.Histogram[float64]:
		for _, p := range data.DataPoints {
			values[key(p.Attributes)] = float64(p.Count)
		}
	}
	return values
}

// seriesTo is series for calls that must all name the server, which it leaves out of the keys.
func (r *recorder) seriesTo(server *farcalltest.Machine, name string) map[string]float64 {
	suffix := " " + strings.Replace(server.Peer.Addr().String(), ":", " ", 1)
	values := map[string]float64{}
	for key, value := range r.series(name) {
		rest, found := strings.CutSuffix(key, suffix)
		assert.True(r.t, found, key)
		values[rest] = value
	}
	return values
}

func (r *recorder) metric(name string) metricdata.Aggregation {
	var all metricdata.ResourceMetrics
	require.NoError(r.t, r.reader.Collect(r.t.Context(), &all))
	for _, scope := range all.ScopeMetrics {
		for _, m := range scope.Metrics {
			if m.Name == name {
				return m.Data
			}
		}
	}
	return nil
}

func key(set attribute.Set) (text string) {
	for i, kv := range set.ToSlice() {
		if i > 0 {
			text += " "
		}
		text += kv.Value.String()
	}
	return text
}
