package stack

import (
	"context"
	"net"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/work"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// Farcall is this library, through its public API, with its default settings.
type Farcall struct{}

// handling returns an RPC with one function.
func handling(name string, fn any) *rpc3.RPC {
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister(name, fn)
	return rpc
}

func serveFarcall(rpc *rpc3.RPC) (addr string, err error) {
	server, err := peer.Listen(loopback, rpc, peer.Config{})
	if err != nil {
		return "", err
	}
	return server.DialAddr(), nil
}

// DialFarcall connects rpc to addr from a loopback socket of its own.
func DialFarcall(rpc *rpc3.RPC, addr string) (rpc3.Target, error) {
	client, err := peer.Listen(loopback, rpc, peer.Config{})
	if err != nil {
		return rpc3.Target{}, err
	}
	conn, err := client.Dial(context.Background(), addr)
	return rpc.To(conn), err
}

// Serve is part of [work.Service].
func (Farcall) Serve() (string, error) {
	return serveFarcall(handling("Add", func(a, b int) int { return a + b }))
}

// Dial is part of [work.Service].
func (Farcall) Dial(addr string) (work.Adder, error) {
	server, err := DialFarcall(rpc3.New(rpc3.Config{}), addr)
	return func(a, b int) (int, error) { return rpc3.Invoke[int](context.Background(), server, "Add", a, b) }, err
}

func oneWay[T any](deliver func(T)) (func(T) error, error) {
	addr, err := serveFarcall(handling("Take", deliver))
	if err != nil {
		return nil, err
	}
	server, err := DialFarcall(rpc3.New(rpc3.Config{}), addr)
	return calling[T](server), err
}

func calling[T any](t rpc3.Target) func(T) error {
	return func(v T) error { return t.CallContext(context.Background(), "Take", v) }
}

// Numbers is a [work.Numbers].
func (Farcall) Numbers(deliver func(int)) (func(int) error, error) { return oneWay(deliver) }

// Blobs is a [work.Blobs].
func (Farcall) Blobs(_ int, deliver func([]byte)) (func([]byte) error, error) { return oneWay(deliver) }

// BlobsOver is a [work.BlobsOver].
func (Farcall) BlobsOver(serverSocket, clientSocket net.PacketConn, _ int, deliver func([]byte)) (func([]byte) error, error) {
	server, err := peer.New(serverSocket, handling("Take", deliver), peer.Config{})
	if err != nil {
		return nil, err
	}
	rpc := rpc3.New(rpc3.Config{})
	client, err := peer.New(clientSocket, rpc, peer.Config{})
	if err != nil {
		return nil, err
	}
	conn, err := client.Dial(context.Background(), server.DialAddr())
	return calling[[]byte](rpc.To(conn)), err
}

// Star is a [work.Star]. Each message is a call of its own, not a broadcast.
func (Farcall) Star(clients int, atClient func([]byte) []byte, atServer func([]byte)) ([]func([]byte) error, error) {
	rpc := handling("Input", atServer)
	accepted := make(chan *peer.Conn, clients)
	rpc.OnConnect(func(conn *peer.Conn) { accepted <- conn })
	addr, err := serveFarcall(rpc)
	if err != nil {
		return nil, err
	}
	sends := make([]func([]byte) error, clients)
	return sends, work.Parallel(clients, work.Dialers, func(i int) error {
		calls := rpc3.New(rpc3.Config{})
		server, err := DialFarcall(calls, addr)
		if err != nil {
			return err
		}
		server = server.Reliability(peer.Unreliable)
		calls.MustRegister("State", func(msg []byte) { harness.Check(server.Call("Input", atClient(msg))) })
		client := rpc.To(<-accepted).Reliability(peer.Unreliable)
		sends[i] = func(msg []byte) error { return client.Call("State", msg) }
		return nil
	})
}
