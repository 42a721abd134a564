package handshake

import (
	"sync"
	"time"
)

// turnLength outlasts the arithmetic of one flight. An exchange that takes
// longer is waiting for something else, such as a key in hardware.
const turnLength = 5 * time.Millisecond

// Turns lets only a few exchanges compute at once, in the order in which they
// asked. Otherwise a thousand of them would stand ahead of every packet of the
// established connections in the scheduler's queue. The nil Turns has no limit.
type Turns chan struct{}

// NewTurns returns Turns for n exchanges at once.
func NewTurns(n int) Turns { return make(Turns, n) }

// take waits for a turn, unless abandon closes first. The turn ends with end, or by itself.
func (t Turns) take(abandon <-chan struct{}) (end func()) {
	if t == nil {
		return func() {}
	}
	select {
	case t <- struct{}{}:
	case <-abandon:
		return func() {}
	}
	giveBack := sync.OnceFunc(func() { <-t })
	timer := time.AfterFunc(turnLength, giveBack)
	return func() {
		timer.Stop()
		giveBack()
	}
}
