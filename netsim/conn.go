package netsim

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// receiveQueue is how many unread packets a Conn holds before it drops more.
const receiveQueue = 8192

var errOtherFamily = errors.New("netsim: an IPv4 socket and an IPv6 one cannot reach each other")

// Conn is a UDP socket on a Network. It is a [net.PacketConn] whose addresses
// are [*net.UDPAddr] and whose errors are [*net.OpError], as with a real socket.
// It holds up to 8,192 unread packets. Its methods are safe for concurrent use.
type Conn struct {
	net *Network

	// All guarded by net.mu. A sync.Cond counts as durably blocking in
	// testing/synctest, so virtual time advances while readers wait.
	readable      sync.Cond
	local         netip.AddrPort
	queue         []Packet
	head          int // of the unread part of queue
	closed        bool
	readDeadline  time.Time
	writeDeadline time.Time
	readTimer     *time.Timer
}

var _ net.PacketConn = (*Conn)(nil)

// ReadFrom waits for a packet and copies as much of it as fits into b.
func (c *Conn) ReadFrom(b []byte) (int, net.Addr, error) {
	n, from, err := c.ReadFromUDPAddrPort(b)
	if err != nil {
		return 0, nil, err
	}
	return n, net.UDPAddrFromAddrPort(from), nil
}

// ReadFromUDPAddrPort is like ReadFrom, but does not allocate.
func (c *Conn) ReadFromUDPAddrPort(b []byte) (int, netip.AddrPort, error) {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	for {
		if err := c.usable("read", c.readDeadline); err != nil {
			return 0, netip.AddrPort{}, err
		}
		if c.head < len(c.queue) {
			p := c.take()
			return copy(b, p.Data), p.From, nil
		}
		c.readable.Wait()
	}
}

// receive queues p, and reports whether there was room.
func (c *Conn) receive(p Packet) bool {
	if len(c.queue)-c.head >= receiveQueue {
		return false
	}
	c.queue = append(c.queue, p)
	c.readable.Signal()
	return true
}

// take removes the oldest packet, and reuses the queue's front once half is read.
func (c *Conn) take() Packet {
	p := c.queue[c.head]
	c.queue[c.head] = Packet{}
	c.head++
	if 2*c.head >= len(c.queue) {
		unread := copy(c.queue, c.queue[c.head:])
		clear(c.queue[unread:])
		c.queue, c.head = c.queue[:unread], 0
	}
	return p
}

// WriteTo sends a copy of b to addr, which must be a [*net.UDPAddr]. It never
// blocks, and does not tell whether the packet arrives.
func (c *Conn) WriteTo(b []byte, addr net.Addr) (int, error) {
	to, ok := addr.(*net.UDPAddr)
	if !ok {
		err := fmt.Errorf("netsim: want a *net.UDPAddr, not %T", addr)
		return 0, &net.OpError{Op: "write", Net: "udp", Source: c.LocalAddr(), Err: err}
	}
	return c.WriteToUDPAddrPort(b, to.AddrPort())
}

// WriteToUDPAddrPort is like WriteTo.
func (c *Conn) WriteToUDPAddrPort(b []byte, addr netip.AddrPort) (int, error) {
	to := canonical(addr)
	from, err := c.checkWrite(len(b), to)
	if err != nil {
		return 0, err
	}
	c.net.send(Packet{from, to, append([]byte(nil), b...)})
	return len(b), nil
}

// checkWrite returns the sender's address, or why the packet cannot be sent.
func (c *Conn) checkWrite(size int, to netip.AddrPort) (netip.AddrPort, error) {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	err := c.usable("write", c.writeDeadline)
	switch {
	case err != nil:
	case !to.IsValid():
		err = c.opError("write", syscall.EDESTADDRREQ)
	case to.Addr().Is4() != c.local.Addr().Is4():
		err = c.opError("write", errOtherFamily)
	case size > maxPayload(to.Addr()):
		err = c.opError("write", syscall.EMSGSIZE)
	}
	return c.local, err
}

// Rebind moves c to a new address, as when a phone changes networks or a NAT
// forgets a mapping. Packets that c holds stay; those on their way to the old
// address no longer reach it. addr is as for [Network.Listen].
func (c *Conn) Rebind(addr string) error {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	if err := c.usable("listen", time.Time{}); err != nil {
		return err
	}
	return c.net.bind(c, addr)
}

// LocalAddr returns c's current address, a [*net.UDPAddr].
func (c *Conn) LocalAddr() net.Addr {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	return net.UDPAddrFromAddrPort(c.local)
}

// Close frees c's address and fails its reads with [net.ErrClosed]. Packets
// that it has sent still arrive.
func (c *Conn) Close() error {
	return c.change("close", func() {
		c.net.unbind(c)
		c.setReadDeadline(time.Time{})
		c.closed, c.queue, c.head = true, nil, 0
	})
}

// SetDeadline sets both the read and the write deadline.
func (c *Conn) SetDeadline(t time.Time) error {
	return c.change("set", func() {
		c.setReadDeadline(t)
		c.writeDeadline = t
	})
}

// SetReadDeadline sets when reads, waiting ones too, start to fail with
// [os.ErrDeadlineExceeded]. The zero time means never.
func (c *Conn) SetReadDeadline(t time.Time) error {
	return c.change("set", func() { c.setReadDeadline(t) })
}

// SetWriteDeadline is like SetReadDeadline, for writes.
func (c *Conn) SetWriteDeadline(t time.Time) error {
	return c.change("set", func() { c.writeDeadline = t })
}

// change runs f under the lock unless c is closed, and has readers look again.
func (c *Conn) change(op string, f func()) error {
	c.net.mu.Lock()
	defer c.net.mu.Unlock()
	if err := c.usable(op, time.Time{}); err != nil {
		return err
	}
	f()
	c.readable.Broadcast()
	return nil
}

func (c *Conn) setReadDeadline(t time.Time) {
	c.readDeadline = t
	if c.readTimer != nil {
		c.readTimer.Stop()
		c.readTimer = nil
	}
	if wait := time.Until(t); wait > 0 {
		c.readTimer = time.AfterFunc(wait, func() {
			c.net.mu.Lock()
			defer c.net.mu.Unlock()
			c.readable.Broadcast()
		})
	}
}

// usable returns the error for an operation on a closed Conn or past its deadline.
func (c *Conn) usable(op string, deadline time.Time) error {
	switch {
	case c.closed:
		return c.opError(op, net.ErrClosed)
	case !deadline.IsZero() && time.Until(deadline) <= 0:
		return c.opError(op, os.ErrDeadlineExceeded)
	}
	return nil
}

func (c *Conn) opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "udp", Source: net.UDPAddrFromAddrPort(c.local), Err: err}
}
