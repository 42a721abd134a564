// Soak runs many clients against one server for a set time, by WebSocket and over
// loopback UDP sockets that lose packets. Clients come and go. Some make calls and
// streams. Others play in rooms that open, move their players on and close; they are
// cut off, and come back in time, too late or never. The server, a process of its own,
// is killed once and started again with its saved key.
//
// docs/deploy.md lists what fails a run.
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
	linger   time.Duration
	timeout  time.Duration

	players, webSocket, cuts float64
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
	case o.timeout < time.Second || o.linger < o.timeout:
		return errors.New("-timeout must be at least 1s, and -linger at least -timeout")
	case !isFraction(o.players) || !isFraction(o.webSocket) || !isFraction(o.cuts):
		return errors.New("-players, -websocket and -cuts must be fractions from 0 to 1")
	}
	return nil
}

// answerLimit is how long an echo or a state may take before it counts as lost.
func (o options) answerLimit() time.Duration { return 3 * o.timeout }

func isFraction(f float64) bool { return f >= 0 && f <= 1 }

func main() {
	serveIfAsked()
	var o options
	flag.IntVar(&o.clients, "clients", 1000, "clients, each with a socket of its own")
	flag.IntVar(&o.dials, "dials", 32, "clients that may be connecting at once: they all share this machine's processors")
	flag.DurationVar(&o.duration, "duration", 10*time.Minute, "how long they make calls")
	flag.Float64Var(&o.loss, "loss", 0.05, "the fraction of UDP packets lost in each direction")
	flag.Float64Var(&o.rate, "rate", 2, "calls a second from each client")
	flag.DurationVar(&o.stay, "stay", time.Minute, "the mean time until a client leaves and a new one comes")
	flag.Float64Var(&o.players, "players", 0.5, "the fraction of clients that play in rooms")
	flag.Float64Var(&o.webSocket, "websocket", 0.25, "the fraction of connections that are by WebSocket")
	flag.Float64Var(&o.cuts, "cuts", 0.5, "the chance that a player is cut off, when it would otherwise leave")
	flag.DurationVar(&o.linger, "linger", 30*time.Second, "how long a player who is cut off keeps its place")
	flag.DurationVar(&o.timeout, "timeout", 10*time.Second, "the silence that ends a connection; raise it on a machine that is busy")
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
