package otelfarcall

import (
	"slices"
	"sync"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
)

// A seriesKey is all that the metrics of calls tell apart.
type seriesKey struct {
	function string
	request  bool
	server   string
	outcome
}

// A series holds the attributes of the calls with one key, made once.
type series struct {
	duration []metric.RecordOption
	size     []metric.AddOption
}

// A seriesTable holds the series of one direction, and keeps their number bounded.
type seriesTable struct {
	meter *meter

	mu                        sync.RWMutex
	series                    map[seriesKey]series
	functions, servers, codes limitedSet
}

func newSeriesTable(cfg Config, m *meter) *seriesTable {
	return &seriesTable{
		meter: m, series: map[seriesKey]series{},
		functions: newLimitedSet(cfg.MaxFunctions), servers: newLimitedSet(cfg.MaxServers), codes: newLimitedSet(cfg.MaxCodes),
	}
}

// get returns the series that a call counts in.
func (t *seriesTable) get(key seriesKey) series {
	t.mu.RLock()
	s, found := t.series[key]
	t.mu.RUnlock()
	if found {
		return s
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	key.function = t.functions.admit(key.function)
	if key.server != "" {
		key.server = t.servers.admit(key.server)
	}
	if key.openEnded {
		key.status = t.codes.admit(key.status)
	}
	if _, found := t.series[key]; !found {
		t.series[key] = t.newSeries(key)
	}
	return t.series[key]
}

func (t *seriesTable) newSeries(key seriesKey) series {
	kind := "one_way"
	if key.request {
		kind = "request"
	}
	call := []attribute.KeyValue{system, semconv.RPCMethod(key.function), kindKey.String(kind)}
	return series{
		duration: []metric.RecordOption{t.meter.with(slices.Concat(call, serverAttributes(key.server), key.attributes())...)},
		size:     []metric.AddOption{t.meter.with(call...)},
	}
}

// A limitedSet holds the first values that an attribute has had.
type limitedSet struct {
	limit  int
	values map[string]bool
}

func newLimitedSet(limit int) limitedSet { return limitedSet{limit, map[string]bool{}} }

// admit returns value if the set has it or has room for it, and "_OTHER" if not.
func (s limitedSet) admit(value string) string {
	if value == other || !s.values[value] && len(s.values) >= s.limit {
		return other
	}
	s.values[value] = true
	return value
}
