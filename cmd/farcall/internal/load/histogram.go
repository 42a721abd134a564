package load

import (
	"math"
	"math/bits"
	"time"
)

// precision is how many leading bits of a duration a histogram keeps.
const precision = 8

// A Histogram counts durations, to within 1% and in constant memory. The zero Histogram is empty.
type Histogram struct {
	// counts is indexed by how many low bits were dropped, then by the bits that were kept.
	counts   [64 - precision][1 << precision]uint64
	total    uint64
	sum      float64
	min, max time.Duration
}

// Add counts one duration.
func (h *Histogram) Add(d time.Duration) {
	d = max(d, 0)
	shift := max(bits.Len64(uint64(d))-precision, 0)
	h.counts[shift][d>>shift]++
	if h.total == 0 || d < h.min {
		h.min = d
	}
	h.total, h.sum, h.max = h.total+1, h.sum+float64(d), max(h.max, d)
}

// Mean returns the average, or 0 if nothing was counted.
func (h *Histogram) Mean() time.Duration { return time.Duration(h.sum / float64(max(h.total, 1))) }

// Percentile returns the duration that p percent do not exceed, rounded up. 0
// and 100 give the least and the greatest exactly.
func (h *Histogram) Percentile(p float64) time.Duration {
	rank := uint64(math.Ceil(p * float64(h.total) / 100))
	if rank == 0 {
		return h.min
	}
	var seen uint64
	for shift := range h.counts {
		for kept, n := range &h.counts[shift] {
			if seen += n; seen >= rank {
				return min(time.Duration(kept+1)<<shift-1, h.max)
			}
		}
	}
	return h.max
}
