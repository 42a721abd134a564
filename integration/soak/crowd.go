package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

const (
	dialLimit  = time.Minute
	echoLimit  = 30 * time.Second // a call that takes longer counts as lost
	resetLimit = 10 * time.Second // a later reset is not the restart's
	maxShown   = 20               // faults
)

// A crowd is the clients, and what they have seen.
type crowd struct {
	options
	addr string
	out  io.Writer // safe for concurrent use

	joining chan struct{} // holds a slot for each client that is connecting

	// restart is held while the server is down, so that no client's socket takes its port.
	restart   sync.RWMutex
	restarted time.Time

	echoes, lasted, reset atomic.Int64

	mu        sync.Mutex
	faults    int
	dialTimes []time.Duration
	lastReset time.Duration // after the restart
}

func (c *crowd) fault(err error) {
	if err == nil {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.faults++; c.faults <= maxShown {
		fmt.Fprintln(c.out, "fault:", err)
	}
}

// visit is one client's life: a new socket, a connection, calls, and their echoes.
func (c *crowd) visit(ctx context.Context) (err error) {
	var calls ledger
	rpc := rpc3.New(rpc3.Config{})
	rpc.OnError(func(_ *peer.Conn, err error) { c.fault(err) })
	rpc.MustRegister("Echoed", func(echo call) {
		c.echoes.Add(1)
		c.fault(calls.echoed(echo))
	})

	select {
	case c.joining <- struct{}{}:
	case <-ctx.Done():
		return nil
	}
	joined := sync.OnceFunc(func() { <-c.joining })
	defer joined()

	c.restart.RLock()
	pc, err := net.ListenPacket("udp", "127.0.0.1:0")
	c.restart.RUnlock()
	if err != nil {
		return err
	}
	client, err := peer.New(lossy{pc, c.loss}, rpc, peer.Config{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, client.Close()) }()

	dialling, cancel := context.WithTimeout(ctx, dialLimit)
	defer cancel()
	began := time.Now()
	conn, err := client.Redial(dialling, c.addr)
	joined()
	if err != nil {
		if over(ctx) {
			return nil
		}
		return err
	}
	c.mu.Lock()
	c.dialTimes = append(c.dialTimes, time.Since(began).Round(time.Millisecond))
	c.mu.Unlock()

	if err = c.talk(ctx, rpc.To(conn), conn, &calls); err == nil {
		c.lasted.Add(1)
		return nil
	}
	c.restart.RLock()
	after := time.Since(c.restarted)
	c.restart.RUnlock()
	if after > resetLimit || !errors.Is(err, peer.ErrReset) {
		return err
	}
	c.reset.Add(1)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastReset = max(c.lastReset, after)
	return nil
}

// over is true even before the context's timer has run.
func over(ctx context.Context) bool {
	deadline, _ := ctx.Deadline()
	return ctx.Err() != nil || !time.Now().Before(deadline)
}

// talk makes calls for a random time, then waits for all their echoes.
func (c *crowd) talk(ctx context.Context, server rpc3.Target, conn *peer.Conn, calls *ledger) error {
	ctx, cancel := context.WithTimeout(ctx, rand.N(2*c.stay))
	defer cancel()
	for ctx.Err() == nil {
		if err := calls.next().send(server, "Echo"); err != nil {
			return err
		}
		select {
		case <-time.After(rand.N(time.Duration(2 / c.rate * float64(time.Second)))):
		case <-conn.Context().Done():
		case <-ctx.Done():
		}
	}
	if !eventually(echoLimit, func() bool { return calls.missing() == 0 || conn.Context().Err() != nil }) {
		return fmt.Errorf("%d calls were lost", calls.missing())
	}
	return context.Cause(conn.Context())
}

// lossy drops a fraction of the packets in each direction.
type lossy struct {
	net.PacketConn
	loss float64
}

func (l lossy) WriteTo(b []byte, to net.Addr) (int, error) {
	if rand.Float64() < l.loss {
		return len(b), nil
	}
	return l.PacketConn.WriteTo(b, to)
}

func (l lossy) ReadFrom(b []byte) (int, net.Addr, error) {
	for {
		if n, from, err := l.PacketConn.ReadFrom(b); err != nil || rand.Float64() >= l.loss {
			return n, from, err
		}
	}
}
