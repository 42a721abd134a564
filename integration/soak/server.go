package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// With these in its environment, the program is the server.
const (
	envAddr = "FARCALL_SOAK_ADDR"
	envKey  = "FARCALL_SOAK_KEY"
)

// A status is what the server writes: when it starts, for each line that it
// reads, and when it has closed because its input ended.
type status struct {
	Addr, Fingerprint string
	Conns, Heap       int
	Leaked            int // goroutines, once it has closed
}

func serveIfAsked() {
	if addr := os.Getenv(envAddr); addr != "" {
		exitOn(serve(addr, os.Getenv(envKey)))
		os.Exit(0)
	}
}

// serve sends each call back as it came, so one check at the client covers both directions.
func serve(addr, keyPath string) error {
	goroutines := runtime.NumGoroutine()
	cert, err := peer.LoadOrCreateCertificate(keyPath)
	if err != nil {
		return err
	}
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Echo", func(caller *rpc3.Caller, c call) error {
		if err := c.send(rpc.To(caller.Conn()), "Echoed"); !errors.Is(err, peer.ErrClosed) {
			return err
		}
		return nil
	})
	server, err := peer.Listen(addr, rpc, peer.Config{Certificate: cert, MaxConns: 1 << 20})
	if err != nil {
		return err
	}
	out := json.NewEncoder(os.Stdout)
	for in, more := bufio.NewScanner(os.Stdin), true; more && err == nil; more = in.Scan() {
		err = out.Encode(status{Addr: server.Addr().String(), Fingerprint: server.Fingerprint(), Conns: len(server.Conns()), Heap: heap()})
	}
	return errors.Join(err, server.Close(), out.Encode(status{Leaked: leaked(goroutines)}))
}

// A process is a running server.
type process struct {
	status // the latest
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *json.Decoder
}

func startServer(addr, keyPath string) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(self)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), envAddr+"="+addr, envKey+"="+keyPath), os.Stderr
	if p.in, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.out = json.NewDecoder(out)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	if err := p.read(); err != nil {
		p.kill()
		return nil, err
	}
	return p, nil
}

func (p *process) read() error {
	if err := p.out.Decode(&p.status); err != nil {
		return fmt.Errorf("reading from the server: %w", err)
	}
	return nil
}

func (p *process) refresh() error {
	fmt.Fprintln(p.in)
	return p.read()
}

func (p *process) stop() error { return errors.Join(p.in.Close(), p.read(), p.cmd.Wait()) }

func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	_ = p.cmd.Wait()
}
