package rpc3_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()

	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("PrintNumber", func(n int) { fmt.Println(n) })
	rpc.MustRegister("Add", func(a, b int) int { return a + b })
	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
	check(err)
	defer server.Close()

	calls := rpc3.New(rpc3.Config{})
	client, err := peer.Client(calls, peer.Config{})
	check(err)
	defer client.Close()
	conn, err := client.Dial(ctx, server.DialAddr())
	check(err)

	check(calls.Call("PrintNumber", 10))
	fmt.Println(rpc3.Invoke[int](ctx, calls.To(conn), "Add", 1, 2))
	fmt.Println(rpc3.Invoke[int](ctx, calls.To(conn), "Subtract", 1, 2))
	// Output:
	// 10
	// 3 <nil>
	// 0 call Subtract: function not registered
}

// Most of the other examples call their own process. A remote Target works the same way.

func ExampleRPC_RegisterMethod() {
	objects, player := netid.NewManager(), &Player{HP: 90}
	check(objects.AddWithID(player, 1))
	rpc := rpc3.New(rpc3.Config{Objects: objects})
	check(rpc.RegisterMethod("Player.Heal", (*Player).Heal))

	check(rpc.Local().On(player).Call("Player.Heal", 5))
	fmt.Println(player.HP)
	// Output: 95
}

func ExampleInvoke_applicationCode() {
	const OutOfStock = errors.FirstApplicationCode
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Buy", func(item string) error { return fmt.Errorf("no %s left: %w", item, OutOfStock) })

	_, err := rpc3.Invoke[struct{}](context.Background(), rpc.Local(), "Buy", "rope")
	fmt.Println(errors.Is(err, OutOfStock), err)
	// Output: true call Buy: application error 256: no rope left
}

func ExampleInvokeAsync() {
	rpc := rpc3.New(rpc3.Config{Polled: true})
	rpc.MustRegister("Add", func(a, b int) int { return a + b })

	waiting := true // needs no lock: the callback runs inside Poll
	check(rpc3.InvokeAsync(context.Background(), rpc.Local(), "Add", func(sum int, err error) {
		fmt.Println(sum, err)
		waiting = false
	}, 1, 2))
	for frames := time.Tick(time.Second / 60); waiting; <-frames {
		rpc.Poll()
	}
	// Output: 3 <nil>
}

func ExampleBind() {
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Math.Add", func(a, b int) int { return a + b })

	var math struct {
		Add func(ctx context.Context, a, b int) (int, error)
	}
	check(rpc3.Bind(rpc.Local(), "Math", &math))
	fmt.Println(math.Add(context.Background(), 1, 2))
	// Output: 3 <nil>
}

func ExampleRPC_Slot() {
	rpc := rpc3.New(rpc3.Config{})
	_, err := rpc.Slot("Hit", func(damage int) { fmt.Println("took", damage) })
	check(err)
	_, err = rpc.Slot("Hit", func(damage int) error {
		if damage < 10 {
			fmt.Println("the shield stopped", damage)
			return rpc3.StopSignal
		}
		return nil
	}, rpc3.SlotPriority(1))
	check(err)

	check(rpc.Signal("Hit", 5))
	check(rpc.Signal("Hit", 20))
	// Output:
	// the shield stopped 5
	// took 20
}

func ExampleRPC_InterceptIncoming() {
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Jump", func() {})
	rpc.InterceptOutgoing(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		call.SetHeader("trace", "f00d")
		return next(ctx)
	})
	rpc.InterceptIncoming(func(ctx context.Context, call *rpc3.CallInfo, next func(context.Context) error) error {
		err := next(ctx)
		fmt.Println(call.Name, call.Header("trace"), err)
		return err
	})

	check(rpc.Local().Call("Jump"))
	// Output: Jump f00d <nil>
}

func ExampleNewPool() {
	var addrs []string
	for range 2 {
		rpc := rpc3.New(rpc3.Config{})
		rpc.MustRegister("Add", func(a, b int) int { return a + b })
		replica, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
		check(err)
		defer replica.Close()
		addrs = append(addrs, replica.DialAddr())
	}

	calls := rpc3.New(rpc3.Config{})
	client, err := peer.Client(calls, peer.Config{})
	check(err)
	defer client.Close()
	pool, err := rpc3.NewPool(calls, client, rpc3.PoolConfig{Resolve: rpc3.ResolveList(addrs...)})
	check(err)
	defer pool.Close()

	fmt.Println(rpc3.Invoke[int](context.Background(), pool.Target().Idempotent(), "Add", 1, 2))
	// Output: 3 <nil>
}
