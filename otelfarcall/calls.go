package otelfarcall

import (
	"context"
	"net"
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/rpcconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/rpc3"
)

// calls measures and traces the calls of one direction.
type calls struct {
	cfg      Config
	outgoing bool
	tracer   trace.Tracer
	duration metric.Float64Histogram
	size     metric.Int64Counter
	table    *seriesTable
}

func newCalls(cfg Config, m *meter) (outgoing, incoming *calls) {
	side := func(outgoing bool, duration metric.Float64Histogram, sizeName string) *calls {
		size, err := m.Int64Counter(sizeName, metric.WithUnit("By"), metric.WithDescription("Encoded arguments of calls."))
		m.check(err)
		return &calls{
			cfg: cfg, outgoing: outgoing, tracer: cfg.TracerProvider.Tracer(scope),
			duration: duration, size: size, table: newSeriesTable(cfg, m),
		}
	}
	client, err := rpcconv.NewClientCallDuration(m.Meter)
	m.check(err)
	server, err := rpcconv.NewServerCallDuration(m.Meter)
	m.check(err)
	return side(true, client.Inst(), "farcall.client.arguments"), side(false, server.Inst(), "farcall.server.arguments")
}

// send is the outgoing interceptor. A game makes thousands of one-way calls a
// second, so one has a span, and a header, only as part of a sampled trace.
func (c *calls) send(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
	if !call.Request && !trace.SpanContextFromContext(ctx).IsSampled() {
		return c.measure(ctx, call, next)
	}
	return c.trace(ctx, call, func(ctx context.Context) error {
		c.cfg.Propagator.Inject(ctx, headers{call, c.cfg.Propagator})
		return next(ctx)
	}, trace.WithSpanKind(spanKind(call, trace.SpanKindClient, trace.SpanKindProducer)))
}

// receive is the incoming interceptor.
func (c *calls) receive(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
	theirs := c.cfg.Propagator.Extract(ctx, headers{call, c.cfg.Propagator})
	kind := spanKind(call, trace.SpanKindServer, trace.SpanKindConsumer)
	switch trusted := !c.cfg.UntrustedCallers || call.Conn == nil; {
	case trusted && (call.Request || trace.SpanContextFromContext(theirs).IsSampled()):
		return c.trace(theirs, call, next, trace.WithSpanKind(kind))
	case call.Request:
		return c.trace(ctx, call, next, trace.WithSpanKind(kind), trace.WithNewRoot(), trace.WithLinks(trace.LinkFromContext(theirs)))
	default:
		return c.measure(ctx, call, next)
	}
}

func spanKind(call *rpc3.CallInfo, request, oneWay trace.SpanKind) trace.SpanKind {
	if call.Request {
		return request
	}
	return oneWay
}

// trace is measure, inside a span.
func (c *calls) trace(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error, opts ...trace.SpanStartOption) error {
	// A sampler sees only the attributes that a span starts with.
	attrs := slices.Concat(c.cfg.Attributes, []attribute.KeyValue{system, semconv.RPCMethod(call.Name)}, serverAttributes(c.server(call)))
	ctx, span := c.tracer.Start(ctx, call.Name, append(opts, trace.WithAttributes(attrs...))...)
	defer span.End()
	err := c.measure(ctx, call, next)
	if !span.IsRecording() {
		return err
	}
	if call.Conn != nil {
		span.SetAttributes(carrierKey.String(string(call.Conn.Carrier())))
		if addr, ok := call.Conn.RemoteAddr().(*net.UDPAddr); ok {
			span.SetAttributes(semconv.NetworkPeerAddress(addr.IP.String()), semconv.NetworkPeerPort(addr.Port))
		}
	}
	failure := c.failure(ctx, call, err)
	span.SetAttributes(c.outcome(call, failure).attributes()...)
	if failure != nil {
		// The text may quote a client. OTLP's strings are protobuf's, which must be UTF-8.
		span.SetStatus(codes.Error, strings.ToValidUTF8(failure.Error(), "\ufffd"))
	}
	return err
}

func (c *calls) measure(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
	start := time.Now()
	err := next(ctx)
	took := time.Since(start).Seconds()
	if observe.Parting(call.Name, err) {
		return err
	}
	s := c.table.get(seriesKey{call.Name, call.Request, c.server(call), c.outcome(call, c.failure(ctx, call, err))})
	c.duration.Record(ctx, took, s.duration...)
	c.size.Add(ctx, int64(call.Size), s.size...)
	return err
}

// notRun counts an incoming call that has reached no interceptor, and so has taken no time.
func (c *calls) notRun(f observe.Failure) {
	if observe.Parting(f.Name, f.Err) {
		return
	}
	key := seriesKey{function: f.Name, request: f.Request, outcome: callersOutcome(f.Err, f.Request)}
	if f.Unknown {
		key.function = other
	}
	c.duration.Record(context.Background(), 0, c.table.get(key).duration...)
}

// server is empty for an incoming call. The conventions ask for the address
// that the caller used, and nothing on the wire says what that was.
func (c *calls) server(call *rpc3.CallInfo) string {
	if c.outgoing {
		return serverOf(call.Conn)
	}
	return ""
}

// failure returns the error that a call counts with, given the one that it has just returned.
func (c *calls) failure(ctx context.Context, call *rpc3.CallInfo, err error) error {
	if c.outgoing {
		return err
	}
	return observe.Outcome(ctx, call, err)
}

func (c *calls) outcome(call *rpc3.CallInfo, err error) outcome {
	if c.outgoing {
		return callersOutcome(err, call.Request)
	}
	return receiversOutcome(err, call.Name)
}
