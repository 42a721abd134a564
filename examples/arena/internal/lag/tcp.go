package lag

import (
	"bytes"
	"net"
	"time"
)

// minResend is the least time in which TCP is taken to notice a loss and mend it.
const minResend = 20 * time.Millisecond

// A listener stands above TCP, so it cannot lose bytes. It does what a loss does to
// TCP's user: it holds the segment up for a round trip, and with it all that follows.
type listener struct {
	net.Listener
	link Link
}

func (l listener) Accept() (net.Conn, error) {
	client, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	go l.carry(client, far)
	go l.carry(far, client)
	return stream{near, client.RemoteAddr()}, nil
}

// carry copies one direction, and closes its destination once all has arrived.
func (l listener) carry(from, to net.Conn) {
	defer to.Close()
	segments := make(chan packet, maxQueued)
	go l.read(from, segments)
	for segment := range segments {
		segment.await()
		_, _ = to.Write(segment.data) // if this fails, the other direction ends and closes from
	}
}

func (l listener) read(from net.Conn, segments chan<- packet) {
	defer close(segments)
	buffer := make([]byte, packetSize)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		delay := l.link.Delay
		if l.link.loses() {
			delay += max(2*l.link.Delay, minResend)
		}
		segments <- packet{data: bytes.Clone(buffer[:n]), arrival: time.Now().Add(delay)}
	}
}

// A stream is the server's end of a delayed connection.
type stream struct {
	net.Conn
	remote net.Addr
}

func (s stream) RemoteAddr() net.Addr { return s.remote }
