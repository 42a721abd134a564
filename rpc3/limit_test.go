package rpc3

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestOnlyBucketsThatHaveRefilledAreForgotten(t *testing.T) {
	var m limiters
	now, slow := time.Now(), &RateLimit{PerSecond: 1e-6}
	m.of(slow).ReserveN(now, 1)
	for range 1000 {
		now = now.Add(time.Second)
		m.sweep(now)
		m.of(&RateLimit{PerSecond: 1}).ReserveN(now, 1)
	}
	assert.LessOrEqual(t, len(m.buckets), 64)
	assert.Less(t, m.of(slow).TokensAt(now), 1.0)
}
