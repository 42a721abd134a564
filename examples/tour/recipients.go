package main

import (
	"fmt"
	"slices"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func recipients() {
	heard := make(chan string, 3)
	named := func(name string) *rpc3.RPC {
		rpc := rpc3.New(rpc3.Config{})
		rpc.MustRegister("Roll", func() { heard <- name })
		return rpc
	}
	server := named("the server")
	fmt.Println("a broadcast to nobody:", server.Call("Roll"))

	listener := must(peer.Listen("127.0.0.1:0", server, peer.Config{}))
	defer listener.Close()
	accepted := make(chan *peer.Conn, 1)
	server.OnConnect(func(conn *peer.Conn) { accepted <- conn })
	conns := map[string]*peer.Conn{}
	for _, name := range []string{"ada", "bob", "eve"} {
		client := must(peer.Client(named(name), peer.Config{}))
		defer client.Close()
		must(client.Dial(ctx, listener.DialAddr()))
		conns[name] = <-accepted
	}

	roll := func(label string, target rpc3.Target, count int) {
		check(target.Call("Roll"))
		names := make([]string, count)
		for i := range names {
			names[i] = <-heard
		}
		slices.Sort(names)
		fmt.Println(label, names)
	}
	roll("one:", server.To(conns["ada"]), 1)
	roll("several:", server.To(conns["ada"], conns["eve"]), 2)
	roll("all:", server.All(), 3)
	roll("all but ada:", server.Except(conns["ada"]), 2)
	roll("this process:", server.Local(), 1)

	check(conns["bob"].Close())
	fmt.Println("a closed connection:", server.To(conns["bob"]).Call("Roll"))
}
