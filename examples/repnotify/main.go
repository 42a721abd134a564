// Repnotify shows replicated fields and their notifications.
//
//	go run ./examples/repnotify [-every 1s] [-for 5s]
//
// A server and a client run in this process, connected over loopback, and take
// turns to change one object: the server by assignment, the client through
// server calls. Both log each notification.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

func main() {
	every := flag.Duration("every", time.Second, "the time between changes")
	length := flag.Duration("for", 5*time.Second, "how long to run")
	flag.Parse()
	log.SetFlags(0)
	log.SetOutput(os.Stdout)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := run(ctx, *every, *length); err != nil {
		fmt.Fprintln(os.Stderr, "repnotify:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, every, length time.Duration) error {
	if every <= 0 {
		return errors.New("-every must be above zero")
	}
	serverRPC, clientRPC := rpc3.New(rpc3.Config{Polled: true}), rpc3.New(rpc3.Config{Polled: true})
	server, err := replica.NewServer(serverRPC, replica.Config{})
	if err != nil {
		return err
	}
	client, err := replica.NewClient(clientRPC, replica.Config{})
	if err != nil {
		return err
	}
	if err := errors.Join(register(server), register(client)); err != nil {
		return err
	}
	serverRPC.OnConnect(func(conn *peer.Conn) {
		if _, err := server.Spawn(&Sample{}, replica.OwnedBy(server.Client(conn))); err != nil {
			conn.Abort(err)
		}
	})

	listener, err := peer.Listen("127.0.0.1:0", serverRPC, peer.Config{})
	if err != nil {
		return err
	}
	defer listener.Close()
	dialler, err := peer.Client(clientRPC, peer.Config{})
	if err != nil {
		return err
	}
	defer dialler.Close()
	conn, err := dialler.Dial(ctx, listener.DialAddr())
	if err != nil {
		return err
	}

	frames, turns, end := time.Tick(10*time.Millisecond), time.Tick(every), time.After(length)
	for turn := 0; err == nil; {
		select {
		case <-frames: // a real game has one such loop on each machine
			serverRPC.Poll()
			clientRPC.Poll()
			err = errors.Join(server.Tick(), client.Tick())
		case <-turns:
			if turn++; turn%2 == 1 {
				err = assign(server, turn)
			} else {
				err = request(client, turn)
			}
		case <-conn.Context().Done():
			return context.Cause(conn.Context())
		case <-end:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
	return err
}

// assign is the server's turn. The next Tick finds the changes and sends them.
func assign(server *replica.World, turn int) (err error) {
	for s := range replica.All[Sample](server) {
		log.Printf("-- turn %d: the server assigns", turn)
		s.Int = turn
		s.Byte = byte(turn)
		s.Float = float32(turn) + 0.5
		s.String = fmt.Sprint("server ", turn)
		s.Vector = vector{X: float64(turn) + 0.3} // quantised: the client gets .25
		s.Rotator = rotator{Yaw: float64(turn * 15 % 180)}
		s.Colour = colour{R: 255, G: byte(turn), A: 255}
		err = errors.Join(err, s.notify("Int", "Byte", "Float", "String", "Vector", "Rotator", "Colour"))
	}
	return err
}

// request is the client's turn. Its copy changes when the server's values come back.
func request(client *replica.World, turn int) (err error) {
	for s := range replica.All[Sample](client) {
		log.Printf("-- turn %d: the client calls", turn)
		err = errors.Join(err,
			client.Call(s, "SetInt", -turn),
			client.Call(s, "SetByte", byte(255)),
			client.Call(s, "SetFloat", float32(-turn)),
			client.Call(s, "SetString", fmt.Sprint("client ", turn)),
			client.Call(s, "SetVector", vector{Z: float64(-turn)}),
			client.Call(s, "SetRotator", rotator{Roll: -90}),
			client.Call(s, "SetColour", colour{B: 255, A: 255}),
		)
	}
	return err
}
