package work

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/bench/internal/harness"
)

// A Star connects clients, each with a socket of its own, to one server, for
// unreliable messages. A client answers each with what atClient returns, and the
// server gives the answer to atServer. There is one send function for each
// client. Nothing keeps its argument.
type Star func(clients int, atClient func([]byte) []byte, atServer func([]byte)) (send []func([]byte) error, err error)

// Fanout measures the CPU of both ends while a server sends each client 400
// bytes at 30 Hz and gets 20 back. It is counted per message that arrived, so
// dropping messages earns nothing, and none may arrive twice.
func Fanout(open Star, clients int) harness.Benchmark {
	const period = time.Second / 30
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) {
		clients := r.Size(clients, clients/50)
		state, most := newPattern(400), clients*(2+int(3*r.Duration/period))
		var arrived atomic.Int64
		receiver := func(p pattern) func([]byte) {
			seen := make([]atomic.Bool, most)
			return func(msg []byte) {
				n, err := p.number(msg)
				harness.Check(err)
				if n < 0 || n >= most || seen[n].Swap(true) {
					harness.Fail(fmt.Errorf("message %d arrived more often than it was sent", n))
				}
				arrived.Add(1)
			}
		}
		const answer = 20 // a message's first bytes, which have its number
		atClient := receiver(state)
		sends, err := open(clients, func(msg []byte) []byte { atClient(msg); return msg[:answer] }, receiver(state[:answer]))
		if err != nil {
			return nil, err
		}

		buf, sent := make([]byte, len(state)), 0
		tickFor := func(d time.Duration) (expected float64, err error) {
			ticks, start := max(int(d/period), 1), time.Now()
			for tick := range ticks {
				for _, send := range sends {
					if err := send(state.message(buf, sent)); err != nil {
						return 0, err
					}
					sent++
				}
				time.Sleep(time.Until(start.Add(time.Duration(tick+1) * period)))
			}
			for last := int64(-1); last != arrived.Load(); time.Sleep(3 * period) { // for stragglers
				last = arrived.Load()
			}
			return float64(2 * ticks * len(sends)), nil
		}
		if _, err := tickFor(r.Duration); err != nil {
			return nil, err
		}
		before, since := arrived.Load(), r.Start()
		expected, err := tickFor(2 * r.Duration)
		if err != nil {
			return nil, err
		}
		u, got := since(), float64(arrived.Load()-before)
		if got < expected/2 {
			return nil, fmt.Errorf("only %.0f of %.0f messages arrived", got, expected)
		}
		return harness.Result{CPU: harness.Micros(u.CPU) / got, Allocs: u.Allocs / got, Delivered: 100 * got / expected}, nil
	}}
}
