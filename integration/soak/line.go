package main

import (
	"context"
	"math/rand/v2"
	"net"
	"sync/atomic"
)

// A line is one client's way to the server. It loses a fraction of the UDP packets in
// each direction. Once it is cut, nothing passes by UDP or TCP, and neither end is told.
type line struct {
	loss float64
	cut  atomic.Bool
}

func (l *line) drops() bool { return l.cut.Load() || rand.Float64() < l.loss }

func (l *line) listenUDP() (net.PacketConn, error) {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	return udpSocket{socket, l}, nil
}

func (l *line) dialTCP(ctx context.Context, addr string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	return tcpSocket{socket, l}, nil
}

type udpSocket struct {
	net.PacketConn
	line *line
}

func (s udpSocket) WriteTo(b []byte, to net.Addr) (int, error) {
	if s.line.drops() {
		return len(b), nil
	}
	return s.PacketConn.WriteTo(b, to)
}

func (s udpSocket) ReadFrom(b []byte) (int, net.Addr, error) {
	for {
		n, from, err := s.PacketConn.ReadFrom(b)
		if err != nil || !s.line.drops() {
			return n, from, err
		}
	}
}

type tcpSocket struct {
	net.Conn
	line *line
}

func (s tcpSocket) Write(b []byte) (int, error) {
	if s.line.cut.Load() {
		return len(b), nil
	}
	return s.Conn.Write(b)
}

func (s tcpSocket) Read(b []byte) (int, error) {
	for {
		n, err := s.Conn.Read(b)
		if !s.line.cut.Load() {
			return n, err
		}
		if err != nil {
			return 0, err
		}
	}
}
