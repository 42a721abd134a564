package e2e_test

import (
	"context"
	"iter"

	"github.com/farcall/farcall/rpc3"
)

func (g *game) registerStreams() {
	rpc := g.rpc
	rpc.MustRegister("Count", g.count)
	rpc.MustRegister("Sum", sum)
	rpc.MustRegister("Mirror", func(chunks iter.Seq2[[]byte, error]) iter.Seq2[[]byte, error] { return chunks })
	rpc.MustRegister("Relay", func(ctx context.Context, c *rpc3.Caller, to int) (int, error) {
		return sum(rpc3.Stream[int](ctx, rpc.To(c.Conn()), "Squares", g.count(to)))
	})
}

// count yields the numbers below to, or fails if that is negative.
func (g *game) count(to int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		if to < 0 {
			yield(0, errSoldOut)
		}
		for n := range to {
			if !yield(n, nil) {
				g.cancelled <- struct{}{}
				return
			}
		}
	}
}

func sum(numbers iter.Seq2[int, error]) (total int, err error) {
	for n, err := range numbers {
		if err != nil {
			return 0, err
		}
		total += n
	}
	return total, nil
}
