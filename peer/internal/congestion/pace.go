package congestion

import "time"

// timerSlack is how late a timer may fire. The pace lets that much through at once.
const timerSlack = 2 * time.Millisecond

// spacing returns the time that so many bytes take at the pacing rate, which
// is a little above a window per round trip, so that the window can fill.
func (c *Controller) spacing(size int) time.Duration {
	rate := int64(c.window) * 5 / 4
	if c.probing {
		rate = int64(c.window) * 2
	}
	return time.Duration(int64(min(c.delay(), c.base+c.foreign+queueTarget)) * int64(size) / rate)
}

// Sent takes a packet that the pace applies to.
func (c *Controller) Sent(size int, now time.Duration) {
	c.paceAt = max(c.paceAt, now) + c.spacing(size)
}

// NextSend returns when another packet may be sent. A game's tick goes out at
// once; a transfer is spread over the round trip, so as not to overflow a shallow queue.
func (c *Controller) NextSend(now time.Duration) time.Duration {
	if c.Busy(now) {
		return c.paceAt - max(c.spacing(packet), timerSlack)
	}
	return c.paceAt - max(c.spacing(initialWindow), timerSlack)
}
