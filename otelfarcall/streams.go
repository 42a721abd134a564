package otelfarcall

import (
	"maps"
	"sync"

	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/rpc3"
)

type streamInstruments struct{ open, blocked, buffered, items, bytes metric.Int64Observable }

func newStreamInstruments(m *meter) *streamInstruments {
	return &streamInstruments{
		open:     m.level("farcall.stream.open", "{stream}", "Streams that are open."),
		blocked:  m.level("farcall.stream.blocked", "{stream}", "Streams whose writer waits for the reader."),
		buffered: m.level("farcall.stream.buffered", "By", "Items that wait to be sent, or to be read."),
		items:    m.total("farcall.stream.items", "{item}", "Items written and read."),
		bytes:    m.total("farcall.stream.io", "By", "Encoded items sent and received."),
	}
}

// A streamKey is all that the metrics of streams tell apart.
type streamKey struct {
	function string
	sending  bool
}

type streamTally struct {
	open, blocked, buffered int64
	items, bytes            uint64
}

// streams adds up the streams of one RPC, or of all the rooms of a kind.
type streams struct {
	instruments *streamInstruments
	meter       *meter

	mu        sync.Mutex
	functions limitedSet
	ended     map[streamKey]streamTally
	reported  map[streamKey]streamTally
}

func newStreams(instruments *streamInstruments, cfg Config, m *meter) *streams {
	return &streams{
		instruments: instruments, meter: m, functions: newLimitedSet(cfg.MaxFunctions),
		ended: map[streamKey]streamTally{}, reported: map[streamKey]streamTally{},
	}
}

// add counts each direction of one of r's streaming calls. It needs s.mu held.
func (s *streams) add(tallies map[streamKey]streamTally, r *rpc3.RPC, call observe.Stream, open bool) {
	function := other
	if call.Outgoing || r.Registered(call.Name) { // the other end may call any name
		function = s.functions.admit(call.Name)
	}
	for sending, flow := range map[bool]*observe.Flow{true: call.Sent, false: call.Received} {
		if flow == nil {
			continue
		}
		key := streamKey{function, sending}
		t := tallies[key]
		t.items += flow.Items
		t.bytes += flow.Bytes
		if open {
			t.open++
			t.buffered += int64(flow.Buffered)
		}
		if open && flow.Credit == 0 {
			t.blocked++
		}
		tallies[key] = t
	}
}

// endedOn returns what hears of the end of each of r's streaming calls.
func (s *streams) endedOn(r *rpc3.RPC) func(observe.Stream) {
	return func(call observe.Stream) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.add(s.ended, r, call, false)
	}
}

// observe takes the calls that have ended before those that are open. So one that
// ends meanwhile is missed for once rather than counted twice, and the totals wait for it.
func (s *streams) observe(o metric.Observer, rpcs ...*rpc3.RPC) {
	s.mu.Lock()
	tallies := maps.Clone(s.ended)
	s.mu.Unlock()
	open := map[*rpc3.RPC][]observe.Stream{}
	for _, r := range rpcs {
		for _, conn := range r.Conns() {
			open[r] = append(open[r], observe.Streams(r, conn)...)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for r, calls := range open {
		for _, call := range calls {
			s.add(tallies, r, call, true)
		}
	}
	for key, before := range s.reported {
		t := tallies[key]
		t.items, t.bytes = max(t.items, before.items), max(t.bytes, before.bytes)
		tallies[key] = t
	}
	s.reported = tallies

	for key, t := range tallies {
		direction := receive
		if key.sending {
			direction = transmit
		}
		attrs := s.meter.with(semconv.RPCMethod(key.function), direction)
		o.ObserveInt64(s.instruments.open, t.open, attrs)
		o.ObserveInt64(s.instruments.blocked, t.blocked, attrs)
		o.ObserveInt64(s.instruments.buffered, t.buffered, attrs)
		o.ObserveInt64(s.instruments.items, int64(t.items), attrs)
		o.ObserveInt64(s.instruments.bytes, int64(t.bytes), attrs)
	}
}
