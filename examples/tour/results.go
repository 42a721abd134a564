package main

import (
	"context"
	"fmt"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3"
)

func results() {
	p := newPair()
	defer p.close()
	p.server.MustRegister("Add", func(a, b int) int { return a + b })

	fmt.Println("Invoke:", must(rpc3.Invoke[int](ctx, p.toServer, "Add", 1, 2)))

	later := make(chan int)
	check(rpc3.InvokeAsync(ctx, p.toServer, "Add", func(sum int, err error) { later <- must(sum, err) }, 3, 4))
	fmt.Println("InvokeAsync:", <-later)

	// Stubs let the compiler check a call, with no generated code.
	var api struct {
		Add func(ctx context.Context, a, b int) (int, error)
	}
	check(rpc3.Bind(p.toServer, "", &api))
	fmt.Println("stub:", must(api.Add(ctx, 5, 6)))

	// Either end calls the other. A handler that passes its context on cannot deadlock.
	p.client.MustRegister("Name", func() string { return "ada" })
	p.server.MustRegister("Greet", func(ctx context.Context, caller *rpc3.Caller) (string, error) {
		name, err := rpc3.Invoke[string](ctx, caller.RPC().To(caller.Conn()), "Name")
		return "hello, " + name, err
	})
	fmt.Println("nested:", must(rpc3.Invoke[string](ctx, p.toServer, "Greet")))

	// A deadline, and cancellation, reach the handler's context.
	started, ended := make(chan struct{}, 2), make(chan error, 2)
	p.server.MustRegister("Wait", func(ctx context.Context) error {
		started <- struct{}{}
		<-ctx.Done()
		ended <- ctx.Err()
		return ctx.Err()
	})
	abandoned, abandon := context.WithCancel(ctx)
	check(rpc3.InvokeAsync(abandoned, p.toServer, "Wait", func(struct{}, error) {}))
	<-started
	abandon()
	fmt.Println("the handler saw:", <-ended)

	hurried, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	_, err := rpc3.Invoke[struct{}](hurried, p.toServer, "Wait")
	fmt.Println("deadline exceeded:", errors.Is(err, context.DeadlineExceeded))
}
