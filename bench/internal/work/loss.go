package work

import (
	"net"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/netsim"
)

// BlobsOver is like Blobs, over the sockets given.
type BlobsOver func(server, client net.PacketConn, size int, deliver func([]byte)) (send func([]byte) error, err error)

// Loss times 10,000 reliable ordered messages of 32 bytes, sent at 60 Hz over a
// 50 ms round trip that loses 5% each way, in bursts of the given length unless
// that is 0. It runs in virtual time, so the machine's speed plays no part.
func Loss(open BlobsOver, burst time.Duration) harness.Benchmark {
	const (
		size    = 32
		hertz   = 60
		ignored = 5 * hertz // the warm-up
	)
	return harness.Benchmark{Virtual: true, Run: func(r *harness.Run) (harness.Result, error) {
		link := netsim.Link{Delay: 25 * time.Millisecond}
		network := netsim.New(uint64(r.Round)+1, link)
		server, err := network.Listen("10.0.0.1:7777")
		if err != nil {
			return nil, err
		}
		client, err := network.Listen("10.0.0.2:0")
		if err != nil {
			return nil, err
		}

		count := ignored + r.Size(10_000, 300)
		content, arrivals := newPattern(size), make([]time.Time, count)
		var arrived atomic.Int64
		send, err := open(server, client, size, func(msg []byte) {
			i := int(arrived.Load())
			harness.Check(content.expect(msg, i))
			arrivals[i] = time.Now()
			arrived.Add(1)
		})
		if err != nil {
			return nil, err
		}
		link.Loss, link.Burst = 0.05, burst
		network.SetLink(link)

		// Times count from when a message was due, so a send that blocks is no excuse.
		start, buf := time.Now(), make([]byte, size)
		due := func(i int) time.Time { return start.Add(time.Duration(i) * time.Second / hertz) }
		var before int64
		for i := range count {
			time.Sleep(time.Until(due(i)))
			if i == ignored {
				r.Start()
				before = network.Stats().WireBytes
			}
			if err := send(content.message(buf, i)); err != nil {
				return nil, err
			}
		}
		if err := await(arrived.Load, count); err != nil {
			return nil, err
		}

		var times []time.Duration
		for i := ignored; i < count; i++ {
			times = append(times, arrivals[i].Sub(due(i)))
		}
		return harness.Result{
			P50:  harness.Millis(percentile(times, 0.5)),
			P99:  harness.Millis(percentile(times, 0.99)),
			Wire: float64(network.Stats().WireBytes-before) / float64(len(times)),
		}, nil
	}}
}
