package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// simulation runs in real time. In a test, testing/synctest makes the time virtual.
func simulation() {
	network := netsim.New(1, netsim.Link{Delay: 2 * time.Millisecond})
	server, client := rpc3.New(rpc3.Config{}), rpc3.New(rpc3.Config{})
	var got []int
	server.MustRegister("Count", func(n int, padding []byte) { got = append(got, n) })
	server.MustRegister("Counted", func() []int { return got })
	server.MustRegister("WhereAmI", func(caller *rpc3.Caller) string { return caller.Addr().String() })

	// Keep-alives hold a quiet connection open; this much silence ends it.
	cfg := peer.Config{Timeout: 2 * time.Second}
	listener := must(peer.New(must(network.Listen("[fd00::1]:7777")), server, cfg))
	defer listener.Close()
	socket := must(network.Listen("[fd00::2]:5000"))
	dialler := must(peer.New(socket, client, cfg))
	defer dialler.Close()
	conn := must(dialler.Dial(ctx, listener.DialAddr()))
	toServer := client.To(conn)

	network.SetLink(netsim.Link{
		Delay: 2 * time.Millisecond, Jitter: time.Millisecond,
		Loss: 0.1, Duplicate: 0.1, Reorder: 0.1, Bandwidth: 20e6,
	})
	for n := range 200 {
		check(toServer.Call("Count", n, make([]byte, 400)))
	}
	counted := must(rpc3.Invoke[[]int](ctx, toServer, "Counted"))
	fmt.Printf("bad link: %d calls ran, in order: %t, with %d packets lost\n", len(counted), slices.IsSorted(counted), network.Stats().Lost)
	network.SetLink(netsim.Link{Delay: 2 * time.Millisecond})

	// A connection follows a phone from one network to another. The listener
	// takes a round trip to check the new address.
	check(socket.Rebind("[fd00::3]:6000"))
	check(run(toServer, "WhereAmI"))
	fmt.Println("moved to:", must(rpc3.Invoke[string](ctx, toServer, "WhereAmI")))

	network.Partition("fd00::1", netsim.Any)
	<-conn.Context().Done()
	fmt.Println("partition:", context.Cause(conn.Context()))
}
