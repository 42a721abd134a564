package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"time"
)

// A run has this many steps, with a sample after each. The kill comes early, to
// leave the second server a long life, and memory is judged once that has settled.
const (
	steps       = 20
	killStep    = 4
	settledStep = 8
)

func soak(o options, out io.Writer) error {
	goroutines := runtime.NumGoroutine()
	dir, err := os.MkdirTemp("", "farcall-soak")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	r := &run{crowd: crowd{options: o, out: out, joining: make(chan struct{}, o.dials)}, keyPath: filepath.Join(dir, "server.pem")}
	if r.server, err = startServer("127.0.0.1:0", r.keyPath); err != nil {
		return err
	}
	defer func() { r.server.kill() }()
	r.addr = r.server.Addr + "#" + r.server.Fingerprint

	ctx, cancel := context.WithTimeout(context.Background(), o.duration)
	defer cancel()
	var clients sync.WaitGroup
	for range o.clients {
		clients.Go(func() {
			for !over(ctx) {
				if err := r.visit(ctx); err != nil {
					r.fault(err)
					time.Sleep(time.Second) // the next may fail at once too
				}
			}
		})
	}
	if err = r.watch(); err != nil {
		cancel()
	}
	clients.Wait()
	if err != nil {
		return err
	}
	return r.judge(goroutines)
}

type run struct {
	crowd
	keyPath string
	server  *process

	serverHeaps, clientHeaps []int
}

// watch takes the samples, and kills the server.
func (r *run) watch() error {
	fmt.Fprintf(r.out, "%8s %6s %9s %11s %11s\n", "time", "conns", "echoes", "server MiB", "clients MiB")
	start := time.Now()
	for step := range steps {
		elapsed := r.duration / steps * time.Duration(step)
		time.Sleep(time.Until(start.Add(elapsed)))
		if err := r.server.refresh(); err != nil {
			return err
		}
		own := heap()
		fmt.Fprintf(r.out, "%8v %6d %9d %11.1f %11.1f\n", elapsed, r.server.Conns, r.echoes.Load(), mib(r.server.Heap), mib(own))
		if step >= settledStep {
			r.serverHeaps, r.clientHeaps = append(r.serverHeaps, r.server.Heap), append(r.clientHeaps, own)
		}
		if step == killStep {
			if err := r.restartServer(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *run) restartServer() error {
	r.restart.Lock()
	defer r.restart.Unlock()
	r.server.kill()
	next, err := startServer(r.server.Addr, r.keyPath)
	if err != nil {
		return err
	}
	r.server, r.restarted = next, time.Now()
	fmt.Fprintln(r.out, "killed the server and started it again")
	return nil
}

// judge runs once the clients have left.
func (r *run) judge(goroutines int) error {
	if err := r.server.stop(); err != nil {
		return err
	}
	own := leaked(goroutines)
	fmt.Fprintf(r.out, "%d calls echoed; %d connections lasted\n", r.echoes.Load(), r.lasted.Load())
	if n := len(r.dialTimes); n > 0 {
		slices.Sort(r.dialTimes)
		fmt.Fprintf(r.out, "%d dials took %v at the median, and %v at most\n", n, r.dialTimes[n/2], r.dialTimes[n-1])
	}
	if n := r.reset.Load(); n > 0 {
		fmt.Fprintf(r.out, "%d were reset, the last %v after the restart\n", n, r.lastReset.Round(time.Millisecond))
	}
	fmt.Fprintf(r.out, "goroutines left: %d in the server, %d in the clients\n", r.server.Leaked, own)

	if r.lasted.Load() == 0 || r.echoes.Load() == 0 {
		r.fault(errors.New("no connection lasted, so nothing was shown"))
	}
	if own+r.server.Leaked > 0 {
		r.fault(errors.New("goroutines were left"))
	}
	r.fault(flat("the server's", r.serverHeaps))
	r.fault(flat("the clients'", r.clientHeaps))
	if r.faults > 0 {
		return fmt.Errorf("%d faults", r.faults)
	}
	fmt.Fprintln(r.out, "passed: no call lost, repeated or reordered, and memory is flat")
	return nil
}

// flat allows the last third of the samples a tenth, and 2 MiB, over the first third.
func flat(whose string, heaps []int) error {
	third := len(heaps) / 3
	early, late := slices.Max(heaps[:third]), slices.Min(heaps[len(heaps)-third:])
	if late > early+early/10+2<<20 {
		return fmt.Errorf("%s memory grew from %.1f to %.1f MiB", whose, mib(early), mib(late))
	}
	return nil
}

func mib(bytes int) float64 { return float64(bytes) / (1 << 20) }

// heap returns the bytes of live objects.
func heap() int {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// leaked returns how many more goroutines than before are running, once they have had time to end.
func leaked(before int) int {
	eventually(20*time.Second, func() bool { return runtime.NumGoroutine() <= before })
	return max(runtime.NumGoroutine()-before, 0)
}

func eventually(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
