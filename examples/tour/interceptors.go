package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/farcall/farcall/rpc3"
)

func interceptors() {
	p := newPair()
	defer p.close()

	// Interceptors wrap every call, and can pass headers along with it.
	stopTagging := p.client.InterceptOutgoing(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		call.SetHeader("language", "fr")
		return next(ctx)
	})
	stopLogging := p.server.InterceptIncoming(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		err := next(ctx)
		fmt.Printf("intercepted: %s in %q, error: %v\n", call.Name, call.Header("language"), err)
		return err
	})
	p.server.MustRegister("LogIn", func(caller *rpc3.Caller) { caller.Conn().SetValue("admin") })

	// A guard decides who may call one function, before its arguments are decoded.
	p.server.MustRegister("Restart", func() {}, rpc3.Guard(func(caller *rpc3.Caller) error {
		if caller.Conn().Value() != "admin" {
			return errors.New("admins only")
		}
		return nil
	}))
	fmt.Println("guard, before:", run(p.toServer, "Restart"))
	check(run(p.toServer, "LogIn"))
	stopTagging()
	stopLogging()
	fmt.Println("guard, after:", run(p.toServer, "Restart"))

	// A rate limit delays a caller, or as here disconnects it.
	p.server.MustRegister("Vote", func() {}, rpc3.Limit(rpc3.RateLimit{PerSecond: 0.01, Burst: 1, Disconnect: true}))
	fmt.Println("first vote:", run(p.toServer, "Vote"))
	fmt.Println("second vote:", run(p.toServer, "Vote"))
}
