package otelfarcall

import (
	"context"

	"go.opentelemetry.io/otel/metric"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/rpc3"
)

// traffic measures the calls, streams and refusals of one RPC, or of all the rooms of a kind.
type traffic struct {
	meter              *meter
	outgoing, incoming *calls
	streams            *streams
	refused            metric.Int64Counter
}

func newTraffic(cfg Config, m *meter, streams *streamInstruments) *traffic {
	t := &traffic{meter: m, streams: newStreams(streams, cfg, m)}
	t.outgoing, t.incoming = newCalls(cfg, m)
	var err error
	t.refused, err = m.Int64Counter("farcall.connection.refused", metric.WithUnit("{attempt}"),
		metric.WithDescription("Clients that were refused a connection, a room or a world."))
	m.check(err)
	return t
}

// follow measures r until remove is called.
func (t *traffic) follow(r *rpc3.RPC) (remove func()) {
	removeOutgoing, removeIncoming := r.InterceptOutgoing(t.outgoing.send), r.InterceptIncoming(t.incoming.receive)
	unwatch := observe.Watch(r, observe.Observer{NotRun: t.incoming.notRun, StreamEnded: t.streams.endedOn(r), Refused: t.countRefusal})
	return func() {
		removeOutgoing()
		removeIncoming()
		unwatch()
	}
}

func (t *traffic) countRefusal(r observe.Refusal) {
	t.refused.Add(context.Background(), 1, t.meter.with(stageKey.String(string(r.Stage)), causeKey.String(labelOf(r.Cause, causes, other))))
}
