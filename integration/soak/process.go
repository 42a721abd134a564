package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
)

// A process is a running server.
type process struct {
	status // the latest
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *json.Decoder
}

func startServer(s settings) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(s)
	if err != nil {
		return nil, err
	}
	p := &process{cmd: exec.Command(self)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), envSettings+"="+string(encoded)), os.Stderr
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
