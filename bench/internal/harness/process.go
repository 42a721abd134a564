package harness

import (
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

const (
	jobVariable   = "FARCALL_BENCH_JOB"
	sampleTimeout = 5 * time.Minute
	briefTimeout  = time.Minute
)

// A job tells a child process what to run.
type job struct {
	Options
	Row, Contender string
	Round          int
	Remote         bool
}

// A verdict is a child's answer.
type verdict struct {
	Result  Result
	Err     string
	Skipped bool
}

// A Pipe carries gob values between a process and its child. It is for one
// goroutine at a time.
type Pipe struct {
	in  *gob.Decoder
	out *gob.Encoder
}

func newPipe(r io.Reader, w io.Writer) *Pipe { return &Pipe{gob.NewDecoder(r), gob.NewEncoder(w)} }

// Send sends v.
func (p *Pipe) Send(v any) error { return p.out.Encode(v) }

// Receive waits for a value and stores it in *v.
func (p *Pipe) Receive(v any) error { return p.in.Decode(v) }

// Ask sends a question and waits for its answer.
func (p *Pipe) Ask(question, answer any) error {
	if err := p.Send(question); err != nil {
		return err
	}
	return p.Receive(answer)
}

// start runs this program again, to do j.
func start(ctx context.Context, j job) (*exec.Cmd, *Pipe, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	encoded, err := json.Marshal(j)
	if err != nil {
		return nil, nil, err
	}
	cmd := exec.CommandContext(ctx, self)
	cmd.Env = append(os.Environ(), jobVariable+"="+string(encoded))
	cmd.Stderr = os.Stderr
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	return cmd, newPipe(stdout, stdin), cmd.Start()
}

// sample runs j in a child and returns its result.
func sample(ctx context.Context, j job) (Result, error) {
	timeout := sampleTimeout + 2*j.Duration
	if j.Brief {
		timeout = briefTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	cmd, pipe, err := start(ctx, j)
	if err != nil {
		return nil, err
	}
	var v verdict
	readErr := pipe.Receive(&v)
	if err := cmp.Or(cmd.Wait(), readErr); err != nil {
		return nil, fmt.Errorf("no result: %w", cmp.Or(ctx.Err(), err))
	}
	switch {
	case v.Skipped:
		return nil, fmt.Errorf("%w%s", ErrSkipped, strings.TrimPrefix(v.Err, ErrSkipped.Error()))
	case v.Err != "":
		return nil, errors.New(v.Err)
	}
	return v.Result, nil
}

// Child must be the first call in main. In a process that the harness started,
// it runs the sample and exits; otherwise it returns.
func Child(rows []Row) {
	encoded, ok := os.LookupEnv(jobVariable)
	if !ok {
		return
	}
	if err := json.Unmarshal([]byte(encoded), &current.job); err != nil {
		Fail(err)
	}
	for _, row := range rows {
		for _, c := range row.Contenders {
			if row.Name == current.job.Row && c.Name == current.job.Contender {
				current.do(c.Benchmark)
			}
		}
	}
	Fail(fmt.Errorf("no contender %q in row %q", current.job.Contender, current.job.Row))
}

// current is the one sample that a child process takes.
var current Run

// do never returns.
func (r *Run) do(b Benchmark) {
	// A child whose parent has gone must not run on.
	fromParent, w := io.Pipe()
	go func() {
		_, _ = io.Copy(w, os.Stdin)
		os.Exit(1)
	}()
	if r.job.Remote {
		r.finish(nil, b.Remote(newPipe(fromParent, os.Stdout)))
	}

	r.Round, r.Duration, r.Brief = r.job.Round, r.job.Duration, r.job.Brief
	r.profiler = startProfiler(r.job)
	if !b.Virtual {
		r.finish(b.Run(r))
	}
	// Only a test can open a bubble. Its clock starts in 2000; it is moved to the
	// present for libraries that noted the time when the process started.
	now := time.Now()
	inBubble := func(t *testing.T) {
		synctest.Test(t, func(*testing.T) {
			time.Sleep(time.Until(now))
			r.finish(b.Run(r))
		})
	}
	matchAll := func(_, _ string) (bool, error) { return true, nil }
	testing.Main(matchAll, []testing.InternalTest{{Name: "Sample", F: inBubble}}, nil, nil)
}

// Fail ends the sample with err. It is for goroutines that have no caller to
// return an error to, and never returns.
func Fail(err error) { current.finish(nil, err) }

// Check calls Fail unless err is nil.
func Check(err error) {
	if err != nil {
		Fail(err)
	}
}

var finishing sync.Mutex // never unlocked: the first verdict stands

func (r *Run) finish(result Result, err error) {
	finishing.Lock()
	if r.job.Remote { // its output belongs to the benchmark, which will find the pipe closed
		if err != nil {
			fmt.Fprintln(os.Stderr, "remote half:", err)
		}
		os.Exit(0)
	}
	if err == nil {
		err = r.profiler.stop()
	}
	r.StopRemote()
	v := verdict{Result: result}
	if err != nil {
		v = verdict{Err: err.Error(), Skipped: errors.Is(err, ErrSkipped)}
	}
	if err := gob.NewEncoder(os.Stdout).Encode(v); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}
