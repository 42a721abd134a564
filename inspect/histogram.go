package inspect

import (
	"math"
	"time"
)

// A histogram counts durations from 1 ns to 18 minutes, in buckets that are each 9% wider than the last.
type histogram struct {
	buckets [40 * bucketsPerDoubling]uint64
	count   uint64
	longest time.Duration
}

const bucketsPerDoubling = 8

func (h *histogram) add(d time.Duration) {
	h.buckets[min(int(math.Log2(float64(max(d, 1)))*bucketsPerDoubling), len(h.buckets)-1)]++
	h.count++
	h.longest = max(h.longest, d)
}

// rank returns the upper edge of the bucket that holds the nth shortest duration.
func (h *histogram) rank(n uint64) time.Duration {
	for i, count := range h.buckets[:len(h.buckets)-1] {
		if n <= count {
			return min(time.Duration(math.Exp2(float64(i+1)/bucketsPerDoubling)), h.longest)
		}
		n -= count
	}
	return h.longest
}

// allBut returns the seconds that all but one in so many durations stay within. It is unknown if there are none.
func (h *histogram) allBut(oneIn uint64) figure {
	return seconds(h.rank(h.count - h.count/oneIn)).when(h.count > 0)
}
