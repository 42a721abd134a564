package stack

import (
	"context"
	"io"
	"net"
	"os"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/work"
	"github.com/farcall/farcall/netsim"
)

var quicConfig = &quic.Config{
	InitialStreamReceiveWindow:     window,
	MaxStreamReceiveWindow:         window,
	InitialConnectionReceiveWindow: window,
	MaxConnectionReceiveWindow:     window,
	KeepAlivePeriod:                10 * time.Second,
	EnableDatagrams:                true,
}

// QUIC is one quic-go stream.
var QUIC = Transport{
	listen: func(socket net.PacketConn, serve func(io.ReadWriter)) error {
		return listenQUIC(socket, func(conn *quic.Conn) {
			go func() {
				stream, err := conn.AcceptStream(context.Background())
				harness.Check(err)
				serve(stream)
			}()
		})
	},
	dial: func(socket net.PacketConn, server net.Addr) (io.ReadWriter, error) {
		conn, err := quic.Dial(context.Background(), socket, server, clientTLS(), quicConfig)
		if err != nil {
			return nil, err
		}
		return conn.OpenStream()
	},
}

func listenQUIC(socket net.PacketConn, accept func(*quic.Conn)) error {
	if _, simulated := socket.(*netsim.Conn); simulated { // it has no buffer to enlarge
		if err := os.Setenv("QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING", "true"); err != nil {
			return err
		}
	}
	l, err := quic.Listen(socket, serverTLS(), quicConfig)
	if err != nil {
		return err
	}
	go each(func() (*quic.Conn, error) { return l.Accept(context.Background()) }, accept)
	return nil
}

// QUICStar is a [work.Star] of quic-go's unreliable datagrams.
func QUICStar(clients int, atClient func([]byte) []byte, atServer func([]byte)) ([]func([]byte) error, error) {
	receive := func(conn *quic.Conn, handle func([]byte)) {
		each(func() ([]byte, error) { return conn.ReceiveDatagram(context.Background()) }, handle)
	}
	server, err := udpSocket()
	if err != nil {
		return nil, err
	}
	accepted := make(chan *quic.Conn, clients)
	if err := listenQUIC(server, func(conn *quic.Conn) { accepted <- conn }); err != nil {
		return nil, err
	}
	sends := make([]func([]byte) error, clients)
	return sends, work.Parallel(clients, work.Dialers, func(i int) error {
		socket, err := udpSocket()
		if err != nil {
			return err
		}
		near, err := quic.Dial(context.Background(), socket, server.LocalAddr(), clientTLS(), quicConfig)
		if err != nil {
			return err
		}
		far := <-accepted
		sends[i] = far.SendDatagram
		go receive(far, atServer)
		go receive(near, func(msg []byte) { harness.Check(near.SendDatagram(atClient(msg))) })
		return nil
	})
}
