//go:build unix

package pools

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

const (
	addrVariable, keyVariable = "POOLS_REPLICA_ADDR", "POOLS_REPLICA_KEY"

	callers   = 8
	waitLimit = 30 * time.Second
)

func TestMain(m *testing.M) {
	if addr := os.Getenv(addrVariable); addr == "" {
		m.Run()
	} else if err := serve(addr, os.Getenv(keyVariable)); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// serve is a replica's process. It prints its address, then the number of each call as it starts to run.
func serve(addr, keyFile string) error {
	stopped, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	go func() { // the test's end closes the input
		_, _ = io.Copy(io.Discard, os.Stdin)
		stop()
	}()
	cert, err := peer.LoadOrCreateCertificate(keyFile)
	if err != nil {
		return err
	}
	announced := make(chan bool)
	rpc := rpc3.New(rpc3.Config{})
	rpc.MustRegister("Work", func(call int) {
		<-announced
		fmt.Println(call)
		time.Sleep(2 * time.Millisecond)
	})
	server, err := peer.Listen(addr, rpc, peer.Config{Certificate: cert})
	if err != nil {
		return err
	}
	fmt.Println(server.Addr())
	close(announced)
	<-stopped.Done()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	return server.Shutdown(ctx)
}

// A deployment is three processes, and callers that keep them busy through a pool.
type deployment struct {
	t         *testing.T
	keyFile   string
	processes [3]*process
	pool      *rpc3.Pool

	calling  sync.WaitGroup
	stop     context.CancelFunc
	lastCall atomic.Int64
	made     [callers]atomic.Int64
	failures [callers][]error

	mu   sync.Mutex
	runs map[int]int
}

type process struct {
	*exec.Cmd
	addr string
	read chan bool // closes at the end of its output
}

func deploy(t *testing.T, target func(*rpc3.Pool, int) rpc3.Target) *deployment {
	d := &deployment{t: t, keyFile: filepath.Join(t.TempDir(), "key.pem"), runs: map[int]int{}}
	cert, err := peer.LoadOrCreateCertificate(d.keyFile)
	require.NoError(t, err)
	pin, err := peer.Fingerprint(cert)
	require.NoError(t, err)
	var addrs []string
	for i := range d.processes {
		d.start(i, "127.0.0.1:0")
		addrs = append(addrs, d.processes[i].addr+"#"+pin)
	}
	calls := rpc3.New(rpc3.Config{Logger: quiet})
	client, err := peer.Listen("127.0.0.1:0", calls, peer.Config{Timeout: 2 * waitLimit, CloseTimeout: time.Millisecond})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, client.Close()) })
	d.pool, err = rpc3.NewPool(calls, client, rpc3.PoolConfig{Resolve: rpc3.ResolveList(addrs...)})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, d.pool.Close()) })

	var ctx context.Context
	ctx, d.stop = context.WithCancel(t.Context())
	t.Cleanup(d.calling.Wait)
	for caller := range callers {
		d.calling.Go(func() {
			for ctx.Err() == nil {
				if _, err := rpc3.Invoke[struct{}](t.Context(), target(d.pool, caller), "Work", d.lastCall.Add(1)); err != nil {
					d.failures[caller] = append(d.failures[caller], err)
				}
				d.made[caller].Add(1)
			}
		})
	}
	d.settle()
	return d
}

func (d *deployment) start(i int, addr string) {
	p := &process{Cmd: exec.CommandContext(d.t.Context(), os.Args[0]), read: make(chan bool)}
	p.Env, p.Stderr = append(os.Environ(), addrVariable+"="+addr, keyVariable+"="+d.keyFile, "GORACE=atexit_sleep_ms=0"), os.Stderr
	_, err := p.StdinPipe()
	require.NoError(d.t, err)
	output, err := p.StdoutPipe()
	require.NoError(d.t, err)
	require.NoError(d.t, p.Start())
	d.t.Cleanup(func() { _ = p.Wait() }) // the test's context has killed it
	lines := bufio.NewScanner(output)
	require.True(d.t, lines.Scan())
	p.addr, d.processes[i] = lines.Text(), p
	go func() {
		defer close(p.read)
		for lines.Scan() {
			call, _ := strconv.Atoi(lines.Text())
			d.mu.Lock()
			d.runs[call]++
			d.mu.Unlock()
		}
	}()
}

// end signals a process, and returns how it exited.
func (d *deployment) end(i int, signal os.Signal) error {
	p := d.processes[i]
	require.NoError(d.t, p.Process.Signal(signal))
	<-p.read
	return p.Wait()
}

// awaitCalls returns once each of the first so many callers has made some more calls.
func (d *deployment) awaitCalls(first int) {
	for caller := range first {
		goal := d.made[caller].Load() + 5
		require.Eventually(d.t, func() bool { return d.made[caller].Load() >= goal }, waitLimit, time.Millisecond)
	}
}

// settle returns once all replicas are ready, and all callers are making calls.
func (d *deployment) settle() {
	require.Eventually(d.t, func() bool { return len(d.pool.Conns()) == len(d.processes) }, waitLimit, time.Millisecond)
	d.awaitCalls(callers)
}

// finish stops the load and the processes, so that the records are complete.
func (d *deployment) finish() {
	d.stop()
	d.calling.Wait()
	for i := range d.processes {
		require.NoError(d.t, d.end(i, syscall.SIGTERM))
	}
	d.t.Logf("%d calls, of which %d failed", d.lastCall.Load(), len(slices.Concat(d.failures[:]...)))
}

func TestARollingRestartOfProcessesFailsNoCallAndRunsNoneTwice(t *testing.T) {
	t.Parallel()
	d := deploy(t, func(pool *rpc3.Pool, _ int) rpc3.Target { return pool.Target() })
	for i, p := range d.processes {
		require.NoError(t, d.end(i, syscall.SIGTERM))
		d.start(i, p.addr)
		d.settle()
	}
	d.finish()
	assert.Empty(t, slices.Concat(d.failures[:]...))
	for call := range int(d.lastCall.Load()) {
		require.Equal(t, 1, d.runs[call+1], "call %d", call+1)
	}
}

func TestKillingAProcessFailsOnlyTheCallsSentToItThatAreNotIdempotent(t *testing.T) {
	t.Parallel()
	const idempotent = callers / 2
	d := deploy(t, func(pool *rpc3.Pool, caller int) rpc3.Target {
		if caller < idempotent {
			return pool.Target().Idempotent()
		}
		return pool.Target()
	})
	require.Error(t, d.end(0, syscall.SIGKILL))
	require.Eventually(t, func() bool { return len(d.pool.Conns()) == 2 }, waitLimit, time.Millisecond)
	d.awaitCalls(idempotent)        // they go on, though the connection has not timed out
	d.start(0, d.processes[0].addr) // which resets it
	d.settle()
	d.finish()
	assert.Empty(t, slices.Concat(d.failures[:idempotent]...))
	for _, failures := range d.failures[idempotent:] {
		assert.LessOrEqual(t, len(failures), 1)
		for _, err := range failures {
			assert.ErrorIs(t, err, peer.ErrReset)
		}
	}
}
