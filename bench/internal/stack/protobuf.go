package stack

import (
	"context"
	"crypto/tls"
	"net"
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"storj.io/drpc"
	"storj.io/drpc/drpcconn"
	"storj.io/drpc/drpcmanager"
	"storj.io/drpc/drpcmux"
	"storj.io/drpc/drpcserver"
	"storj.io/drpc/drpcstream"

	"github.com/farcall/farcall/bench/internal/harness"
	"github.com/farcall/farcall/bench/internal/stack/pb"
	"github.com/farcall/farcall/bench/internal/work"
)

// handlers is what a server does with the one-way messages that it gets.
type handlers struct {
	number func(int)
	blob   func([]byte)
}

func (handlers) add(p *pb.Pair) (*pb.Number, error) { return &pb.Number{N: p.GetA() + p.GetB()}, nil }
func (h handlers) onNumber(m *pb.Number)            { h.number(int(m.GetN())) }
func (h handlers) onBlob(m *pb.Blob)                { h.blob(m.GetData()) }

func protoAdder(call func(*pb.Pair) (*pb.Number, error)) work.Adder {
	return func(a, b int) (int, error) {
		sum, err := call(&pb.Pair{A: int64(a), B: int64(b)})
		return int(sum.GetN()), err
	}
}

// A sender is a client's end of a stream.
type sender[T any] interface{ Send(T) error }

func sendNumbers(s sender[*pb.Number], err error) (func(int) error, error) {
	return func(n int) error { return s.Send(&pb.Number{N: int64(n)}) }, err
}

func sendBlobs(s sender[*pb.Blob], err error) (func([]byte) error, error) {
	return func(data []byte) error { return s.Send(&pb.Blob{Data: data}) }, err
}

// pair starts a server with h and dials it.
func pair[Client any](serve func(handlers) (string, error), dial func(string) (Client, error), h handlers) (c Client, err error) {
	addr, err := serve(h)
	if err != nil {
		return c, err
	}
	return dial(addr)
}

// GRPC is grpc-go over TLS, with a pool of stream workers and fixed windows,
// which spare it a goroutine per call and its bandwidth probes. One-way messages
// go on a client stream.
type GRPC struct{}

type grpcServer struct {
	pb.UnimplementedBenchServer
	handlers
}

func (s grpcServer) Add(_ context.Context, p *pb.Pair) (*pb.Number, error) { return s.add(p) }

func (s grpcServer) Numbers(stream pb.Bench_NumbersServer) error {
	each(stream.Recv, s.onNumber)
	return nil
}

func (s grpcServer) Blobs(stream pb.Bench_BlobsServer) error {
	each(stream.Recv, s.onBlob)
	return nil
}

func serveGRPC(h handlers) (string, error) {
	l, err := net.Listen("tcp", loopback)
	if err != nil {
		return "", err
	}
	s := grpc.NewServer(grpc.Creds(credentials.NewTLS(serverTLS())),
		grpc.NumStreamWorkers(uint32(max(runtime.GOMAXPROCS(0), 64))),
		grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window))
	pb.RegisterBenchServer(s, grpcServer{handlers: h})
	go func() { harness.Check(s.Serve(l)) }()
	return l.Addr().String(), nil
}

func dialGRPC(addr string) (pb.BenchClient, error) {
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithNoProxy(),
		grpc.WithTransportCredentials(credentials.NewTLS(clientTLS())),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window))
	return pb.NewBenchClient(conn), err
}

// Serve is part of [work.Service].
func (GRPC) Serve() (string, error) { return serveGRPC(handlers{}) }

// Dial is part of [work.Service].
func (GRPC) Dial(addr string) (work.Adder, error) {
	c, err := dialGRPC(addr)
	return protoAdder(func(p *pb.Pair) (*pb.Number, error) { return c.Add(context.Background(), p) }), err
}

// Numbers is a [work.Numbers].
func (GRPC) Numbers(deliver func(int)) (func(int) error, error) {
	c, err := pair(serveGRPC, dialGRPC, handlers{number: deliver})
	if err != nil {
		return nil, err
	}
	return sendNumbers(c.Numbers(context.Background()))
}

