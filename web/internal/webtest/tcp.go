// Package webtest stands in for a browser and for TCP, in virtual time.
package webtest

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/farcall/farcall/internal/sleep"
)

// socketBuffer is how many writes the kernel takes before it makes the writer wait: megabytes, as Linux does.
const socketBuffer = 8192

// A TCP is a server's listening socket, and the network before it. Set its fields before Serve.
type TCP struct {
	// Delay is the one-way travel time.
	Delay time.Duration
	// Rate is the bytes a second toward a client. 0 is unlimited.
	Rate int

	accepted chan net.Conn
	closed   chan struct{}
	closing  sync.Once

	mu      sync.Mutex
	resumed chan struct{} // nil unless there is an outage
	port    uint16
}

// Serve serves h until the test ends.
func (n *TCP) Serve(t testing.TB, h http.Handler) {
	n.accepted, n.closed = make(chan net.Conn), make(chan struct{})
	server := &http.Server{Handler: h, ReadHeaderTimeout: time.Minute}
	go func() { _ = server.Serve(listener{n}) }()
	t.Cleanup(func() {
		_ = server.Close()
		_ = listener{n}.Close()
	})
}

// Client returns a client on a host, whose every request goes to the server.
func (n *TCP) Client(host string) *http.Client {
	dial := func(context.Context, string, string) (net.Conn, error) {
		n.mu.Lock()
		n.port++
		from := netip.AddrPortFrom(netip.MustParseAddr(host), n.port)
		n.mu.Unlock()
		client, nearClient := net.Pipe()
		server, nearServer := net.Pipe()
		go n.carry(nearClient, nearServer, 0)
		go n.carry(nearServer, nearClient, n.Rate)
		select {
		case n.accepted <- addressed{server, from}:
			return client, nil
		case <-n.closed:
			_ = client.Close()
			_ = server.Close()
			return nil, net.ErrClosed
		}
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

// Cut begins or ends an outage.
func (n *TCP) Cut(cut bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if cut {
		n.resumed = make(chan struct{})
	} else {
		close(n.resumed)
		n.resumed = nil
	}
}

type segment struct {
	data []byte
	at   time.Time
}

// carry moves one direction of a connection, and then its end.
func (n *TCP) carry(from, to net.Conn, rate int) {
	defer to.Close()
	segments := make(chan segment, socketBuffer)
	go n.collect(from, segments)
	for s := range segments {
		if rate > 0 {
			n.wait(time.Duration(len(s.data)) * time.Second / time.Duration(rate))
		}
		n.wait(time.Until(s.at))
		_, _ = to.Write(s.data) // what is sent to a closed socket is lost
	}
}

// collect ends with an empty segment, so that the end takes its time too.
func (n *TCP) collect(from net.Conn, segments chan<- segment) {
	defer close(segments)
	buf := make([]byte, 4096)
	for {
		size, err := from.Read(buf)
		segments <- segment{append([]byte(nil), buf[:size]...), time.Now().Add(n.Delay)}
		if err != nil {
			return
		}
	}
}

// wait waits for d, and then for the end of an outage.
func (n *TCP) wait(d time.Duration) {
	sleep.For(d, n.closed)
	n.mu.Lock()
	resumed := n.resumed
	n.mu.Unlock()
	if resumed != nil {
		select {
		case <-resumed:
		case <-n.closed:
		}
	}
}

type listener struct{ *TCP }

func (l listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l listener) Close() error {
	l.closing.Do(func() { close(l.closed) })
	return nil
}

func (listener) Addr() net.Addr { return &net.TCPAddr{} }

type addressed struct {
	net.Conn
	remote netip.AddrPort
}

func (a addressed) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(a.remote) }
