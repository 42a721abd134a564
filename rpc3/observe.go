package rpc3

import (
	"fmt"

	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
)

// This file tells tools, such as the inspector, of what interceptors do not see.

func init() {
	transport.Refused = func(handler any, refusal transport.Refusal) {
		if r, ok := handler.(interface{ observed() *rpchook.Observers }); ok { // an *RPC, or a handler that embeds one
			r.observed().Refused(refusal)
		}
	}
}

func (r *RPC) observed() *rpchook.Observers { return &r.observers }

func (h hooks) Observers() *rpchook.Observers { return &h.rpc.observers }

func (h hooks) InterceptOutermost(incoming, outgoing any) (remove func()) {
	in, out := incoming.(Interceptor), outgoing.(Interceptor)
	first := func(*Interceptor) bool { return true }
	removeIn, removeOut := h.rpc.incoming.insert(&in, first), h.rpc.outgoing.insert(&out, first)
	return func() {
		removeIn()
		removeOut()
	}
}

// NotRun implements inbound.Callee.
func (b *binding) NotRun(request bool, kind error, why string) {
	if !b.rpc.observers.Any() {
		return
	}
	if why != "" {
		kind = fmt.Errorf("%w: %s", kind, why)
	}
	b.rpc.observers.NotRun(rpchook.Failure{Name: b.name, Request: request, Unknown: b.resolve() == nil, Err: kind})
}

// NotAnswered implements inbound.Callee.
func (b *binding) NotAnswered(err error) {
	b.rpc.observers.FailedLater(rpchook.Failure{Name: b.name, Err: err})
}
