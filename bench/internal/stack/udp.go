package stack

import (
	"io"
	"net"
	"net/netip"
	"sync/atomic"

	"github.com/farcall/farcall/bench/internal/harness"
)

// UDP is bare datagrams for one client: no encryption, no reliability, and one
// system call for each packet sent or received.
var UDP = Transport{
	listen: func(socket net.PacketConn, serve func(io.ReadWriter)) error {
		go serve(newPipe(socket, nil))
		return nil
	},
	dial: func(socket net.PacketConn, server net.Addr) (io.ReadWriter, error) {
		return newPipe(socket, server), nil
	},
}

// A udpConn is a real or simulated socket, which can be used without allocating.
type udpConn interface {
	net.PacketConn
	ReadFromUDPAddrPort([]byte) (int, netip.AddrPort, error)
	WriteToUDPAddrPort([]byte, netip.AddrPort) (int, error)
}

// A pipe makes a net.Conn of a socket.
type pipe struct {
	udpConn
	remote atomic.Pointer[netip.AddrPort]
}

// newPipe returns a pipe to remote or, if that is nil, to whoever writes first.
func newPipe(socket net.PacketConn, remote net.Addr) *pipe {
	p := &pipe{udpConn: socket.(udpConn)}
	if remote != nil {
		p.remote.Store(new(netip.MustParseAddrPort(remote.String())))
	}
	return p
}

func (p *pipe) Read(b []byte) (int, error) {
	n, from, err := p.ReadFromUDPAddrPort(b)
	if err == nil && p.remote.Load() == nil {
		p.remote.Store(new(from))
	}
	return n, err
}

func (p *pipe) Write(b []byte) (int, error) { return p.WriteToUDPAddrPort(b, *p.remote.Load()) }
func (p *pipe) RemoteAddr() net.Addr        { return net.UDPAddrFromAddrPort(*p.remote.Load()) }

// UDPStar is a [work.Star] of bare datagrams, with one goroutine reading each socket.
func UDPStar(clients int, atClient func([]byte) []byte, atServer func([]byte)) ([]func([]byte) error, error) {
	receive := func(p *pipe, handle func([]byte)) {
		buf := make([]byte, 1500)
		each(func() (int, error) { return p.Read(buf) }, func(n int) { handle(buf[:n]) })
	}
	server, err := udpSocket()
	if err != nil {
		return nil, err
	}
	go receive(newPipe(server, nil), atServer)
	sends := make([]func([]byte) error, clients)
	for i := range sends {
		socket, err := udpSocket()
		if err != nil {
			return nil, err
		}
		near, far := newPipe(socket, server.LocalAddr()), newPipe(server, socket.LocalAddr())
		go receive(near, func(msg []byte) {
			_, err := near.Write(atClient(msg))
			harness.Check(err)
		})
		sends[i] = func(msg []byte) error {
			_, err := far.Write(msg)
			return err
		}
	}
	return sends, nil
}
