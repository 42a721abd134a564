package stack

import (
	"crypto/tls"
	"net"
	"net/rpc"

	"github.com/farcall/farcall/bench/internal/work"
)

// NetRPC is the standard library's net/rpc, with gob, over TLS.
type NetRPC struct{}

type netRPCServer struct{ handlers }

func (netRPCServer) Add(pair [2]int, sum *int) error {
	*sum = pair[0] + pair[1]
	return nil
}

func (s netRPCServer) Blob(data []byte, _ *bool) error {
	s.blob(data)
	return nil
}

func serveNetRPC(h handlers) (string, error) {
	s := rpc.NewServer()
	if err := s.RegisterName("Bench", netRPCServer{h}); err != nil {
		return "", err
	}
	l, err := tls.Listen("tcp", loopback, serverTLS())
	if err != nil {
		return "", err
	}
	go each(l.Accept, func(conn net.Conn) { go s.ServeConn(conn) })
	return l.Addr().String(), nil
}

func dialNetRPC(addr string) (*rpc.Client, error) {
	conn, err := tls.Dial("tcp", addr, clientTLS())
	if err != nil {
		return nil, err
	}
	return rpc.NewClient(conn), nil
}

// Serve is part of [work.Service].
func (NetRPC) Serve() (string, error) { return serveNetRPC(handlers{}) }

// Dial is part of [work.Service].
func (NetRPC) Dial(addr string) (work.Adder, error) {
	c, err := dialNetRPC(addr)
	return func(a, b int) (sum int, err error) {
		err = c.Call("Bench.Add", [2]int{a, b}, &sum)
		return sum, err
	}, err
}

// Blobs is a [work.Blobs]. net/rpc keeps no order between calls, so each waits
// for its reply.
func (NetRPC) Blobs(_ int, deliver func([]byte)) (func([]byte) error, error) {
	c, err := pair(serveNetRPC, dialNetRPC, handlers{blob: deliver})
	return func(data []byte) error { return c.Call("Bench.Blob", data, nil) }, err
}
