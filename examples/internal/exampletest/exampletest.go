// Package exampletest runs an example as a real process, from its tests.
//
// The process is the test binary, started again, so nothing is compiled and
// the race detector covers it too:
//
//	func TestMain(m *testing.M) { exampletest.Main(m, main) }
//
//	func TestGreets(t *testing.T) { assert.Equal(t, "hello\n", exampletest.Run(t)) }
package exampletest

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const (
	childVariable = "FARCALL_RUN_EXAMPLE"
	// lifetime is how long a process may run before it is killed.
	lifetime = time.Minute
)

// Main is the body of an example's TestMain. It runs the tests, or main in a
// process that [Start] made.
func Main(m *testing.M, main func()) {
	if os.Getenv(childVariable) != "" {
		main()
		os.Exit(0)
	}
	os.Exit(m.Run())
}

// Run runs the example to its end, requires that it succeeds, and returns what it printed.
func Run(t *testing.T, args ...string) string {
	t.Helper()
	p := Start(t, args...)
	p.CloseInput()
	require.Zero(t, p.Wait(), "exit code; the output was:\n%s", p.Output())
	return p.Output()
}

// A Process is a running example. It is for its test's goroutine.
type Process struct {
	t      *testing.T
	cmd    *exec.Cmd
	input  io.WriteCloser
	output transcript
	read   int // how much of the output Expect has passed
	exited chan struct{}
}

// Start starts the example. It is killed when the test ends, or after a minute.
func Start(t *testing.T, args ...string) *Process {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	ctx, kill := context.WithTimeout(context.Background(), lifetime)
	t.Cleanup(kill)

	p := &Process{t: t, cmd: exec.CommandContext(ctx, self, args...), exited: make(chan struct{})}
	p.output.grew = make(chan struct{}, 1)
	// The race detector would otherwise sleep for a second at exit.
	p.cmd.Env = append(os.Environ(), childVariable+"=1", "GORACE=halt_on_error=1 atexit_sleep_ms=0")
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	p.input, err = p.cmd.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, p.cmd.Start())
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // Process.Wait gives the exit code
	}()
	t.Cleanup(func() {
		kill()
		<-p.exited
	})
	return p
}

// Expect waits for output that matches a regular expression, after the last
// match, and returns the match and its groups. ^ and $ match at line breaks.
// End the pattern with \n if the start of a line could match too.
func (p *Process) Expect(pattern string) []string {
	p.t.Helper()
	re := regexp.MustCompile("(?m)" + pattern)
	for exited := false; ; {
		unread := p.Output()[p.read:]
		if at := re.FindStringIndex(unread); at != nil {
			p.read += at[1]
			return re.FindStringSubmatch(unread)
		}
		require.False(p.t, exited, "the process ended without printing %q; the output was:\n%s", pattern, p.Output())
		select {
		case <-p.output.grew:
		case <-p.exited:
			exited = true
		}
	}
}

// Type writes a line to the process's input.
func (p *Process) Type(line string) {
	p.t.Helper()
	_, err := fmt.Fprintln(p.input, line)
	require.NoError(p.t, err)
}

// CloseInput ends the process's input, as Ctrl-D does.
func (p *Process) CloseInput() {
	_ = p.input.Close() // it is closed already if the process has ended
}

// Interrupt does what Ctrl-C does. On Windows, which cannot, it skips the rest of the test.
func (p *Process) Interrupt() {
	p.t.Helper()
	if runtime.GOOS == "windows" {
		p.t.Skip("Windows cannot interrupt one process")
	}
	require.NoError(p.t, p.cmd.Process.Signal(os.Interrupt))
}

// Wait waits for the process to end, and returns its exit code: -1 if it was killed.
func (p *Process) Wait() int {
	<-p.exited
	return p.cmd.ProcessState.ExitCode()
}

// Output returns what the process has printed so far, to either stream.
func (p *Process) Output() string { return p.output.String() }
