// Package ws is the pipe of a WebSocket, outside a browser.
package ws

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/web/internal/link"
)

const (
	// maxQueue is the bytes that may wait for the socket. The link's window
	// normally keeps the queue far shorter, unless the other end lies.
	maxQueue = 256 << 10
	// flushTimeout is how long Close lets the last messages, such as the answer to a goodbye, leave.
	flushTimeout = 100 * time.Millisecond
)

var errNotAMessage = errors.New("a WebSocket message is text, or too long")

// A Pipe implements [link.Pipe].
type Pipe struct {
	conn    *websocket.Conn
	remote  netip.AddrPort
	reading sync.WaitGroup

	mu      sync.Mutex
	queue   []byte        // messages, each behind its length as two bytes
	flushed chan struct{} // closes when the writer stops; nil if there is none
}

// New returns a pipe that owns conn.
func New(conn *websocket.Conn, remote netip.AddrPort) *Pipe {
	return &Pipe{conn: conn, remote: remote}
}

// Start implements [link.Pipe], as do the methods that follow.
func (p *Pipe) Start(r link.Receiver) {
	p.reading.Go(func() { r.Broken(p.read(r)) })
}

func (p *Pipe) read(r link.Receiver) error {
	buf := make([]byte, link.MaxMessage+1)
	for {
		format, body, err := p.conn.Reader(context.Background())
		if err != nil {
			return carrier.ErrReset
		}
		n, err := fill(buf, body)
		switch {
		case err != nil:
			return carrier.ErrReset
		case n > link.MaxMessage || format != websocket.MessageBinary:
			return errNotAMessage
		}
		r.Receive(buf[:n])
	}
}

// fill reads until buf is full or the message ends. Unlike io.ReadFull, it tells that from a socket that was cut.
func fill(buf []byte, body io.Reader) (n int, err error) {
	for n < len(buf) && err == nil {
		var more int
		more, err = body.Read(buf[n:])
		n += more
	}
	if err == io.EOF { // the socket's own EOF comes wrapped
		return n, nil
	}
	return n, err
}

// Write leaves the message to a goroutine, as the socket may make it wait.
func (p *Pipe) Write(message []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.queue = append(binary.BigEndian.AppendUint16(p.queue, uint16(len(message))), message...)
	if p.flushed == nil {
		p.flushed = make(chan struct{})
		go p.write()
	}
}

func (p *Pipe) write() {
	for queue := p.take(); len(queue) > 0; queue = p.take() {
		for len(queue) > 0 {
			end := 2 + binary.BigEndian.Uint16(queue)
			_ = p.conn.Write(context.Background(), websocket.MessageBinary, queue[2:end]) // the reader reports a broken socket
			queue = queue[end:]
		}
	}
}

// take empties the queue. If that was empty, the writer must stop.
func (p *Pipe) take() (queue []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	queue, p.queue = p.queue, nil
	if len(queue) == 0 {
		close(p.flushed)
		p.flushed = nil
	}
	return queue
}

// Full goes by what waits for the socket.
func (p *Pipe) Full() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.queue) >= maxQueue
}

// Remote never changes.
func (p *Pipe) Remote() netip.AddrPort { return p.remote }

// Close skips WebSocket's closing handshake, which a dead path would draw out. The goodbye stands in for it.
func (p *Pipe) Close() {
	p.mu.Lock()
	flushed := p.flushed
	p.mu.Unlock()
	if flushed != nil {
		select {
		case <-flushed:
		case <-time.After(flushTimeout):
		}
	}
	_ = p.conn.CloseNow() // it fails only if the socket has closed already
	p.reading.Wait()
}
