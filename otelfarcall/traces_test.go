package otelfarcall_test

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/baggage"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/otelfarcall"
	"github.com/farcall/farcall/rpc3"
)

// span returns the one span that has ended with the name.
func (r *recorder) span(name string) sdktrace.ReadOnlySpan {
	var found []sdktrace.ReadOnlySpan
	for _, span := range r.spans.Ended() {
		if span.Name() == name {
			found = append(found, span)
		}
	}
	require.Len(r.t, found, 1, name)
	return found[0]
}

func (r *recorder) begin() (context.Context, trace.Span) {
	return r.cfg.TracerProvider.Tracer("test").Start(r.t.Context(), "root")
}

func TestATraceFollowsNestedRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		rpc := c.Clients[0].RPC
		server, client := record(t, c.Server.RPC, otelfarcall.Config{}), record(t, rpc, otelfarcall.Config{})
		rpc.MustRegister("Inner", func() {})
		c.Server.RPC.MustRegister("Outer", func(ctx context.Context) error { return invoke(ctx, c.Server.RPC, "Inner") })

		ctx, root := client.begin()
		require.NoError(t, invoke(ctx, rpc, "Outer"))
		parent := root.SpanContext()
		for i, span := range []sdktrace.ReadOnlySpan{client.span("Outer"), server.span("Outer"), server.span("Inner"), client.span("Inner")} {
			assert.Equal(t, parent.TraceID(), span.SpanContext().TraceID())
			assert.Equal(t, parent.SpanID(), span.Parent().SpanID())
			assert.Equal(t, []trace.SpanKind{trace.SpanKindClient, trace.SpanKindServer}[i%2], span.SpanKind())
			parent = span.SpanContext()
		}
		assert.Contains(t, server.span("Outer").Attributes(), attribute.String("network.peer.address", c.Clients[0].Host()))
	})
}

func TestAFailedSpanHasTheExactCode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		server, client := record(t, c.Server.RPC, otelfarcall.Config{}), record(t, c.Clients[0].RPC, otelfarcall.Config{})
		c.Server.RPC.MustRegister("Buy", func() error { return errors.Code(300) })
		require.NoError(t, rpc3.InvokeAsync(t.Context(), c.Clients[0].RPC.All(), "Buy", func(_ struct{}, err error) {
			assert.ErrorIs(t, err, errors.Code(300))
		}))
		c.Run(time.Second)
		for _, span := range []sdktrace.ReadOnlySpan{server.span("Buy"), client.span("Buy")} {
			assert.Equal(t, codes.Error, span.Status().Code)
			assert.Contains(t, span.Attributes(), attribute.String("rpc.status_code", "300"))
			assert.Contains(t, span.Attributes(), attribute.String("error.type", "application"))
		}
	})
}

func TestAOneWayCallHasASpanOnlyWithinATrace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		rpc := c.Clients[0].RPC
		server, client := record(t, c.Server.RPC, otelfarcall.Config{}), record(t, rpc, otelfarcall.Config{})
		ctx, _ := client.begin()
		require.NoError(t, rpc.Call("Add", 1, 2))
		require.NoError(t, rpc.All().CallContext(ctx, "Add", 1, 2))
		c.Run(time.Second)
		assert.Equal(t, client.span("Add").SpanContext().SpanID(), server.span("Add").Parent().SpanID())
		assert.Equal(t, trace.SpanKindConsumer, server.span("Add").SpanKind())
	})
}

func TestUntrustedCallersAreLinkedButNotFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		rpc := c.Clients[0].RPC
		server, client := record(t, c.Server.RPC, otelfarcall.Config{UntrustedCallers: true}), record(t, rpc, otelfarcall.Config{})
		ctx, root := client.begin()
		require.NoError(t, rpc.All().CallContext(ctx, "Add", 1, 2))
		require.NoError(t, invoke(ctx, rpc, "Add", 1, 2))

		span := server.span("Add")
		assert.False(t, span.Parent().IsValid())
		require.Len(t, span.Links(), 1)
		assert.Equal(t, root.SpanContext().TraceID(), span.Links()[0].SpanContext.TraceID())
	})
}

func TestBaggageTravelsUnlessItWouldFailTheCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		cfg := otelfarcall.Config{Propagator: propagation.NewCompositeTextMapPropagator(propagation.TraceContext{}, propagation.Baggage{})}
		record(t, c.Server.RPC, cfg)
		record(t, c.Clients[0].RPC, cfg)
		c.Server.RPC.MustRegister("Room", func(ctx context.Context) string { return baggage.FromContext(ctx).Member("room").Value() })
		for sent, want := range map[string]string{"lobby": "lobby", strings.Repeat("x", 4080): ""} {
			bag, err := baggage.Parse("room=" + sent)
			require.NoError(t, err)
			got, err := rpc3.Invoke[string](baggage.ContextWithBaggage(t.Context(), bag), c.Clients[0].RPC.All(), "Room")
			require.NoError(t, err)
			assert.Equal(t, want, got)
		}
	})
}

func TestOneSpanAtEachEndCoversAWholeStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		rpc := c.Clients[0].RPC
		server, client := record(t, c.Server.RPC, otelfarcall.Config{}), record(t, rpc, otelfarcall.Config{})
		var inHandler trace.SpanContext
		c.Server.RPC.MustRegister("Slow", func(ctx context.Context, in iter.Seq2[int, error]) iter.Seq2[int, error] {
			return func(yield func(int, error) bool) {
				in(yield)
				inHandler = trace.SpanContextFromContext(ctx)
				time.Sleep(time.Minute)
				yield(0, errors.Busy)
			}
		})
		ctx, root := client.begin()
		var last error
		for _, err := range rpc3.Stream[int](ctx, rpc.All(), "Slow", slices.Values([]int{1, 2})) {
			last = err
		}
		require.ErrorIs(t, last, errors.Busy)

		sent, served := client.span("Slow"), server.span("Slow")
		assert.Equal(t, root.SpanContext().SpanID(), sent.Parent().SpanID())
		assert.Equal(t, sent.SpanContext().SpanID(), served.Parent().SpanID())
		assert.Equal(t, served.SpanContext(), inHandler)
		for _, span := range []sdktrace.ReadOnlySpan{sent, served} {
			assert.GreaterOrEqual(t, span.EndTime().Sub(span.StartTime()), time.Minute)
			assert.Contains(t, span.Attributes(), attribute.String("error.type", "busy"))
		}
	})
}

func TestASpansStatusIsValidUTF8WhateverAClientSends(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := newCluster(t, 1)
		c.Server.RPC.MustRegister("Buy", func(item string) error { return fmt.Errorf("there is no %s", item) })
		server := record(t, c.Server.RPC, otelfarcall.Config{})
		require.Error(t, invoke(t.Context(), c.Clients[0].RPC, "Buy", "sw\xffrd"))
		assert.Contains(t, server.span("Buy").Status().Description, "there is no sw\ufffdrd")
	})
}
