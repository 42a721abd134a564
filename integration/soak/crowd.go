package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

// A crowd is what the clients have in common.
type crowd struct {
	options
	*tally
	udpAddr, webAddr string

	joining chan struct{} // holds a slot for each new client that is connecting

	// restart is held while the server is down, so that no client's socket takes its ports.
	restart   sync.RWMutex
	restarted time.Time
}

func newCrowd(o options, out io.Writer) *crowd {
	return &crowd{options: o, tally: newTally(out), joining: make(chan struct{}, o.dials)}
}

// keepVisiting is one place in the crowd, which a new client takes whenever the last has left.
func (c *crowd) keepVisiting(ctx context.Context, visit func(context.Context, *crowd) error) {
	for !over(ctx) {
		err := visit(ctx, c)
		switch {
		case err == nil, errors.Is(err, errRunOver):
		case errors.Is(err, peer.ErrReset) && c.sinceRestart() < c.timeout:
			c.reset(c.sinceRestart())
		default:
			c.fault(err)
			time.Sleep(time.Second) // the next may fail at once too
		}
	}
}

func (c *crowd) sinceRestart() time.Duration {
	c.restart.RLock()
	defer c.restart.RUnlock()
	return time.Since(c.restarted)
}

func (c *crowd) newRPC(cfg rpc3.Config) *rpc3.RPC {
	rpc := rpc3.New(cfg)
	rpc.OnError(func(_ *peer.Conn, err error) { c.fault(err) })
	return rpc
}

// pause returns the time from one of a client's calls to its next.
func (c *crowd) pause() time.Duration {
	return rand.N(time.Duration(2 / c.rate * float64(time.Second)))
}

// A route says how a client connects.
type route struct {
	webSocket bool
	identity  string // empty for none
}

// A connection has a peer and a socket of its own.
type connection struct {
	*peer.Conn
	line *line
}

func (c connection) hangUp() error { return c.Peer().Close() }

var errRunOver = errors.New("the run is over")

// arrive is dial for a new client, who must wait for a slot.
func (c *crowd) arrive(ctx context.Context, rpc *rpc3.RPC, by route) (connection, error) {
	select {
	case c.joining <- struct{}{}:
		defer func() { <-c.joining }()
		return c.dial(ctx, rpc, by)
	case <-ctx.Done():
		return connection{}, errRunOver
	}
}

func (c *crowd) dial(ctx context.Context, rpc *rpc3.RPC, by route) (connection, error) {
	l := &line{loss: c.loss}
	c.restart.RLock()
	socket, err := l.listenUDP()
	c.restart.RUnlock()
	if err != nil {
		return connection{}, err
	}
	client, err := peer.New(socket, rpc, peer.Config{Timeout: c.timeout, HandshakeTimeout: c.timeout / 2})
	if err != nil {
		return connection{}, err
	}
	addr, dialled := c.udpAddr, udpDials
	if by.webSocket {
		addr, dialled = c.webAddr, webSocketDials
	}
	dialling, cancel := context.WithTimeout(ctx, 2*c.answerLimit())
	defer cancel()
	began := time.Now()
	conn, err := client.Redial(dialling, addr, peer.Credentials(by.identity), web.Via(c.httpClient(l)))
	if err != nil {
		if over(ctx) {
			err = errRunOver
		}
		return connection{}, errors.Join(err, client.Close())
	}
	c.count(dialled)
	c.dialTook(time.Since(began))
	return connection{conn, l}, nil
}

func (c *crowd) httpClient(l *line) *http.Client {
	return &http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, addr string) (net.Conn, error) {
			c.restart.RLock()
			defer c.restart.RUnlock()
			return l.dialTCP(ctx, addr)
		},
	}}
}

// blame adds to an error what the client was doing. If conn has ended, its cause takes the error's place.
func blame(conn *peer.Conn, doing string, err error) error {
	if err == nil {
		return nil
	}
	if cause := context.Cause(conn.Context()); cause != nil {
		err = cause
	}
	return fmt.Errorf("%s, by %s: %w", doing, conn.Carrier(), err)
}

func chance(p float64) bool { return rand.Float64() < p }

// over is true even before the context's timer has run.
func over(ctx context.Context) bool {
	deadline, _ := ctx.Deadline()
	return ctx.Err() != nil || !time.Now().Before(deadline)
}
