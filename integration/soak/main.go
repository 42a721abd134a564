// Soak runs many clients against one server for a set time, over loopback
// sockets that lose packets. Clients come and go, and the server, a process of
// its own, is killed once and started again with its saved key.
//
// It fails if a reliable call is lost, repeated, reordered or changed on a
// connection that lasted, if a connection ends for any cause but the kill, if
// memory grows, or if a goroutine is left.
//
//	go run ./integration/soak -clients 1000 -duration 10m -loss 0.05
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"time"
)

type options struct {
	clients  int
	dials    int
	duration time.Duration
	loss     float64
	rate     float64
	stay     time.Duration
}

func (o options) check() error {
	switch {
	case o.clients < 1 || o.dials < 1:
		return errors.New("-clients and -dials must be at least 1")
	case o.duration < time.Second || o.stay < 10*time.Millisecond:
		return errors.New("-duration must be at least 1s, and -stay at least 10ms")
	case !(o.loss >= 0 && o.loss < 1):
		return errors.New("-loss must be a fraction from 0 to below 1")
	case !(o.rate >= 0.01 && o.rate <= 1000):
		return errors.New("-rate must be from 0.01 to 1000")
	}
	return nil
}

func main() {
	serveIfAsked()
	var o options
	flag.IntVar(&o.clients, "clients", 1000, "clients, each with a socket of its own")
	flag.IntVar(&o.dials, "dials", 32, "clients that may be connecting at once: they all share this machine's processors")
	flag.DurationVar(&o.duration, "duration", 10*time.Minute, "how long they make calls")
	flag.Float64Var(&o.loss, "loss", 0.05, "the fraction of packets lost in each direction")
	flag.Float64Var(&o.rate, "rate", 2, "calls a second from each client")
	flag.DurationVar(&o.stay, "stay", time.Minute, "the mean time until a client leaves and a new one comes")
	flag.Parse()
	err := o.check()
	if err == nil {
		err = soak(o, os.Stdout)
	}
	exitOn(err)
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "soak:", err)
		os.Exit(1)
	}
}
