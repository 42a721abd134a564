package motion

import (
	"slices"
	"sync"
	"time"

	"github.com/farcall/farcall/netid"
)

// Stats are a Motion's figures as of its last Step. Counts run from its start.
type Stats struct {
	// Inputs counts the inputs that a client has made, or that a server has run for its clients.
	Inputs uint64
	// LateInputs counts the inputs that reached a server after the step that wanted
	// them, and ran later. LostInputs counts those that it gave up, and never ran.
	LateInputs, LostInputs uint64
	// WaitingInputs is the most inputs that wait for any one node: on a server to run,
	// and on a client to be confirmed.
	WaitingInputs int

	// Corrections counts the times that a client took the server's state and replayed its inputs.
	Corrections uint64
	// CorrectionDistance is the sum of how far each correction moved a linear smooth field,
	// in the game's units, and MaxCorrectionDistance the farthest that one did.
	CorrectionDistance, MaxCorrectionDistance float64

	// Delay is how far behind the server a client shows others. It is an estimate.
	Delay time.Duration

	// Rewinds counts the calls of Rewind and RewindOnly that went back in time, and not those
	// whose view was the present. ClampedRewinds counts a server's that Config.MaxRewind cut short.
	Rewinds, ClampedRewinds uint64
}

// Stats returns m's figures. It is safe for concurrent use.
func (m *Motion) Stats() Stats { return m.board.read() }

// A board passes figures to other goroutines.
type board struct {
	mu    sync.Mutex
	stats Stats
}

func (b *board) publish(stats Stats) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stats = stats
}

func (b *board) read() Stats {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.stats
}

// A Correction is a field whose value on the server differed from what its owner predicted.
type Correction struct {
	Object netid.Networked // the head or an item
	Field  string
	// Predicted and Actual are the two values after the same input. They have the field's type.
	Predicted, Actual any
}

// OnCorrection adds a listener that hears of each field that differed in a
// correction, once the inputs have been replayed. A server has none.
func (m *Motion) OnCorrection(listener func(Correction)) (remove func()) {
	c := m.client
	if c == nil {
		return func() {}
	}
	c.onCorrection = append(c.onCorrection, &listener)
	return func() {
		c.onCorrection = slices.DeleteFunc(slices.Clone(c.onCorrection), func(l *func(Correction)) bool { return l == &listener })
	}
}
