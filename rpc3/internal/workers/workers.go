// Package workers runs tasks on goroutines that it reuses. A new goroutine
// grows its stack several times on the way into a handler, which costs more
// than a small call does.
package workers

import (
	"sync"
	"time"
)

const (
	maxIdle = 256
	// Idle workers are all let go this long after the first of them went idle.
	idleTime = time.Second
)

// A Task is something to run.
type Task interface{ Run() }

// Func makes a Task of a function.
type Func func()

// Run calls f.
func (f Func) Run() { f() }

// A Pool never makes a task wait. The zero Pool is ready, and it is safe for concurrent use.
type Pool struct {
	mu       sync.Mutex
	idle     []chan Task
	users    int
	sweep    *time.Timer
	sweeping bool
}

// Hold lets workers idle until the matching Drop. With no holder, the pool keeps no goroutine.
func (p *Pool) Hold() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.users++
}

// Drop undoes a Hold.
func (p *Pool) Drop() {
	p.mu.Lock()
	p.users--
	unused := p.users == 0
	p.mu.Unlock()
	if unused {
		p.dismiss()
	}
}

// Go runs t on another goroutine.
func (p *Pool) Go(t Task) {
	p.mu.Lock()
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		go p.work(t)
		return
	}
	worker := p.idle[last]
	p.idle = p.idle[:last]
	p.mu.Unlock()
	worker <- t
}

func (p *Pool) work(t Task) {
	tasks := make(chan Task, 1)
	for t != nil {
		t.Run()
		if !p.park(tasks) {
			return
		}
		t = <-tasks
	}
}

func (p *Pool) park(worker chan Task) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.users == 0 || len(p.idle) == maxIdle {
		return false
	}
	p.idle = append(p.idle, worker)
	if !p.sweeping {
		p.sweeping, p.sweep = true, time.AfterFunc(idleTime, p.dismiss)
	}
	return true
}

func (p *Pool) dismiss() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, worker := range p.idle {
		close(worker)
	}
	if p.sweeping {
		p.sweep.Stop()
	}
	p.idle, p.sweeping = nil, false
}
