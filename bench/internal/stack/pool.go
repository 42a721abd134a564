package stack

import (
	"context"

	"github.com/farcall/farcall/bench/internal/work"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// Pooled is [Farcall] with its requests made through a pool. The pool has the one
// server that a direct caller has, so the difference is the pool's own work.
type Pooled struct {
	Farcall
	Idempotent bool
}

// Dial is part of [work.Service].
func (p Pooled) Dial(addr string) (work.Adder, error) {
	rpc := rpc3.New(rpc3.Config{})
	client, err := peer.Listen(loopback, rpc, peer.Config{})
	if err != nil {
		return nil, err
	}
	pool, err := rpc3.NewPool(rpc, client, rpc3.PoolConfig{Resolve: rpc3.ResolveList(addr)})
	if err != nil {
		return nil, err
	}
	server := pool.Target()
	if p.Idempotent {
		server = server.Idempotent()
	}
	return func(a, b int) (int, error) { return rpc3.Invoke[int](context.Background(), server, "Add", a, b) }, nil
}
