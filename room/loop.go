package room

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/internal/rpchook"
)

// lastPollInterval is how often a room that has closed polls for its clients' OnDisconnect.
const lastPollInterval = time.Millisecond

// A failure is the cause of a room that panicked, returned an error or stalled.
type failure struct {
	reason string // what clients are told
	err    error  // what the room returned, if anything
}

func (f *failure) Error() string        { return ErrFailed.Error() + ": " + f.reason }
func (f *failure) Unwrap() error        { return f.err }
func (f *failure) Is(target error) bool { return target == ErrFailed }

// A loop is a room's goroutine. Its run is that goroutine's; the rest is safe for concurrent use.
type loop struct {
	room *Room
	// stopping ends when the room is to close, and done once it has. They have the same cause.
	stopping, done context.Context
	stop, finish   context.CancelCauseFunc
	opened         chan struct{}

	ticks, overruns atomic.Uint64

	mu    sync.Mutex
	tasks []func()
	wake  chan struct{}
}

func (l *loop) init(r *Room) {
	l.room, l.opened, l.wake = r, make(chan struct{}), make(chan struct{}, 1)
	l.stopping, l.stop = context.WithCancelCause(context.Background())
	l.done, l.finish = context.WithCancelCause(context.Background())
}

// post has task run between two ticks, unless the room closes first. It reports false if it has.
func (l *loop) post(task func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.stopping.Err() != nil {
		return false
	}
	l.tasks = append(l.tasks, task)
	select {
	case l.wake <- struct{}{}:
	default:
	}
	return true
}

func (l *loop) takeTasks() []func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	tasks := l.tasks
	l.tasks = nil
	return tasks
}

// await waits for a channel that the room's goroutine closes, or returns why it never will.
func (l *loop) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-l.done.Done():
	}
	select {
	case <-event: // just before the room closed
		return nil
	default:
		return context.Cause(l.done)
	}
}

func (l *loop) run() {
	limit := l.room.entry.kind.StallTimeout
	watchdog := newWatchdog(limit, func() {
		stalled := &failure{reason: fmt.Sprintf("it overran its tick by more than %v", limit)}
		l.report(stalled)
		l.abandon(stalled)
	})
	// These are deferred because the room's code may end the goroutine.
	defer l.end()
	defer watchdog.stop()
	defer l.protect(func() error {
		watchdog.busy(time.Now())
		l.wrapUp()
		return nil
	})
	l.protect(func() error { return l.serve(watchdog) })
}

// protect fails the room if fn returns an error, panics or ends the goroutine.
func (l *loop) protect(fn func() error) {
	returned := false
	defer func() {
		if v := recover(); v != nil {
			l.fail(&failure{reason: "it panicked"}, "panic", fmt.Sprint(v), "stack", string(debug.Stack()))
		} else if !returned {
			l.fail(&failure{reason: "its goroutine exited"})
		}
	}()
	if err := fn(); err != nil {
		l.fail(&failure{reason: err.Error(), err: err})
	}
	returned = true
}

func (l *loop) fail(f *failure, details ...any) {
	l.report(f, details...)
	l.room.seating.close(l.room.entry, f)
}

func (l *loop) report(f *failure, details ...any) {
	r := l.room
	r.rpc.Config().Logger.Error("farcall: a room failed", append([]any{"room", r.id, "kind", r.Info().Kind, "reason", f.reason}, details...)...)
}

// serve opens the room, and runs it until it closes.
func (l *loop) serve(watchdog *watchdog) error {
	r, kind := l.room, l.room.entry.kind
	r.announce()
	tick, err := kind.Open(r)
	if err != nil {
		return err
	}
	r.seating.update(r.entry, func() { r.entry.opened = true })
	close(l.opened)

	period := time.Second / time.Duration(kind.Rate)
	due := time.Now().Add(period)
	timer := time.NewTimer(period)
	defer timer.Stop()
	for l.stopping.Err() == nil {
		watchdog.idle()
		select {
		case <-l.stopping.Done():
		case <-l.wake:
			l.runTasks(watchdog)
		case <-timer.C:
			began := time.Now()
			watchdog.busy(began)
			if err := l.step(tick); err != nil {
				return err
			}
			due = l.nextDue(due, began, period)
			timer.Reset(time.Until(due))
		}
	}
	return nil
}

func (l *loop) runTasks(watchdog *watchdog) {
	for _, task := range l.takeTasks() {
		if l.stopping.Err() == nil {
			watchdog.busy(time.Now())
			task()
		}
	}
}

func (l *loop) step(tick func() error) error {
	l.room.rpc.Poll()
	if l.stopping.Err() != nil {
		return nil
	}
	l.room.door.letIn()
	l.ticks.Add(1)
	if tick == nil {
		return nil
	}
	return tick()
}

// nextDue returns when the tick after one that has just ended is due. Ticks keep to a
// fixed schedule, so that late wake-ups do not add up. An overrun starts a new
// schedule, and the time that was lost stays lost.
func (l *loop) nextDue(due, began time.Time, period time.Duration) time.Time {
	now := time.Now()
	if next := due.Add(period); !now.After(next) {
		return next
	}
	l.overruns.Add(1)
	if next := began.Add(period); next.After(now) {
		return next
	}
	return now
}

// wrapUp sends the clients away, and lets the game hear that each has gone.
func (l *loop) wrapUp() {
	r := l.room
	l.takeTasks()
	r.door.waiting = nil
	r.door.dismiss(context.Cause(l.stopping))
	for began := time.Now(); r.door.inside > 0 && time.Since(began) < closeTimeout; r.rpc.Poll() {
		time.Sleep(lastPollInterval)
	}
	if closed := rpchook.Of(r.rpc).Rooms().Closed.Load(); closed != nil {
		(*closed)()
	}
}

// abandon closes a room without the help of its goroutine, which may never return.
func (l *loop) abandon(cause error) {
	l.room.seating.close(l.room.entry, cause)
	l.takeTasks()
	l.room.door.dismiss(context.Cause(l.stopping))
	l.end()
}

// end says that the room has finished closing.
func (l *loop) end() {
	l.finish(context.Cause(l.stopping))
	l.room.seating.forget(l.room)
}
