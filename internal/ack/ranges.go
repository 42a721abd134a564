// Package ack acknowledges packets by number, and learns from the
// acknowledgements which packets were lost and how long a round trip takes.
//
// It is plain logic that is handed the time. Nothing in it is safe for
// concurrent use.
package ack

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/farcall/farcall/internal/wire"
)

const (
	maxRanges = 16
	maxNumber = 1<<48 - 1
	maxDelay  = time.Minute
)

type span struct{ low, high uint64 }

// Ranges is a set of packet numbers. It keeps only its highest runs.
type Ranges struct {
	spans [maxRanges]span // highest first
	n     int

	reports int    // since the mark was set
	mark    uint64 // the highest number then
}

// Add puts number in the set, and reports whether it is the highest so far.
func (r *Ranges) Add(number uint64) (highest bool) {
	highest = r.n == 0 || number > r.spans[0].high
	i := 0
	for i < r.n && number+1 < r.spans[i].low {
		i++
	}
	switch {
	case i == maxRanges:
	case i == r.n || number > r.spans[i].high+1:
		r.n = min(r.n+1, maxRanges)
		copy(r.spans[i+1:r.n], r.spans[i:])
		r.spans[i] = span{number, number}
	case number > r.spans[i].high:
		r.spans[i].high = number
	case number < r.spans[i].low:
		r.spans[i].low = number
		if i+1 < r.n && r.spans[i+1].high+1 == number {
			r.spans[i].low = r.spans[i+1].low
			r.n = len(slices.Delete(r.spans[:r.n], i+1, i+2))
		}
	}
	return highest
}

// Reported says that the set has been sent. A run that has been sent at least
// enoughReports times is forgotten, or on a lossy link each packet would carry maxRanges.
func (r *Ranges) Reported() {
	const enoughReports = 32
	r.reports++
	if r.reports < enoughReports {
		return
	}
	for r.n > 1 && r.spans[r.n-1].high < r.mark {
		r.n--
	}
	r.reports, r.mark = 0, r.spans[0].high
}

func (r *Ranges) contains(number uint64) bool {
	for _, s := range r.spans[:r.n] {
		if number >= s.low {
			return number <= s.high
		}
	}
	return false
}

// An Ack says which packets have arrived.
type Ack struct {
	Ranges
	// Delay is how long ago the highest packet that wanted an acknowledgement arrived.
	Delay time.Duration
}

// Append encodes the set, which must not be empty, as an [Ack].
func (r *Ranges) Append(b []byte, delay time.Duration) []byte {
	b = binary.AppendUvarint(b, uint64(min(delay, maxDelay)/time.Microsecond))
	b = append(b, byte(r.n))
	for i, s := range r.spans[:r.n] {
		if i == 0 {
			b = binary.AppendUvarint(b, s.high)
		} else {
			b = binary.AppendUvarint(b, r.spans[i-1].low-s.high-2)
		}
		b = binary.AppendUvarint(b, s.high-s.low)
	}
	return b
}

// Parse reads what [Ranges.Append] wrote.
func (a *Ack) Parse(r *wire.Reader) {
	a.Delay = time.Duration(r.UvarintMax(uint64(maxDelay/time.Microsecond))) * time.Microsecond
	a.n = int(r.Byte())
	if a.n == 0 || a.n > maxRanges {
		a.n = 0
		r.Fail()
	}
	for i := range a.n {
		s := &a.spans[i]
		switch {
		case i == 0:
			s.high = r.UvarintMax(maxNumber)
		case a.spans[i-1].low < 2:
			r.Fail()
		default:
			limit := a.spans[i-1].low - 2
			s.high = limit - r.UvarintMax(limit)
		}
		s.low = s.high - r.UvarintMax(s.high)
	}
}
