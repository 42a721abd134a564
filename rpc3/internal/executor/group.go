package executor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/internal/fifo"
)

const (
	// A closed group's last event waits for its work, unless nothing finishes for stallTimeout.
	stallTimeout = time.Second
	// Work that has not begun closeTimeout after the group closed is abandoned.
	closeTimeout = 10 * time.Second
)

// A Corker is a connection that can be told that more is about to be sent.
type Corker interface {
	Cork()
	Uncork()
}

// An Event is a call of listeners, or of a receipt.
type Event struct {
	Run func()
	// Heard reports whether the event has a listener. If it has none when its
	// turn comes, it is skipped. Nil stands for yes.
	Heard func() bool
}

var eventPool fifo.Pool[Event]

// eventConsumer is the [Consumer] of a group's events.
type eventConsumer struct{}

func (eventConsumer) Admit(e *Event) Verdict { return Verdict{Skip: e.Heard != nil && !e.Heard()} }
func (eventConsumer) Run(e *Event)           { e.Run() }
func (eventConsumer) Discard(*Event)         {}

// An Ending says what happens when a group has closed.
type Ending struct {
	// Last is the event that follows the group's work.
	Last Event
	// Abandon drops the work that has not begun. It is called if that takes too long.
	Abandon func()
	// Cleared, if not nil, is called once when no work is left, or it is being abandoned. It must not block.
	Cleared func()
}

// A Group is one connection's user code. Its events run one at a time, in order.
// Its work, which is its strands and tasks, runs after the first event and before
// the last. It is safe for concurrent use.
type Group struct {
	executor   *Executor
	conn       Corker
	events     Strand[Event]
	coroutines coroutineSet

	busy     atomic.Int64  // strands that have items, work that Add announced, and 1 until Close
	open     atomic.Bool   // work need not wait for the first event; set under mu
	closed   atomic.Bool   // set under mu
	progress atomic.Uint64 // rises whenever work finishes after Close

	mu     sync.Mutex
	held   []Task // until the group opens
	ending Ending // each part is nil once it has been used
	watch  *time.Timer
}

// NewGroup returns a group for a connection. Start must follow, and at last Close.
func (e *Executor) NewGroup(conn Corker) *Group {
	g := &Group{executor: e, conn: conn}
	g.events = Strand[Event]{executor: e, consumer: eventConsumer{}, queue: eventPool.Queue()}
	g.busy.Store(1)
	e.workers.Hold()
	return g
}

// Start posts the first event, whose Heard must be set. The group opens when that has run.
func (g *Group) Start(first Event) {
	switch {
	case g.executor.polled: // Poll keeps the order by itself
		g.Post(first)
		g.Open()
	case first.Heard():
		g.Post(Event{Run: func() {
			defer g.Open()
			first.Run()
		}})
	default:
		g.Open()
	}
}

// Open lets the group's work run, even if the first event has not finished.
func (g *Group) Open() {
	if g.open.Load() {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, task := range g.held {
		g.executor.Go(task)
	}
	g.held = nil
	g.open.Store(true)
}

// Post adds an event.
func (g *Group) Post(e Event) { g.events.Push(e) }

// Go has task run once the group is open.
func (g *Group) Go(task Task) {
	if g.open.Load() || !g.hold(task) {
		g.executor.Go(task)
	}
}

// GoEarly has task run even if the group is not open yet.
func (g *Group) GoEarly(task Task) { g.executor.Go(task) }

func (g *Group) hold(task Task) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.open.Load() {
		return false
	}
	g.held = append(g.held, task)
	return true
}

// Add announces work that the last event is to wait for, until the matching Done.
func (g *Group) Add() { g.busy.Add(1) }

// Done undoes an Add.
func (g *Group) Done() {
	g.noteProgress()
	g.release()
}

func (g *Group) release() {
	if g.busy.Add(-1) > 0 {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.watch != nil {
		g.watch.Stop()
	}
	g.postLast()
	g.clear()
}

// Alone tells work that Add announced whether it is all that the group has to
// do, on a goroutine that nothing else waits for.
func (g *Group) Alone() bool { return !g.executor.polled && g.busy.Load() <= 2 }

// Close says that no more work will come. It never blocks.
func (g *Group) Close(ending Ending) {
	g.mu.Lock()
	g.ending = ending
	g.closed.Store(true)
	if g.executor.polled { // the work is ahead of it in Poll's queue
		g.coroutines.queueTurns()
		g.postLast()
	} else if g.busy.Load() > 1 {
		g.watchUntil(time.Now().Add(closeTimeout))
	}
	g.mu.Unlock()
	g.release()
	g.executor.workers.Drop()
}

func (g *Group) noteProgress() {
	if g.closed.Load() {
		g.progress.Add(1)
	}
}

// watchUntil keeps stuck or endless work from holding up the last event. It needs g.mu held.
func (g *Group) watchUntil(deadline time.Time) {
	before := g.progress.Load()
	g.watch = time.AfterFunc(stallTimeout, func() {
		g.mu.Lock()
		abandon, late := g.ending.Abandon, !time.Now().Before(deadline)
		if late || g.progress.Load() == before {
			g.postLast()
		}
		if !late && g.busy.Load() > 0 {
			g.watchUntil(deadline)
		}
		if late {
			g.clear()
		}
		g.mu.Unlock()
		if late && abandon != nil {
			abandon()
		}
	})
}

// clear needs g.mu held.
func (g *Group) clear() {
	if g.ending.Cleared != nil {
		g.ending.Cleared()
	}
	g.ending = Ending{}
}

// postLast needs g.mu held.
func (g *Group) postLast() {
	if g.ending.Last.Run != nil {
		g.Post(g.ending.Last)
		g.ending.Last = Event{}
	}
}
