// Quickstart runs a server and a client over loopback, and makes four calls.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// A Door is a networked object: a pointer to one travels as its ID.
type Door struct {
	netid.Object
	Name string
}

// gateID is the ID under which each end keeps its own gate.
const gateID = 1

func main() {
	server := listen()
	defer server.Close()

	// The address ends in a fingerprint, so the client reaches only this server.
	call(server.DialAddr())
}

func listen() *peer.Peer {
	rpc := rpc3.New(rpc3.Config{})
	check(rpc.Objects().AddWithID(&Door{Name: "the server's gate"}, gateID))

	rpc.MustRegister("PrintNumber", func(n int) { fmt.Println("server: got", n) })
	rpc.MustRegister("Add", func(a, b int) int { return a + b })
	rpc.MustRegister("Open", func(door *Door) (string, error) {
		if door == nil { // the caller named an object that is not here
			return "", errors.New("no such door")
		}
		return door.Name, nil
	})

	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
	check(err)
	return server
}

func call(addr string) {
	ctx := context.Background()
	rpc := rpc3.New(rpc3.Config{})
	gate := &Door{Name: "the client's gate"}
	check(rpc.Objects().AddWithID(gate, gateID))

	client, err := peer.Client(rpc, peer.Config{})
	check(err)
	defer client.Close()
	conn, err := client.Dial(ctx, addr)
	check(err)
	server := rpc.To(conn)

	// Call is one-way, and never blocks.
	check(server.Call("PrintNumber", 10))

	// Invoke waits for a result.
	sum, err := rpc3.Invoke[int](ctx, server, "Add", 1, 2)
	check(err)
	fmt.Println("client: 1 + 2 =", sum)

	// An object arrives as the receiver's own.
	opened, err := rpc3.Invoke[string](ctx, server, "Open", gate)
	check(err)
	fmt.Printf("client: sent %q, which opened %q\n", gate.Name, opened)

	// A failure comes back with a code to branch on.
	_, err = rpc3.Invoke[int](ctx, server, "Add", 1, "two")
	if !errors.Is(err, errors.BadArguments) {
		log.Fatalf("want bad arguments, got %v", err)
	}
	fmt.Println("client:", err)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
