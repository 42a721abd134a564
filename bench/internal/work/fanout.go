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
// dropping messages earns nothing.
func Fanout(open Star, clients int) harness.Benchmark {
	const period = time.Second / 30
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) {
		state, input := newPattern(400), newPattern(20)
		var arrived atomic.Int64
		receive := func(p pattern, msg []byte) {
			_, err := p.number(msg)
			harness.Check(err)
			arrived.Add(1)
		}
		sends, err := open(r.Size(clients, clients/50),
			func(msg []byte) []byte { receive(state, msg); return input },
			func(msg []byte) { receive(input, msg) })
		if err != nil {
			return nil, err
		}

		buf := make([]byte, len(state))
		tickFor := func(d time.Duration) (expected float64, err error) {
			ticks, start := max(int(d/period), 1), time.Now()
			for tick := range ticks {
				for i, send := range sends {
					if err := send(state.message(buf, i)); err != nil {
						return 0, err
					}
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
