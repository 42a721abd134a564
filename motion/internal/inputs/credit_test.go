package inputs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

const step = 10 * time.Millisecond

func TestAStallsCreditIsKeptOnlyForAWhile(t *testing.T) {
	c, now := NewCredit(step, 0), time.Second
	for end := now + stallGrace; now <= end; now += step {
		assert.GreaterOrEqual(t, c.refill(now), int(time.Second/step))
	}
	assert.Equal(t, int(Burst/step), c.refill(now))
}

func TestStallsGiveNoMoreInputsThanTimeDoes(t *testing.T) {
	c, now, ran := NewCredit(step, 0), time.Duration(0), 0
	for i := range 1000 {
		now += step
		if i%7 == 0 {
			now += 300 * time.Millisecond
		}
		allowed := c.refill(now)
		assert.LessOrEqual(t, allowed, int((Memory+Burst)/step))
		if i%100 == 99 { // a client that saves up
			c.spend(allowed)
			ran += allowed
		}
		assert.LessOrEqual(t, ran, int((now+Burst)/step))
	}
}
