package stack

import (
	"bufio"
	"encoding/binary"
	"io"
	"net"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/work"
)

// smallMessage is the size of a Farcall call with one small int.
const smallMessage = 6

// A Transport carries bytes and knows nothing of calls. Its messages have a
// fixed size, so it pays for no framing, encoding or dispatch.
type Transport struct {
	// listen calls serve, on a new goroutine, with each connection to socket.
	listen func(socket net.PacketConn, serve func(io.ReadWriter)) error
	dial   func(socket net.PacketConn, server net.Addr) (io.ReadWriter, error)
}

// Serve is part of [work.Service]. A request holds two 16-bit numbers, and its
// reply their sum.
func (t Transport) Serve() (string, error) {
	socket, err := udpSocket()
	if err != nil {
		return "", err
	}
	return socket.LocalAddr().String(), t.listen(socket, func(conn io.ReadWriter) {
		readEach(conn, smallMessage, func(msg []byte) {
			binary.BigEndian.PutUint16(msg, binary.BigEndian.Uint16(msg)+binary.BigEndian.Uint16(msg[2:]))
			_, err := conn.Write(msg)
			harness.Check(err)
		})
	})
}

// Dial is part of [work.Service]. The Adder is for one caller at a time.
func (t Transport) Dial(addr string) (work.Adder, error) {
	server, err := net.ResolveUDPAddr("udp", addr)
	if err != nil {
		return nil, err
	}
	socket, err := udpSocket()
	if err != nil {
		return nil, err
	}
	conn, err := t.dial(socket, server)
	msg := make([]byte, smallMessage)
	return func(a, b int) (int, error) {
		binary.BigEndian.PutUint16(msg, uint16(a))
		binary.BigEndian.PutUint16(msg[2:], uint16(b))
		if _, err := conn.Write(msg); err != nil {
			return 0, err
		}
		_, err := io.ReadFull(conn, msg)
		return int(binary.BigEndian.Uint16(msg)), err
	}, err
}

// Numbers is a [work.Numbers], with one write of six bytes for each.
func (t Transport) Numbers(deliver func(int)) (func(int) error, error) {
	send, err := t.Blobs(smallMessage, func(msg []byte) { deliver(int(binary.BigEndian.Uint32(msg))) })
	msg := make([]byte, smallMessage)
	return func(n int) error {
		binary.BigEndian.PutUint32(msg, uint32(n))
		return send(msg)
	}, err
}

// Blobs is a [work.Blobs].
func (t Transport) Blobs(size int, deliver func([]byte)) (func([]byte) error, error) {
	server, err := udpSocket()
	if err != nil {
		return nil, err
	}
	client, err := udpSocket()
	if err != nil {
		return nil, err
	}
	return t.BlobsOver(server, client, size, deliver)
}

// BlobsOver is a [work.BlobsOver].
func (t Transport) BlobsOver(server, client net.PacketConn, size int, deliver func([]byte)) (func([]byte) error, error) {
	err := t.listen(server, func(conn io.ReadWriter) { readEach(bufio.NewReaderSize(conn, sctpMessage), size, deliver) })
	if err != nil {
		return nil, err
	}
	conn, err := t.dial(client, server.LocalAddr())
	return func(msg []byte) error {
		_, err := conn.Write(msg)
		return err
	}, err
}

func readEach(r io.Reader, size int, handle func([]byte)) {
	msg := make([]byte, size)
	each(func() (int, error) { return io.ReadFull(r, msg) }, func(int) { handle(msg) })
}
