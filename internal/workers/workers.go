// Package workers runs tasks on goroutines that it reuses.
//
// A new goroutine grows its stack several times on the way into a task, and
// waking one for each task costs about as much as a small call does. So tasks
// share a queue, a worker goes on from one to the next, and one more worker is
// always on its way while any task waits, in case the running ones block.
package workers

import (
	"runtime"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/fifo"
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

var taskPool fifo.Pool[Task]

// A Pool never makes a task wait for another to finish. The zero Pool is ready,
// and it is safe for concurrent use.
type Pool struct {
	// Yield has a worker let other goroutines run before it starts, so that work can gather.
	Yield bool

	mu       sync.Mutex
	queue    fifo.Queue[Task]
	roused   bool // a worker is on its way to the queue
	idle     []chan bool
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
	if p.queue.Len() == 0 {
		p.queue = taskPool.Queue()
	}
	p.queue.Push(t)
	p.unlock()
}

// unlock sees to it that a worker is on its way if a task waits.
func (p *Pool) unlock() {
	if p.roused || p.queue.Len() == 0 {
		p.mu.Unlock()
		return
	}
	p.roused = true
	last := len(p.idle) - 1
	if last < 0 {
		p.mu.Unlock()
		go p.work()
		return
	}
	worker := p.idle[last]
	p.idle = p.idle[:last]
	p.mu.Unlock()
	worker <- true
}

func (p *Pool) work() {
	wake := make(chan bool, 1)
	for {
		if p.Yield {
			runtime.Gosched()
		}
		p.mu.Lock()
		p.roused = false
		for p.queue.Len() > 0 {
			t := p.queue.Pop()
			p.unlock()
			t.Run()
			p.mu.Lock()
		}
		stay := p.park(wake)
		p.mu.Unlock()
		if !stay || !<-wake {
			return
		}
	}
}

func (p *Pool) park(worker chan bool) bool {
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
