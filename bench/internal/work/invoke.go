package work

import (
	"cmp"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/bench/internal/harness"
)

// A Service adds numbers for remote callers.
type Service interface {
	// Serve starts a server on loopback.
	Serve() (addr string, err error)
	// Dial opens one connection to it, perhaps from another process.
	Dial(addr string) (Adder, error)
}

// An Adder has the server add two numbers.
type Adder func(a, b int) (int, error)

func (add Adder) check(a int) error {
	sum, err := add(a, 2)
	if err == nil && sum != a+2 {
		err = fmt.Errorf("Add(%d, 2) returned %d", a, sum)
	}
	return err
}

func connect(s Service) (Adder, error) {
	addr, err := s.Serve()
	if err != nil {
		return nil, err
	}
	return s.Dial(addr)
}

// Latency times Add(1, 2) from one caller.
func Latency(s Service) harness.Benchmark {
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) {
		add, err := connect(s)
		if err != nil {
			return nil, err
		}
		times := make([]time.Duration, 0, 1<<16)
		callFor := func(d time.Duration) error {
			times = times[:0]
			for end := time.Now().Add(d); len(times) == 0 || time.Now().Before(end); {
				start := time.Now()
				if err := add.check(1); err != nil {
					return err
				}
				times = append(times, time.Since(start))
			}
			return nil
		}
		if err := callFor(warmUp(r.Duration)); err != nil {
			return nil, err
		}
		since := r.Start()
		if err := callFor(r.Duration); err != nil {
			return nil, err
		}
		return harness.Result{
			Allocs: since().Allocs / float64(len(times)),
			P50:    harness.Micros(percentile(times, 0.5)),
			P99:    harness.Micros(percentile(times, 0.99)),
		}, nil
	}}
}

// Concurrent counts the calls of Add that callers make at once through one
// Adder. Each adds its own number, so a reply that goes astray is noticed.
func Concurrent(s Service, callers int) harness.Benchmark {
	return harness.Benchmark{Run: func(r *harness.Run) (harness.Result, error) {
		add, err := connect(s)
		if err != nil {
			return nil, err
		}
		callFor := func(d time.Duration) (float64, error) {
			var stop atomic.Bool
			var total atomic.Int64
			time.AfterFunc(d, func() { stop.Store(true) })
			err := Parallel(callers, callers, func(caller int) error {
				for calls := int64(1); ; calls++ {
					if err := add.check(caller + 1); err != nil || stop.Load() {
						total.Add(calls)
						return err
					}
				}
			})
			return float64(total.Load()), err
		}
		if _, err := callFor(warmUp(r.Duration)); err != nil {
			return nil, err
		}
		since := r.Start()
		calls, err := callFor(r.Duration)
		return perCall(since(), calls), err
	}}
}

func perCall(u harness.Usage, calls float64) harness.Result {
	return harness.Result{Rate: calls / u.Wall.Seconds(), Allocs: u.Allocs / calls, CPU: harness.Micros(u.CPU) / calls}
}

// Dialers is how many connections are opened at a time, when many are needed.
const Dialers = 8

// Parallel runs f(0) to f(n-1) on several goroutines, each of which stops at its
// first error, and returns one of those errors.
func Parallel(n, goroutines int, f func(i int) error) error {
	var wg sync.WaitGroup
	errs := make([]error, goroutines)
	for g := range goroutines {
		wg.Go(func() {
			for i := g; i < n && errs[g] == nil; i += goroutines {
				errs[g] = f(i)
			}
		})
	}
	wg.Wait()
	return cmp.Or(errs...)
}

// A crowd asks the remote half for connections to a server.
type crowd struct {
	Addr  string
	Conns int
}

// Idle measures what a server holds for each of conns open connections that have
// made one call. The clients are in another process.
func Idle(s Service, conns int) harness.Benchmark {
	run := func(r *harness.Run) (harness.Result, error) {
		addr, err := s.Serve()
		if err != nil {
			return nil, err
		}
		clients, err := r.StartRemote()
		if err != nil {
			return nil, err
		}
		n := r.Size(conns, conns/100)
		callAll := func() error {
			var answered int
			if err := clients.Ask(crowd{addr, n}, &answered); err != nil {
				return fmt.Errorf("the clients' process failed: %w", err)
			}
			return nil
		}
		memory, goroutines := harness.LiveMemory(), runtime.NumGoroutine()
		if err := callAll(); err != nil {
			return nil, err
		}
		time.Sleep(r.Duration) // for handshake state and spare workers to go
		since := r.Start()
		time.Sleep(2 * r.Duration)
		u := since()
		result := harness.Result{
			CPU:        harness.Micros(u.CPU) / u.Wall.Seconds() / float64(n),
			Memory:     (harness.LiveMemory() - memory) / 1000 / float64(n),
			Goroutines: float64(runtime.NumGoroutine()-goroutines) / float64(n),
		}
		return result, callAll() // they must all have stayed open
	}
	return harness.Benchmark{Run: run, Remote: func(server *harness.Pipe) error { return holdClients(s, server) }}
}

// holdClients makes a call on each connection whenever it is asked, and dials
// them the first time.
func holdClients(s Service, server *harness.Pipe) error {
	var adders []Adder
	for {
		var c crowd
		if err := server.Receive(&c); err != nil {
			return err
		}
		if adders == nil {
			adders = make([]Adder, c.Conns)
		}
		err := Parallel(len(adders), Dialers, func(i int) (err error) {
			if adders[i] == nil {
				if adders[i], err = s.Dial(c.Addr); err != nil {
					return err
				}
			}
			return adders[i].check(1)
		})
		if err != nil {
			return err
		}
		if err := server.Send(len(adders)); err != nil {
			return err
		}
	}
}
