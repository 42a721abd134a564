package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"runtime/pprof"
)

// A profiler writes a sample's profiles. It works on a goroutine of its own,
// because the CPU profile's writer would stop the clock of a synctest bubble.
type profiler struct {
	job     job
	cpu     *os.File
	calls   chan func() error
	results chan error
}

func startProfiler(j job) *profiler {
	if j.MemProfile != "" {
		runtime.MemProfileRate = 4096
	}
	p := &profiler{job: j, calls: make(chan func() error), results: make(chan error)}
	go func() {
		for call := range p.calls {
			p.results <- call()
		}
	}()
	return p
}

func (p *profiler) do(call func() error) error {
	p.calls <- call
	return <-p.results
}

func (p *profiler) create(dir, kind string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	return os.Create(filepath.Join(dir, fmt.Sprintf("%s.%s.%d.%s.pprof", p.job.Row, p.job.Contender, p.job.Round+1, kind)))
}

func (p *profiler) begin() {
	Check(p.do(func() (err error) {
		if p.job.CPUProfile == "" || p.cpu != nil {
			return nil
		}
		if p.cpu, err = p.create(p.job.CPUProfile, "cpu"); err != nil {
			return err
		}
		return pprof.StartCPUProfile(p.cpu)
	}))
}

func (p *profiler) stop() error {
	return p.do(func() error {
		if p.cpu != nil {
			pprof.StopCPUProfile()
			if err := p.cpu.Close(); err != nil {
				return err
			}
		}
		if p.job.MemProfile == "" {
			return nil
		}
		f, err := p.create(p.job.MemProfile, "mem")
		if err != nil {
			return err
		}
		runtime.GC() // the profile is as of the last collection
		return errors.Join(pprof.Lookup("allocs").WriteTo(f, 0), f.Close())
	})
}
