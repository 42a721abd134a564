package netsim_test

import (
	"fmt"
	"log"
	"time"

	"github.com/farcall/farcall/netsim"
)

// This runs in real time. Inside synctest.Test, the same code takes none.
func Example() {
	network := netsim.New(1, netsim.Link{Delay: 5 * time.Millisecond})
	server, err := network.Listen("10.0.0.1:7777")
	if err != nil {
		log.Fatal(err)
	}
	client, err := network.Listen("10.0.0.2:0")
	if err != nil {
		log.Fatal(err)
	}

	start := time.Now()
	if _, err := client.WriteTo([]byte("hello"), server.LocalAddr()); err != nil {
		log.Fatal(err)
	}
	buf := make([]byte, 1500)
	n, from, err := server.ReadFrom(buf)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s from %s, delayed: %t\n", buf[:n], from, time.Since(start) >= 5*time.Millisecond)
	// Output: hello from 10.0.0.2:49152, delayed: true
}

// All that clients send to this server shares one queue, which a burst overflows.
func ExampleNetwork_SetPath() {
	network := netsim.New(1, netsim.Link{})
	network.SetPath(netsim.Any, "10.0.0.1", netsim.Link{Bandwidth: 800, Queue: 15 * time.Second})
	server, _ := network.Listen("10.0.0.1:7777")
	defer server.Close()

	for i := range 5 {
		client, _ := network.Listen(fmt.Sprintf("10.0.1.%d:0", i+1))
		_, _ = client.WriteTo(make([]byte, 972), server.LocalAddr()) // ten seconds' worth
		_ = client.Close()
	}
	fmt.Println("dropped:", network.Stats().Overflowed)
	// Output: dropped: 3
}

// A tap loses exactly the packet that a test is about.
func ExampleNetwork_SetTap() {
	network := netsim.New(1, netsim.Link{})
	network.SetTap(func(p netsim.Packet) bool { return string(p.Data) != "first" })
	conn, _ := network.Listen("10.0.0.1:7777")
	defer conn.Close()

	_, _ = conn.WriteTo([]byte("first"), conn.LocalAddr())
	_, _ = conn.WriteTo([]byte("second"), conn.LocalAddr())
	buf := make([]byte, 1500)
	n, _, _ := conn.ReadFrom(buf)
	fmt.Println(string(buf[:n]))
	// Output: second
}
