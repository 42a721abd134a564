package main

import (
	"fmt"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func polling() {
	// With Polled, all of a game's code runs inside Poll, so it needs no locks.
	server, client := rpc3.New(rpc3.Config{Polled: true}), rpc3.New(rpc3.Config{Polled: true})
	score, over := 0, false
	server.OnConnect(func(*peer.Conn) { fmt.Println("in Poll: a player connected") })
	server.MustRegister("Score", func(points int) { score += points })
	server.MustRegister("Total", func() int { return score })
	p := connect(server, client)
	defer p.close()

	check(p.toServer.Call("Score", 3))
	check(p.toServer.Call("Score", 4))
	// Invoke would stall a game loop, so it asks with InvokeAsync.
	check(rpc3.InvokeAsync(ctx, p.toServer, "Total", func(total int, err error) {
		fmt.Println("in Poll: the total is", must(total, err))
		over = true
	}))
	fmt.Println("before Poll: the score is", score)

	frames := time.NewTicker(time.Second / 60)
	defer frames.Stop()
	for !over {
		<-frames.C
		server.Poll()
		client.Poll()
	}
}
