package otelfarcall

import (
	"slices"

	"go.opentelemetry.io/otel/propagation"

	"github.com/farcall/farcall/rpc3"
)

// maxHeader keeps trace state or baggage from failing a call, whose headers may take 4 KiB in all.
const maxHeader = 1 << 10

// headers lets a propagator read and write a call's headers.
type headers struct {
	call       *rpc3.CallInfo
	propagator propagation.TextMapPropagator
}

func (h headers) Get(key string) string { return h.call.Header(key) }

func (h headers) Set(key, value string) {
	if len(value) <= maxHeader {
		h.call.SetHeader(key, value)
	}
}

func (h headers) Keys() []string {
	return slices.DeleteFunc(slices.Clone(h.propagator.Fields()), func(key string) bool { return h.Get(key) == "" })
}
