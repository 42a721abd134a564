package harness

import (
	"context"
	"os/exec"
	"runtime"
	"sync/atomic"
	"time"
)

// A Run is one sample being taken.
type Run struct {
	Round    int           // counts from 0; use it as the seed
	Duration time.Duration // how long timed work should last
	Brief    bool          // shrink the work

	job      job
	profiler *profiler
	remote   atomic.Pointer[exec.Cmd]
}

// Size returns full, or brief in a brief run.
func (r *Run) Size(full, brief int) int {
	if r.Brief {
		return brief
	}
	return full
}

// StartRemote starts the benchmark's Remote half in a second process, in place
// of any before it. It lasts until the sample ends.
func (r *Run) StartRemote() (*Pipe, error) {
	r.StopRemote()
	j := r.job
	j.Remote = true
	cmd, pipe, err := start(context.Background(), j)
	if err != nil {
		return nil, err
	}
	r.remote.Store(cmd)
	return pipe, nil
}

// StopRemote ends the Remote half, if it runs.
func (r *Run) StopRemote() {
	if cmd := r.remote.Swap(nil); cmd != nil {
		_ = cmd.Process.Kill() // it may have exited already
		_ = cmd.Wait()
	}
}

// Usage is what the whole process spent.
type Usage struct {
	Wall, CPU      time.Duration
	Allocs, Memory float64 // objects and bytes allocated
}

// Start marks the end of setup and warm-up: the CPU profile begins here. The
// function that it returns gives the usage since.
func (r *Run) Start() (since func() Usage) {
	r.profiler.begin()
	var before runtime.MemStats
	runtime.ReadMemStats(&before)
	wall, cpu := time.Now(), CPUTime()
	return func() Usage {
		u := Usage{Wall: time.Since(wall), CPU: CPUTime() - cpu}
		var after runtime.MemStats
		runtime.ReadMemStats(&after)
		u.Allocs, u.Memory = float64(after.Mallocs-before.Mallocs), float64(after.TotalAlloc-before.TotalAlloc)
		return u
	}
}

// LiveMemory returns the bytes of heap and goroutine stack in use.
func LiveMemory() float64 {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go on the second
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return float64(m.HeapAlloc + m.StackInuse)
}

// Micros returns d in microseconds.
func Micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// Millis returns d in milliseconds.
func Millis(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
