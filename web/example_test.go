//go:build !js

package web_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

func Example() {
	ctx := context.Background()
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Add", func(a, b int) int { return a + b })
	server, err := peer.Listen("127.0.0.1:0", rpc, peer.Config{})
	check(err)
	defer server.Close()

	gateway, err := web.Accept(server, web.Config{})
	check(err)
	mux := http.NewServeMux()
	mux.Handle("/farcall/", gateway)
	site := httptest.NewServer(mux)
	defer site.Close()

	calls := rpc3.New(rpc3.Config{})
	client, err := peer.Client(calls, peer.Config{})
	check(err)
	defer client.Close()
	conn, err := web.Dial(ctx, client, "ws://"+site.Listener.Addr().String()+"/farcall/")
	check(err)
	sum, err := rpc3.Invoke[int](ctx, calls.To(conn), "Add", 1, 2)
	check(err)
	fmt.Println(sum, "over", conn.Carrier())
	// Output: 3 over websocket
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
