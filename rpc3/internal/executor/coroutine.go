package executor

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A coroutine that never has to wait still lets Poll go on after so many steps, or so much time.
const (
	stepsPerTurn = 4096
	timePerTurn  = time.Millisecond
)

// A Coroutine is user code of a polled executor that can wait without holding up
// Poll. It has a goroutine of its own, which runs only while Poll waits for it.
//
// The nil Coroutine stands for code on a worker, which may simply block.
type Coroutine struct {
	executor *Executor
	resumed  chan struct{} // Poll gives the coroutine a turn
	paused   chan struct{} // the coroutine ends its turn
	finished chan struct{} // closed

	hasTurn atomic.Bool
	steps   int       // in this turn
	since   time.Time // when this turn began
}

// RunCoroutine is for a task that the executor is running. It runs fn until that
// returns or, if the executor is polled, until it first waits.
func (e *Executor) RunCoroutine(fn func(*Coroutine)) { e.runCoroutine(new(coroutineSet), fn) }

// RunCoroutine is like [Executor.RunCoroutine]. If the group closes, fn gets a turn
// before the last event, in the same Poll. Whatever it waits for must have ended by then.
func (g *Group) RunCoroutine(fn func(*Coroutine)) { g.executor.runCoroutine(&g.coroutines, fn) }

func (e *Executor) runCoroutine(set *coroutineSet, fn func(*Coroutine)) {
	if !e.polled {
		fn(nil)
		return
	}
	c := &Coroutine{executor: e, resumed: make(chan struct{}), paused: make(chan struct{}), finished: make(chan struct{})}
	go func() {
		defer close(c.finished)
		defer c.hasTurn.Store(false)
		c.awaitTurn()
		set.add(c)
		defer set.remove(c)
		fn(c)
	}()
	c.giveTurn()
}

// Wait calls block, which must run no user code. Meanwhile Poll goes on, and Wait returns in a later one.
func (c *Coroutine) Wait(block func()) {
	if c == nil || !c.hasTurn.CompareAndSwap(true, false) {
		block()
		return
	}
	select {
	case c.paused <- struct{}{}:
	case <-c.finished:
	}
	block()
	c.executor.Go(Func(c.giveTurn))
	c.awaitTurn()
}

// Step counts a unit of work, and waits for the next Poll if this turn has had its share.
func (c *Coroutine) Step() {
	if c == nil || !c.hasTurn.Load() {
		return
	}
	c.steps++
	if c.steps >= stepsPerTurn || time.Since(c.since) >= timePerTurn {
		c.Wait(func() {})
	}
}

// giveTurn runs in Poll, and returns when the turn ends.
func (c *Coroutine) giveTurn() {
	select {
	case c.resumed <- struct{}{}:
	case <-c.finished:
	}
	select {
	case <-c.paused:
	case <-c.finished:
	}
}

func (c *Coroutine) awaitTurn() {
	select {
	case <-c.resumed:
		c.steps, c.since = 0, time.Now()
		c.hasTurn.Store(true)
	case <-c.finished:
	}
}

// A coroutineSet holds unfinished coroutines. It is safe for concurrent use.
type coroutineSet struct {
	mu   sync.Mutex
	list []*Coroutine // oldest first
}

func (s *coroutineSet) add(c *Coroutine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list = append(s.list, c)
}

func (s *coroutineSet) remove(c *Coroutine) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list = slices.DeleteFunc(s.list, func(other *Coroutine) bool { return other == c })
}

// queueTurns gives each a turn in the next Poll, which waits for it if it is not awake yet.
func (s *coroutineSet) queueTurns() {
	s.mu.Lock()
	list := slices.Clone(s.list)
	s.mu.Unlock()
	for _, c := range list {
		c.executor.Go(Func(c.giveTurn))
	}
}
