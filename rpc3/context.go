package rpc3

import (
	"context"

	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/inbound"
)

// A handler is what a context says about the handler that it was given to.
type handler struct {
	scope   executor.Scope
	request inbound.Handle // the remote request that it serves, if it serves one
}

// A handlerContext is what a handler's context derives from.
type handlerContext struct {
	context.Context
	handler handler
}

type handlerKey struct{}

func (c *handlerContext) Value(key any) any {
	if key == (handlerKey{}) {
		return &c.handler
	}
	if key == (replyHeadersKey{}) { // they are for the reply to a local handler's caller
		return nil
	}
	return c.Context.Value(key)
}

// handlerOf returns the zero handler for a context that is no handler's.
func handlerOf(ctx context.Context) handler {
	if h, ok := ctx.Value(handlerKey{}).(*handler); ok {
		return *h
	}
	return handler{}
}

// withScope makes a handler's context of ctx. The handler serves the same remote request as ctx does, if any.
func withScope(ctx context.Context, scope executor.Scope) context.Context {
	return &handlerContext{ctx, handler{scope: scope, request: handlerOf(ctx).request}}
}
