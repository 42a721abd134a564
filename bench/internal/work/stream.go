package work

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/bench/internal/harness"
)

// Numbers connects a client to a server that calls deliver with each number
// sent, reliably and in order. send may wait for room.
type Numbers func(deliver func(int)) (send func(int) error, err error)

// Blobs is like Numbers, for messages of size bytes. Neither send nor deliver
// keeps its argument.
type Blobs func(size int, deliver func([]byte)) (send func([]byte) error, err error)

// OneWay counts the numbers that arrive when one goroutine sends all it can.
func OneWay(open Numbers) harness.Benchmark {
	// Go boxes numbers this small without allocating, which leaves the library's
	// own allocations. The modulus is prime, so a lost batch cannot hide in it.
	const modulus = 127
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) {
		var arrived atomic.Int64
		send, err := open(func(n int) {
			if i := arrived.Add(1) - 1; int64(n) != i%modulus {
				harness.Fail(fmt.Errorf("call %d carried %d, not %d", i, n, i%modulus))
			}
		})
		if err != nil {
			return nil, err
		}
		u, calls, err := flood(r, &arrived, func(i int) error { return send(i % modulus) })
		return perCall(u, calls), err
	}}
}

// Bulk measures the throughput of messages of size bytes, with up to 4 MiB of
// them sent and not yet delivered.
func Bulk(open Blobs, size int) harness.Benchmark {
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) {
		var arrived atomic.Int64
		content, window := newPattern(size), make(chan struct{}, max(4<<20/size, 1))
		send, err := open(size, func(msg []byte) {
			harness.Check(content.expect(msg, int(arrived.Load())))
			arrived.Add(1)
			<-window
		})
		if err != nil {
			return nil, err
		}
		buf := make([]byte, size)
		u, messages, err := flood(r, &arrived, func(i int) error {
			select {
			case window <- struct{}{}:
				return send(content.message(buf, i))
			case <-time.After(patience):
				return fmt.Errorf("delivery stopped after %d messages", arrived.Load())
			}
		})
		return harness.Result{
			Throughput: messages * float64(size) / 1e6 / u.Wall.Seconds(),
			CPU:        harness.Millis(u.CPU) / messages,
			Allocated:  u.Memory / 1e6 / messages,
		}, err
	}}
}

// flood sends numbered messages for the run's duration, after a warm-up. The
// usage runs until the last of them has arrived.
func flood(r *harness.Run, arrived *atomic.Int64, send func(i int) error) (u harness.Usage, messages float64, err error) {
	sent := 0
	sendFor := func(d time.Duration) error {
		var stop atomic.Bool
		time.AfterFunc(d, func() { stop.Store(true) })
		for first := sent; sent == first || !stop.Load(); sent++ {
			if err := send(sent); err != nil {
				return err
			}
		}
		return await(arrived.Load, sent)
	}
	if err := sendFor(warmUp(r.Duration)); err != nil {
		return u, 0, err
	}
	before, since := sent, r.Start()
	err = sendFor(r.Duration)
	return since(), float64(sent - before), err
}
