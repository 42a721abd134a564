package main

import (
	"context"
	"fmt"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

const (
	orders   = 1000
	interval = 100 * time.Millisecond
)

// A client holds stubs, which outlive any connection.
type client struct {
	reads struct {
		Price func(ctx context.Context, item string) (int, error)
	}
	writes struct {
		Buy func(ctx context.Context, item string, count int) error
	}
}

// shop places orders until it has placed them all, or ctx ends.
func shop(ctx context.Context, addrs []string) error {
	calls := rpc3.New(rpc3.Config{RequestTimeout: 2 * time.Second})
	p, err := peer.Client(calls, peer.Config{})
	if err != nil {
		return err
	}
	defer p.Close()
	pool, err := rpc3.NewPool(calls, p, rpc3.PoolConfig{Resolve: rpc3.ResolveList(addrs...)})
	if err != nil {
		return err
	}
	defer pool.Close()

	var c client
	if err := errors.Join(
		rpc3.Bind(pool.Target().Idempotent().Hedge(50*time.Millisecond), "Shop", &c.reads),
		rpc3.Bind(pool.Target().Header(customerHeader, "ada"), "Shop", &c.writes),
	); err != nil {
		return err
	}
	for n := 0; n < orders && ctx.Err() == nil; n++ {
		fmt.Println(c.order(context.WithoutCancel(ctx), 1+n%(stock+1)))
		time.Sleep(interval)
	}
	return nil
}

// order buys swords, and says how that went.
func (c *client) order(ctx context.Context, count int) string {
	price, err := c.reads.Price(ctx, "sword")
	if err != nil {
		return fmt.Sprint("no price: ", err)
	}
	var reply rpc3.ReplyHeaders
	err = c.writes.Buy(reply.Capture(ctx), "sword", count)
	shortage, short := errors.Detail[Shortage](err)
	switch {
	case err == nil:
		return fmt.Sprintf("bought %d for %d from %q", count, count*price, reply.Get(replicaHeader))
	case short:
		return fmt.Sprintf("wanted %d, but only %d are left", count, shortage.Left)
	case errors.Is(err, rpc3.ErrNotRun):
		return fmt.Sprint("certainly not bought: ", err)
	}
	return fmt.Sprint("perhaps bought: ", err)
}