// Blobs is a [work.Blobs].
func (GRPC) Blobs(_ int, deliver func([]byte)) (func([]byte) error, error) {
	c, err := pair(serveGRPC, dialGRPC, handlers{blob: deliver})
	if err != nil {
		return nil, err
	}
	return sendBlobs(c.Blobs(context.Background()))
}

// DRPC is drpc over TLS. One-way messages go on a client stream.
type DRPC struct {
	// Pool is how many connections stand behind one Adder; 0 means one. A drpc
	// connection carries one call at a time, so its users pool them.
	Pool int
}

type drpcServer struct{ handlers }

func (s drpcServer) Add(_ context.Context, p *pb.Pair) (*pb.Number, error) { return s.add(p) }

func (s drpcServer) Numbers(stream pb.DRPCBench_NumbersStream) error {
	each(stream.Recv, s.onNumber)
	return nil
}

func (s drpcServer) Blobs(stream pb.DRPCBench_BlobsStream) error {
	each(stream.Recv, s.onBlob)
	return nil
}

func serveDRPC(h handlers) (string, error) {
	mux := drpcmux.New()
	if err := pb.DRPCRegisterBench(mux, drpcServer{h}); err != nil {
		return "", err
	}
	l, err := tls.Listen("tcp", loopback, serverTLS())
	if err != nil {
		return "", err
	}
	go func() { harness.Check(drpcserver.New(mux).Serve(context.Background(), l)) }()
	return l.Addr().String(), nil
}

func dialDRPC(addr string) (pb.DRPCBenchClient, error) {
	return dialDRPCWith(addr, drpcmanager.Options{})
}

func dialDRPCWith(addr string, opts drpcmanager.Options) (pb.DRPCBenchClient, error) {
	conn, err := tls.Dial("tcp", addr, clientTLS())
	if err != nil {
		return nil, err
	}
	return pb.NewDRPCBenchClient(drpcconn.NewWithOptions(conn, drpcconn.Options{Manager: opts})), nil
}

// Serve is part of [work.Service].
func (DRPC) Serve() (string, error) { return serveDRPC(handlers{}) }

// Dial is part of [work.Service].
func (d DRPC) Dial(addr string) (work.Adder, error) {
	pool := make(chan pb.DRPCBenchClient, max(d.Pool, 1))
	for range cap(pool) {
		c, err := dialDRPC(addr)
		if err != nil {
			return nil, err
		}
		pool <- c
	}
	return protoAdder(func(p *pb.Pair) (*pb.Number, error) {
		c := <-pool
		defer func() { pool <- c }()
		return c.Add(context.Background(), p)
	}), nil
}

// Numbers is a [work.Numbers]. By default drpc makes a system call for each
// message. Here they gather until its buffer is full, or for a millisecond.
func (DRPC) Numbers(deliver func(int)) (func(int) error, error) {
	c, err := pair(serveDRPC, func(addr string) (pb.DRPCBenchClient, error) {
		return dialDRPCWith(addr, drpcmanager.Options{WriterBufferSize: 16 << 10, Stream: drpcstream.Options{ManualFlush: true}})
	}, handlers{number: deliver})
	if err != nil {
		return nil, err
	}
	stream, err := c.Numbers(context.Background())
	if err != nil {
		return nil, err
	}
	raw := stream.(interface{ GetStream() drpc.Stream }).GetStream().(*drpcstream.Stream)
	go func() {
		for range time.Tick(time.Millisecond) {
			harness.Check(raw.RawFlush())
		}
	}()
	return sendNumbers(stream, nil)
}

// Blobs is a [work.Blobs].
func (DRPC) Blobs(_ int, deliver func([]byte)) (func([]byte) error, error) {
	c, err := pair(serveDRPC, dialDRPC, handlers{blob: deliver})
	if err != nil {
		return nil, err
	}
	return sendBlobs(c.Blobs(context.Background()))
}
