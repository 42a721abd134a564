package main

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

const maxShown = 20 // faults

// An event is something that the clients count. Its text follows the count in the summary.
type event string

const (
	echoes         event = "calls were echoed"
	streams        event = "streams were echoed"
	udpDials       event = "connections were by UDP"
	webSocketDials event = "connections were by WebSocket"
	lasted         event = "clients stayed until they chose to leave"
	converged      event = "times a player's world was compared with its room's"
	moved          event = "players followed a move to another room"
	closedOut      event = "players were in a room that closed"
	returned       event = "players were cut off, and came back as the same client"
	cameLate       event = "came back after Linger, as a new client"
	cameSlowly     event = "meant to be back within Linger, and took longer"
	cameToNothing  event = "came back after their room's end or the restart"
	vanished       event = "never came back"
)

var events = []event{
	echoes, streams, udpDials, webSocketDials, lasted, converged, moved, closedOut,
	returned, cameLate, cameSlowly, cameToNothing, vanished,
}

// A tally is what the clients have seen. It is safe for concurrent use.
type tally struct {
	out io.Writer

	mu        sync.Mutex
	counts    map[event]int
	faults    int
	dialTimes []time.Duration
	resets    int
	lastReset time.Duration // after the restart
}

func newTally(out io.Writer) *tally { return &tally{out: out, counts: map[event]int{}} }

func (t *tally) count(e event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[e]++
}

func (t *tally) total(e event) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[e]
}

func (t *tally) fault(err error) {
	if err == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults++
	if t.faults <= maxShown {
		fmt.Fprintln(t.out, "fault:", err)
	}
}

func (t *tally) dialTook(d time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.dialTimes = append(t.dialTimes, d.Round(time.Millisecond))
}

func (t *tally) reset(afterRestart time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resets++
	t.lastReset = max(t.lastReset, afterRestart)
}

// summarize prints the counts, and returns an error if there was a fault.
func (t *tally) summarize() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range events {
		fmt.Fprintf(t.out, "%9d %s\n", t.counts[e], e)
	}
	if n := len(t.dialTimes); n > 0 {
		slices.Sort(t.dialTimes)
		fmt.Fprintf(t.out, "%9d dials took %v at the median, and %v at most\n", n, t.dialTimes[n/2], t.dialTimes[n-1])
	}
	if t.resets > 0 {
		fmt.Fprintf(t.out, "%9d connections were reset, the last %v after the restart\n", t.resets, t.lastReset.Round(time.Millisecond))
	}
	if t.faults > 0 {
		return fmt.Errorf("%d faults", t.faults)
	}
	return nil
}
