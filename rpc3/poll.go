package rpc3

import (
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/internal/workers"
)

// Poll runs the calls, events, receipts and reply callbacks that were waiting
// when it was called, in the order in which they came, and returns how many. It
// never blocks. Without [Config.Polled], or while another Poll is running, it
// returns 0.
func (r *RPC) Poll() (ran int) {
	q := &r.polling
	if !q.running.CompareAndSwap(false, true) {
		return 0
	}
	defer q.running.Store(false)
	q.mu.Lock()
	turns := q.turns
	q.turns, q.spare = q.spare, nil
	q.mu.Unlock()

	for _, t := range turns {
		if t.channel != nil {
			ran += t.channel.run(t.calls)
		} else {
			if t.heard == nil || t.heard() {
				ran++
			}
			t.task.Run()
		}
	}

	if clear(turns); cap(turns) <= maxSpareTurns {
		q.mu.Lock()
		q.spare = turns[:0]
		q.mu.Unlock()
	}
	return ran
}

const maxSpareTurns = 16 << 10

// A turn is a task, or so many of a channel's calls.
type turn struct {
	task    workers.Task
	heard   func() bool // for an event: whether it has a listener, and so counts
	channel *channel
	calls   int
}

// A pollQueue holds what waits for Poll. It is safe for concurrent use.
type pollQueue struct {
	running atomic.Bool

	mu           sync.Mutex
	turns, spare []turn
}

func (q *pollQueue) push(task workers.Task) { q.pushEvent(task, nil) }

func (q *pollQueue) pushEvent(task workers.Task, heard func() bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.turns = append(q.turns, turn{task: task, heard: heard})
}

func (q *pollQueue) pushCalls(c *channel, calls int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if last := len(q.turns) - 1; last >= 0 && q.turns[last].channel == c {
		q.turns[last].calls += calls
		return
	}
	q.turns = append(q.turns, turn{channel: c, calls: calls})
}

// start runs task where user code may: in the next Poll, or on a worker.
func (r *RPC) start(task workers.Task) {
	if r.cfg.Polled {
		r.polling.push(task)
	} else {
		r.workers.Go(task)
	}
}
