package main

import (
	"context"
	"log"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// This file holds what the topics share.

var ctx = context.Background()

// A pair is a server and a client, connected over loopback.
type pair struct {
	server, client    *rpc3.RPC
	listener, dialler *peer.Peer
	conn              *peer.Conn  // the client's connection
	toServer          rpc3.Target // client.To(conn)
}

func newPair() *pair { return connect(rpc3.New(rpc3.Config{}), rpc3.New(rpc3.Config{})) }

func connect(server, client *rpc3.RPC) *pair {
	p := &pair{server: server, client: client}
	p.listener = must(peer.Listen("127.0.0.1:0", server, peer.Config{}))
	p.dialler = must(peer.Client(client, peer.Config{}))
	p.conn = must(p.dialler.Dial(ctx, p.listener.DialAddr()))
	p.toServer = client.To(p.conn)
	return p
}

func (p *pair) close() {
	check(p.dialler.Close())
	check(p.listener.Close())
}

// run calls a function, and waits until it has run.
func run(t rpc3.Target, name string, args ...any) error {
	_, err := rpc3.Invoke[struct{}](ctx, t, name, args...)
	return err
}

// check ends the tour at an error that it did not mean to show.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}
