package main

import (
	"fmt"
	"net"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

func connections() {
	server, client := rpc3.New(rpc3.Config{}), rpc3.New(rpc3.Config{})
	events := make(chan string, 4)
	client.MustRegister("Welcome", func(seat int) { events <- fmt.Sprint("client: welcomed to seat ", seat) })
	server.MustRegister("Goodbye", func(caller *rpc3.Caller) {
		events <- fmt.Sprint("server: goodbye from seat ", caller.Conn().Value())
	})
	// A connection can be called at once, and can carry a value of yours.
	server.OnConnect(func(conn *peer.Conn) {
		conn.SetValue(7)
		check(server.To(conn).Call("Welcome", conn.Value()))
	})
	server.OnDisconnect(func(_ *peer.Conn, cause error) { events <- fmt.Sprint("server: ", cause) })

	listener := must(peer.Listen("127.0.0.1:0", server, peer.Config{}))
	dialler := must(peer.Client(client, peer.Config{}))
	defer dialler.Close()

	// A listener with a status answers pings, without a connection.
	check(listener.SetStatus([]byte("3 of 8 players")))
	fmt.Printf("ping: %q\n", must(dialler.Ping(ctx, listener.Addr().String())).Status)

	// The host may be a name, or an IPv4 or IPv6 address.
	_, port, err := net.SplitHostPort(listener.Addr().String())
	check(err)
	conn := must(dialler.Dial(ctx, "localhost:"+port+"#"+listener.Fingerprint()))
	fmt.Println(<-events)
	fmt.Println("connections:", len(listener.Conns()))
	fmt.Printf("round trip: %v, clock offset: %v\n", conn.RTT(), conn.ClockOffset())

	// Closing first delivers what is queued.
	check(client.Call("Goodbye"))
	check(conn.CloseWithReason("bedtime"))
	fmt.Println(<-events)
	fmt.Println(<-events)

	// Shutdown lets running requests finish.
	check(listener.Shutdown(ctx))
}
