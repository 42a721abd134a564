package inspect

import (
	"math"
	"strconv"
	"time"
)

// A figure is a measurement that may be unknown. It is then null in JSON, and a
// dash on the page. Whatever is worked out from an unknown figure is unknown too.
type figure float32

var unknown = figure(math.NaN())

func (f figure) known() bool { return !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) }

// when returns f if it can be believed.
func (f figure) when(believed bool) figure {
	if believed {
		return f
	}
	return unknown
}

func (f figure) or(otherwise figure) figure {
	if f.known() {
		return f
	}
	return otherwise
}

func (f figure) MarshalJSON() ([]byte, error) {
	if !f.known() {
		return []byte("null"), nil
	}
	return strconv.AppendFloat(nil, float64(f), 'g', -1, 32), nil
}

// ratio is unknown if there is nothing to divide by.
func ratio[T ~uint64 | ~int64 | ~float64](amount T, per float64) figure {
	return figure(float64(amount) / per).when(per > 0)
}

func seconds(d time.Duration) figure { return figure(d.Seconds()) }

const historyLength = 60

// A history holds a chart's latest points, oldest first. A point is never
// overwritten, so a copy of a history can be read without its owner's lock.
type history[T any] []T

func (h *history[T]) add(point T) {
	*h = append((*h)[max(0, len(*h)-historyLength+1):], point)
}

func (h history[T]) last() (point T) {
	if len(h) > 0 {
		point = h[len(h)-1]
	}
	return point
}
