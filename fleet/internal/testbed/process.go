// Package testbed runs a NATS cluster and game servers as processes on loopback, for tests and measurements.
// Each is a copy of the running program, which must call [Main] first.
package testbed

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"time"
)

const roleVariable = "FLEET_TESTBED_ROLE"

// A role is what a process is to be. One field is set.
type role struct {
	Node *nodeConfig
	Game *GameConfig
}

// Main plays a role and exits, if this process was started for one.
func Main() {
	encoded := os.Getenv(roleVariable)
	if encoded == "" {
		return
	}
	var r role
	var addr string
	err := json.Unmarshal([]byte(encoded), &r)
	switch {
	case err != nil:
	case r.Node != nil:
		addr, err = runNode(*r.Node)
	default:
		addr, err = runGame(*r.Game)
	}
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(addr)
	// Each line asks for the processor time so far. The input ends with the parent, however that ends.
	for input := bufio.NewScanner(os.Stdin); input.Scan(); {
		fmt.Println(int64(CPU()))
	}
	os.Exit(0)
}

// A Process must be killed.
type Process struct {
	// Addr is where it is dialled.
	Addr string

	cmd    *exec.Cmd
	input  io.Writer
	output *bufio.Reader
}

func start(r role) (*Process, error) {
	encoded, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	p := &Process{cmd: exec.Command(self)}
	p.cmd.Env, p.cmd.Stderr = append(os.Environ(), roleVariable+"="+string(encoded)), os.Stderr
	if p.input, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.output = bufio.NewReader(output)
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := fmt.Fscanln(p.output, &p.Addr); err != nil {
		p.Kill()
		return nil, fmt.Errorf("the process did not start: %w", err)
	}
	return p, nil
}

// CPU returns the processor time that the process has used.
func (p *Process) CPU() (used time.Duration, err error) {
	if _, err := io.WriteString(p.input, "\n"); err != nil {
		return 0, err
	}
	_, err = fmt.Fscanln(p.output, &used)
	return used, err
}

// Kill gives the process no chance to say goodbye. Killing it again does no harm.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have gone
	_ = p.cmd.Wait()         // which reports the kill
}
