package otelfarcall

import (
	"context"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/metric"
	semconv "go.opentelemetry.io/otel/semconv/v1.45.0"
	"go.opentelemetry.io/otel/semconv/v1.45.0/rpcconv"
	"go.opentelemetry.io/otel/trace"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3"
)

// calls measures and traces the calls of one direction.
type calls struct {
	cfg      Config
	meter    *meter
	tracer   trace.Tracer
	duration metric.Float64Histogram
	size     metric.Int64Counter
	// uncoded is the error.type of a failure that has no code.
	uncoded string

	mu        sync.RWMutex
	functions map[string]*function
}

// A function holds the attributes of its one-way calls and its requests, made once.
type function struct{ oneWay, request series }

type series struct {
	attrs  []attribute.KeyValue
	record []metric.RecordOption
	add    []metric.AddOption
}

func newCalls(cfg Config, m *meter) (outgoing, incoming *calls) {
	side := func(duration metric.Float64Histogram, sizeName, uncoded string) *calls {
		size, err := m.Int64Counter(sizeName, metric.WithUnit("By"), metric.WithDescription("Encoded arguments of calls."))
		m.check(err)
		return &calls{
			cfg: cfg, meter: m, tracer: cfg.TracerProvider.Tracer(scope),
			duration: duration, size: size, uncoded: uncoded, functions: map[string]*function{},
		}
	}
	client, err := rpcconv.NewClientCallDuration(m.Meter)
	m.check(err)
	server, err := rpcconv.NewServerCallDuration(m.Meter)
	m.check(err)
	return side(client.Inst(), "farcall.client.arguments", other),
		side(server.Inst(), "farcall.server.arguments", failureType(errors.HandlerFailed, other))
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
	ctx, span := c.tracer.Start(ctx, call.Name,
		append(opts, trace.WithAttributes(c.cfg.Attributes...), trace.WithAttributes(system, semconv.RPCMethod(call.Name)))...)
	defer span.End()
	err := c.measure(ctx, call, next)
	if !span.IsRecording() {
		return err
	}
	if call.Conn != nil {
		if addr, ok := call.Conn.RemoteAddr().(*net.UDPAddr); ok {
			span.SetAttributes(semconv.NetworkPeerAddress(addr.IP.String()), semconv.NetworkPeerPort(addr.Port))
		}
	}
	if err != nil {
		span.SetStatus(codes.Error, err.Error())
		span.SetAttributes(semconv.ErrorTypeKey.String(failureType(err, c.uncoded)))
		if code, ok := errors.AsType[errors.Code](err); ok {
			span.SetAttributes(semconv.RPCStatusCodeKey.String(strconv.Itoa(int(code))))
		}
	}
	return err
}

func (c *calls) measure(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
	f := c.function(call.Name)
	s := &f.oneWay
	if call.Request {
		s = &f.request
	}
	start := time.Now()
	err := next(ctx)
	took := time.Since(start).Seconds()
	record := s.record
	if err != nil {
		record = []metric.RecordOption{c.meter.with(append(s.attrs, semconv.ErrorTypeKey.String(failureType(err, c.uncoded)))...)}
	}
	c.duration.Record(ctx, took, record...)
	c.size.Add(ctx, int64(call.Size), s.add...)
	return err
}

func (c *calls) function(name string) *function {
	c.mu.RLock()
	name, f := c.find(name)
	c.mu.RUnlock()
	if f != nil {
		return f
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if name, f = c.find(name); f == nil {
		f = &function{c.series(name, "one_way"), c.series(name, "request")}
		c.functions[name] = f
	}
	return f
}

// find returns the name that a function counts under, and its entry if it has one. It needs c.mu.
func (c *calls) find(name string) (string, *function) {
	if f := c.functions[name]; f != nil || len(c.functions) < c.cfg.MaxFunctions {
		return name, f
	}
	return other, c.functions[other]
}

func (c *calls) series(name, kind string) series {
	attrs := []attribute.KeyValue{system, semconv.RPCMethod(name), kindKey.String(kind)}
	set := c.meter.with(attrs...)
	return series{slices.Clip(attrs), []metric.RecordOption{set}, []metric.AddOption{set}}
}
