package lag

import (
	"bytes"
	"net"
	"time"
)

// A packetConn delays datagrams, and drops some. The first read that fails ends it.
type packetConn struct {
	net.PacketConn
	link    Link
	in, out chan packet
	ended   chan struct{}
	cause   error // set before ended is closed
}

func newPacketConn(socket net.PacketConn, link Link) *packetConn {
	c := &packetConn{
		PacketConn: socket, link: link,
		in: make(chan packet, maxQueued), out: make(chan packet, maxQueued), ended: make(chan struct{}),
	}
	go c.receive()
	go c.send()
	return c
}

func (c *packetConn) ReadFrom(buffer []byte) (int, net.Addr, error) {
	select {
	case p := <-c.in:
		p.await()
		return copy(buffer, p.data), p.remote, nil
	case <-c.ended:
		return 0, nil, c.cause
	}
}

func (c *packetConn) WriteTo(data []byte, to net.Addr) (int, error) {
	c.enqueue(c.out, data, to)
	return len(data), nil
}

func (c *packetConn) enqueue(queue chan<- packet, data []byte, remote net.Addr) {
	if c.link.loses() {
		return
	}
	select {
	case queue <- packet{bytes.Clone(data), remote, time.Now().Add(c.link.Delay)}:
	default: // a full queue drops it, as a router's does
	}
}

func (c *packetConn) receive() {
	defer close(c.ended)
	buffer := make([]byte, packetSize)
	for {
		n, from, err := c.PacketConn.ReadFrom(buffer)
		if err != nil {
			c.cause = err
			return
		}
		c.enqueue(c.in, buffer[:n], from)
	}
}

func (c *packetConn) send() {
	for {
		select {
		case p := <-c.out:
			p.await()
			_, _ = c.PacketConn.WriteTo(p.data, p.remote) // a failure is one more lost packet
		case <-c.ended:
			return
		}
	}
}
