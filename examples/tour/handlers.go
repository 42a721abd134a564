package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/farcall/farcall/rpc3"
)

// Text is a service: each exported method becomes a function.
type Text struct{}

// Upper returns s in capitals.
func (Text) Upper(s string) string { return strings.ToUpper(s) }

// Words splits s at spaces.
func (Text) Words(s string) []string { return strings.Fields(s) }

func handlers() {
	p := newPair()
	defer p.close()

	// A handler is an ordinary function, of any arity.
	p.server.MustRegister("Sum", func(numbers ...int) (sum int) {
		for _, n := range numbers {
			sum += n
		}
		return sum
	})
	fmt.Println("variadic:", must(rpc3.Invoke[int](ctx, p.toServer, "Sum", 1, 2, 3, 4)))

	// A leading context, and a *Caller anywhere, are filled in rather than sent.
	p.server.MustRegister("Hello", func(ctx context.Context, name string, caller *rpc3.Caller) {
		_, limited := ctx.Deadline()
		fmt.Printf("caller: %q called %s from %v, with a deadline: %t\n", name, caller.Function(), caller.Addr(), limited)
	})
	check(run(p.toServer, "Hello", "ada"))

	// A *Caller among the arguments is skipped, so one function can run here,
	// where it has none, and forward itself.
	jump := func(caller *rpc3.Caller, height int) error {
		fmt.Printf("forwarding: jump %d, remote: %t\n", height, caller != nil)
		if caller == nil {
			return run(p.toServer, "Jump", caller, height)
		}
		return nil
	}
	p.server.MustRegister("Jump", jump)
	check(jump(nil, 3))

	check(p.server.RegisterService("Text", Text{}))
	fmt.Println("service:", must(rpc3.Invoke[string](ctx, p.toServer, "Text.Upper", "quiet")))

	// Mistakes show at registration.
	fmt.Println("duplicate:", p.server.Register("Sum", func() {}))
	fmt.Println("bad signature:", p.server.Register("Pipe", func(chan int) {}))

	p.server.Unregister("Sum")
	fmt.Println("registered after Unregister:", p.server.Registered("Sum"))
	for _, f := range p.server.Functions() {
		fmt.Printf("function: %s(%s)\n", f.Name, strings.Join(f.Params, ", "))
	}
}
