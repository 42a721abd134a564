package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"net"
	"net/http"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

// With this in its environment, the program is the server. The value is its settings, as JSON.
const envSettings = "FARCALL_SOAK_SERVER"

type settings struct {
	UDPAddr, TCPAddr, KeyPath string
	Stay, Linger, Timeout     time.Duration
}

// A status is what the server writes: when it starts, for each line that it
// reads, and when it has closed because its input ended.
type status struct {
	UDPAddr, TCPAddr, Fingerprint string
	Conns, Rooms, Players         int
	Heap, Goroutines              int
	Opened, Faults                int // rooms and faults so far
	Leaked                        int // goroutines, once it has closed
}

func serveIfAsked() {
	if encoded := os.Getenv(envSettings); encoded != "" {
		var s settings
		exitOn(json.Unmarshal([]byte(encoded), &s))
		exitOn(serve(s))
		os.Exit(0)
	}
}

func serve(s settings) error {
	goroutines := runtime.NumGoroutine()
	srv, err := listen(s)
	if err != nil {
		return err
	}
	out := json.NewEncoder(os.Stdout)
	for in, more := bufio.NewScanner(os.Stdin), true; more && err == nil; more = in.Scan() {
		err = out.Encode(srv.status())
	}
	err = errors.Join(err, srv.close())
	last := srv.status()
	last.Leaked = leaked(goroutines)
	return errors.Join(err, out.Encode(last))
}

// A server echoes calls and streams, and hosts rooms, by UDP and WebSocket.
type server struct {
	peer   *peer.Peer
	tcp    net.Listener
	http   *http.Server
	league *league
	faults atomic.Int64
}

func listen(s settings) (*server, error) {
	srv := &server{}
	cert, err := peer.LoadOrCreateCertificate(s.KeyPath)
	if err != nil {
		return nil, err
	}
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Echo", func(caller *rpc3.Caller, c call) error { return echo(rpc, caller, c) })
	rpc.MustRegister("EchoStream", func(items iter.Seq2[call, error]) iter.Seq2[call, error] { return items })
	host, err := room.NewHost(rpc, room.Config{ReserveTimeout: 3 * s.Timeout / 2})
	if err != nil {
		return nil, err
	}
	srv.league = &league{host: host, settings: s, fault: srv.fault}
	if err := srv.league.define(); err != nil {
		return nil, err
	}
	srv.peer, err = peer.Listen(s.UDPAddr, rpc, peer.Config{
		Certificate: cert, Admit: admit, MaxConns: 1 << 20, Timeout: s.Timeout, HandshakeTimeout: s.Timeout / 2,
	})
	if err != nil {
		return nil, err
	}
	gateway, err := web.Accept(srv.peer, web.Config{})
	if err != nil {
		return nil, err
	}
	srv.tcp, err = net.Listen("tcp", s.TCPAddr)
	if err != nil {
		return nil, err
	}
	srv.http = &http.Server{Handler: gateway, ReadHeaderTimeout: s.Timeout}
	go func() {
		if err := srv.http.Serve(srv.tcp); !errors.Is(err, http.ErrServerClosed) {
			srv.fault(err)
		}
	}()
	return srv, nil
}

// admit takes a client's credentials, if it has any, for its identity.
func admit(_ context.Context, a peer.Applicant) (identity any, err error) {
	if a.Credentials != "" {
		identity = a.Credentials
	}
	return identity, nil
}

// echo sends a call back as it came, so one check at the client covers both directions.
func echo(rpc *rpc3.RPC, caller *rpc3.Caller, c call) error {
	if err := c.send(rpc.To(caller.Conn()), "Echoed"); !errors.Is(err, peer.ErrClosed) {
		return err
	}
	return nil
}

func (s *server) fault(err error) {
	if err != nil && s.faults.Add(1) <= maxShown {
		fmt.Fprintln(os.Stderr, "fault in the server:", err)
	}
}

func (s *server) status() status {
	return status{
		UDPAddr: s.peer.Addr().String(), TCPAddr: s.tcp.Addr().String(), Fingerprint: s.peer.Fingerprint(),
		Conns: len(s.peer.Conns()), Rooms: len(s.league.host.Rooms(room.Query{})), Players: int(s.league.players.Load()),
		Heap: heap(), Goroutines: runtime.NumGoroutine(),
		Opened: int(s.league.opened.Load()), Faults: int(s.faults.Load()),
	}
}

func (s *server) close() error {
	return errors.Join(s.http.Close(), s.league.host.Close(), s.peer.Close())
}
