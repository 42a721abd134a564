package congestion

import "time"

// timerSlack is how late a timer may fire. The pace lets that much through at once.
const timerSlack = 2 * time.Millisecond

// paced returns the bytes that the pace lets through in a round trip: a little
// more than the window, so that the window can fill.
func (c *Controller) paced() int64 {
	if c.window.slowStart {
		return int64(c.window.size) * 2
	}
	return int64(c.window.size) * 9 / 8
}

// spacing returns the time that so many bytes take at the pacing rate.
func (c *Controller) spacing(size int) time.Duration {
	return time.Duration(int64(c.delay.standing) * int64(size) / c.paced())
}

// Sent takes a packet that the pace applies to. inFlight includes it.
func (c *Controller) Sent(size, inFlight int, now time.Duration) {
	c.round.peakFlight = max(c.round.peakFlight, inFlight)
	c.round.full = c.round.full || inFlight >= c.window.size*3/4
	c.probe.resumed = true
	c.paceAt = max(c.paceAt, now) + c.spacing(size)
}

// NextSend returns when another packet may be sent. A game's tick goes out at
// once; a transfer is spread over the round trip, so as not to overflow a shallow queue.
func (c *Controller) NextSend(now time.Duration) time.Duration {
	burst := initialWindow
	if c.Busy(now) {
		burst = packet
	}
	return max(c.paceAt-max(c.spacing(burst), timerSlack), c.probe.resumeAt)
}
