package inputs

import "time"

// Burst is how far a client's inputs may get ahead of the server's clock.
const Burst = 250 * time.Millisecond

const (
	// minStall is how late a step must be to count as a stall of the server.
	// A full bucket has room for the inputs of a shorter one.
	minStall = Burst / 2
	// stallGrace is how long a stall's credit is kept. A server that was frozen has not
	// read its socket, so the inputs of that time come some steps later, or must be sent again.
	stallGrace = time.Second
)

// A Credit is a token bucket that lets one input run for each step of real time.
// After a stall of the server it is larger for a while, so that the stall costs the
// client only the inputs that are older than [Memory].
type Credit struct {
	step, balance, at time.Duration
	stalled           time.Duration // the length of the recent stalls
	graceEnd          time.Duration // when those are forgotten
}

// NewCredit returns a full bucket.
func NewCredit(step, now time.Duration) *Credit {
	return &Credit{step: step, balance: Burst, at: now}
}

// Resume adds the time that has passed, up to a full bucket. It is for a node that nobody
// may have steered meanwhile, which refill would take for a stall of the server.
func (c *Credit) Resume(now time.Duration) {
	c.balance = min(c.balance+now-c.at, Burst)
	c.at, c.stalled = now, 0
}

// refill adds the time that has passed, and returns how many inputs may run.
func (c *Credit) refill(now time.Duration) int {
	elapsed := min(now-c.at, Memory)
	c.at = now
	switch {
	case elapsed >= minStall+c.step:
		c.stalled, c.graceEnd = min(c.stalled+elapsed, Memory), now+stallGrace
	case now > c.graceEnd:
		c.stalled = 0
	}
	size := max(Burst-c.step, 0) + max(elapsed, c.step, c.stalled)
	c.balance = min(c.balance+elapsed, size)
	return int(c.balance / c.step)
}

func (c *Credit) spend(inputs int) { c.balance -= time.Duration(inputs) * c.step }
