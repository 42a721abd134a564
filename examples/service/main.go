// Service is a shop with replicas, and a client that calls them through a pool.
//
//	go run ./examples/service serve 127.0.0.1:7001 shop.pem
//	go run ./examples/service serve 127.0.0.1:7002 shop.pem
//	go run ./examples/service shop ADDR...
//
// Give shop the addresses that the replicas print. While it runs, stop one with
// Ctrl-C or kill it, and start it again.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/farcall/farcall/errors"
)

// What the replicas and their clients agree on.
const (
	OutOfStock = errors.FirstApplicationCode

	customerHeader = "customer"
	replicaHeader  = "replica"
)

// A Shortage is the detail of an OutOfStock error.
type Shortage struct{ Left int }

const usage = `usage: service serve HOST:PORT KEYFILE [HEALTH-HOST:PORT]
       service shop ADDR...`

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(args []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	switch {
	case len(args) == 3 && args[0] == "serve":
		return serve(ctx, args[1], args[2], "127.0.0.1:0")
	case len(args) == 4 && args[0] == "serve":
		return serve(ctx, args[1], args[2], args[3])
	case len(args) > 1 && args[0] == "shop":
		return shop(ctx, args[1:])
	}
	return fmt.Errorf("%q is no command\n%s", args, usage)
}
