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
	r := &run{crowd: newCrowd(o, out)}
	r.settings = settings{
		UDPAddr: "127.0.0.1:0", TCPAddr: "127.0.0.1:0", KeyPath: filepath.Join(dir, "server.pem"),
		Stay: o.stay, Linger: o.linger, Timeout: o.timeout,
	}
	r.server, err = startServer(r.settings)
	if err != nil {
		return err
	}
	defer func() { r.server.kill() }()
	r.fresh = r.server.status
	r.settings.UDPAddr, r.settings.TCPAddr = r.fresh.UDPAddr, r.fresh.TCPAddr
	r.udpAddr, r.webAddr = r.fresh.UDPAddr+"#"+r.fresh.Fingerprint, "ws://"+r.fresh.TCPAddr

	ctx, cancel := context.WithTimeout(context.Background(), o.duration)
	defer cancel()
	var clients sync.WaitGroup
	for i := range o.clients {
		visit := visitAsCaller
		if float64(i) < o.players*float64(o.clients) {
			visit = visitAsPlayer
		}
		clients.Go(func() { r.keepVisiting(ctx, visit) })
	}
	err = r.watch()
	if err != nil {
		cancel()
	}
	clients.Wait()
	if err != nil {
		return err
	}
	return r.judge(goroutines)
}

type run struct {
	*crowd
	settings settings
	server   *process
	fresh    status // of a server that has had no client

	serverHeaps, clientHeaps []int
}

// watch takes the samples, and kills the server.
func (r *run) watch() error {
	fmt.Fprintf(r.out, "%8s %6s %6s %9s %11s %11s %11s\n", "time", "conns", "rooms", "echoes", "goroutines", "server MiB", "clients MiB")
	start := time.Now()
	for step := range steps {
		elapsed := r.duration / steps * time.Duration(step)
		time.Sleep(time.Until(start.Add(elapsed)))
		if err := r.server.refresh(); err != nil {
			return err
		}
		own := heap()
		r.printRow(time.Since(start).Round(time.Second).String(), own) // late, if the machine is starved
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

func (r *run) printRow(when string, ownHeap int) {
	s := r.server.status
	fmt.Fprintf(r.out, "%8s %6d %6d %9d %11d %11.1f %11.1f\n", when, s.Conns, s.Rooms, r.total(echoes), s.Goroutines, mib(s.Heap), mib(ownHeap))
}

func (r *run) restartServer() error {
	r.restart.Lock()
	defer r.restart.Unlock()
	r.server.kill()
	r.fault(r.server.faulted())
	next, err := startServer(r.settings)
	if err != nil {
		return err
	}
	r.server, r.restarted = next, time.Now()
	fmt.Fprintln(r.out, "killed the server and started it again")
	return nil
}

// drain waits until the server has let go of the clients that vanished, and of all that it held for any.
func (r *run) drain() error {
	deadline := time.Now().Add(r.timeout + r.linger + r.stay/10 + r.answerLimit())
	for {
		if err := r.server.refresh(); err != nil {
			return err
		}
		left := r.server.backTo(r.fresh, r.clients)
		if left == nil || time.Now().After(deadline) {
			r.fault(left)
			r.printRow("idle", heap())
			return nil
		}
		time.Sleep(250 * time.Millisecond)
	}
}

// judge runs once the clients have left.
func (r *run) judge(goroutines int) error {
	if err := errors.Join(r.drain(), r.server.stop()); err != nil {
		return err
	}
	if own := leaked(goroutines); own+r.server.Leaked > 0 {
		r.fault(fmt.Errorf("goroutines were left: %d in the server, %d in the clients", r.server.Leaked, own))
	}
	r.fault(r.server.faulted())
	r.fault(flat("the server's", r.serverHeaps))
	r.fault(flat("the clients'", r.clientHeaps))
	for _, e := range r.expected() {
		if r.total(e) == 0 {
			r.fault(fmt.Errorf("the run showed too little: 0 %s", e))
		}
	}
	fmt.Fprintf(r.out, "%9d rooms opened and closed after the restart\n", r.server.Opened)
	if err := r.summarize(); err != nil {
		return err
	}
	fmt.Fprintln(r.out, "passed")
	return nil
}

// expected returns the events without which a run has not shown what its options ask for.
func (o options) expected() []event {
	wanted := []event{echoes, lasted}
	if o.players > 0 {
		wanted = append(wanted, converged)
	}
	if o.players > 0 && o.cuts > 0 {
		wanted = append(wanted, moved, closedOut, returned, vanished)
		if o.stay > o.timeout+o.linger { // otherwise few rooms last until a late player is back
			wanted = append(wanted, cameLate)
		}
	}
	return wanted
}

func (s status) faulted() error {
	if s.Faults > 0 {
		return fmt.Errorf("the server met %d faults", s.Faults)
	}
	return nil
}

// backTo returns an error unless a server whose clients have left is like a fresh one.
// Its tables keep the size that they grew to, so it is allowed 2 MiB, and 1 KiB a client.
func (s status) backTo(fresh status, clients int) error {
	switch {
	case s.Conns != 0 || s.Rooms != 0 || s.Players != 0:
		return fmt.Errorf("the idle server has %d connections, %d rooms and %d players", s.Conns, s.Rooms, s.Players)
	case s.Goroutines > fresh.Goroutines:
		return fmt.Errorf("the idle server has %d goroutines, and began with %d", s.Goroutines, fresh.Goroutines)
	case s.Heap > fresh.Heap+2<<20+clients<<10:
		return fmt.Errorf("the idle server holds %.1f MiB, and began with %.1f", mib(s.Heap), mib(fresh.Heap))
	}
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
