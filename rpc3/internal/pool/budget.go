package pool

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A budget holds at most maxSaved retries, and starts full.
	maxSaved = 100
	// freeRetries a second are allowed however few requests there are.
	freeRetries = 10
)

// A budget keeps retries and hedges to a share of the requests, so that they
// cannot multiply the load on a service that has too much. It is safe for concurrent use.
type budget struct {
	ratio    float64
	requests atomic.Int64 // since the last spend

	mu      sync.Mutex
	debt    float64 // how far it is from full
	spentAt time.Time
}

func (b *budget) countRequest() { b.requests.Add(1) }

// spend reports whether one more retry is allowed, and if so counts it.
func (b *budget) spend() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	now := time.Now()
	earned := b.ratio*float64(b.requests.Swap(0)) + freeRetries*now.Sub(b.spentAt).Seconds()
	b.debt, b.spentAt = max(b.debt-earned, 0), now
	if b.debt+1 > maxSaved {
		return false
	}
	b.debt++
	return true
}

// A backoff gives waits that double from minBackoff to maxBackoff.
type backoff struct{ last time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, minBackoff), maxBackoff)
	return jitter(b.last)
}

func (b *backoff) reset() { b.last = 0 }

// jitter returns between half of d and all of it, which spreads out clients that failed together.
func jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2) }
