package main

import (
	"fmt"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func delivery() {
	p := newPair()
	defer p.close()
	heard := make(chan string, 1)
	p.server.MustRegister("Note", func(text string) { heard <- text })

	// A Target is a value: derive one for each kind of traffic, and keep it.
	// Loopback loses nothing; the netsim topic shows a link that does.
	for _, r := range []peer.Reliability{
		peer.ReliableOrdered, peer.Reliable, peer.ReliableSequenced, peer.Unreliable, peer.UnreliableSequenced,
	} {
		check(p.toServer.Reliability(r).Call("Note", r.String()))
		fmt.Println("reliability:", <-heard)
	}
	for _, priority := range []peer.Priority{peer.Immediate, peer.High, peer.Medium, peer.Low} {
		check(p.toServer.Priority(priority).Call("Note", priority.String()))
		fmt.Println("priority:", <-heard)
	}

	// Order holds within a channel, and channels never wait for each other.
	release := make(chan struct{})
	p.server.MustRegister("Stall", func() { <-release })
	check(p.toServer.Channel(1).Call("Stall"))
	check(p.toServer.Channel(1).Call("Note", "channel 1, sent first"))
	check(p.toServer.Channel(2).Call("Note", "channel 2, sent second"))
	fmt.Println("ran first:", <-heard)
	close(release)
	fmt.Println("ran second:", <-heard)

	// A timestamp arrives on the receiver's clock.
	p.server.MustRegister("Shoot", func(caller *rpc3.Caller) {
		fmt.Println("timestamp: shot", time.Since(caller.Time()).Round(time.Minute), "ago")
	})
	check(run(p.toServer.At(time.Now().Add(-time.Hour)), "Shoot"))

	// A receipt says whether a call arrived.
	steps := 0
	p.server.MustRegister("Step", func() { steps++ })
	p.server.MustRegister("Steps", func() int { return steps })
	receipt := make(chan bool, 1)
	check(p.toServer.Receipt(func(_ *peer.Conn, arrived bool) { receipt <- arrived }).Call("Note", "signed for"))
	fmt.Printf("receipt: %s, arrived: %t\n", <-heard, <-receipt)

	// A batch holds a frame's calls, so that they share packets.
	before := p.conn.Stats().PacketsSent
	p.client.Batch(func() {
		for range 1000 {
			check(p.toServer.Call("Step"))
		}
	})
	// A request starts after the ordered calls before it.
	count := must(rpc3.Invoke[int](ctx, p.toServer, "Steps"))
	fmt.Printf("batch: %d calls in %d packets\n", count, p.conn.Stats().PacketsSent-before)

	// Call fails if the send queue is full; CallContext waits for room.
	p.server.MustRegister("Upload", func(data []byte) { heard <- fmt.Sprint(len(data), " bytes") })
	check(p.toServer.CallContext(ctx, "Upload", make([]byte, 1<<20)))
	fmt.Println("large message:", <-heard)
}
