package otelfarcall_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/farcall/farcall/otelfarcall"
	"github.com/farcall/farcall/rpc3"
)

func ExampleInstrument() {
	spans := tracetest.NewSpanRecorder()
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Add", func(a, b int) int { return a + b })

	stop, err := otelfarcall.Instrument(rpc, otelfarcall.Config{
		TracerProvider: sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans)),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rpc3.Invoke[int](context.Background(), rpc.Local(), "Add", 1, 2))
	if err := stop(); err != nil {
		log.Fatal(err)
	}

	for _, span := range spans.Ended() {
		fmt.Println(span.SpanKind(), span.Name())
	}
	// Output:
	// 3 <nil>
	// server Add
	// client Add
}
