package shape

import (
	"errors"
	"math"
	"math/bits"

	"github.com/farcall/farcall/replica/internal/bitio"
)

// maxSteps is where a float64 stops holding every whole number.
const maxSteps = 1 << 53

// Quantise returns the shape of floats that are rounded to a multiple of step.
// Unless both are infinite, low and high bound them.
func Quantise(step, low, high float64) (*Shape, error) {
	if !(step > 0) || math.IsInf(step, 0) {
		return nil, errors.New("the step must be a positive number, as in quant=0.01")
	}
	s := &Shape{Kind: Quantised, Step: step}
	if math.IsInf(low, -1) && math.IsInf(high, 1) {
		return s, nil
	}
	low, high = math.Round(low/step), math.Round(high/step)
	if !(-maxSteps < low && low < high && high < maxSteps) {
		return nil, errors.New("a range needs both min and max, at least one step and at most 2^53 steps apart, as in quant=0.01,min=-100,max=100")
	}
	s.Low, s.High = int64(low), int64(high)
	s.Bits = bits.Len64(uint64(s.High - s.Low))
	return s, nil
}

func (s *Shape) writeQuantised(w *bitio.Writer, x float64) {
	steps := math.Round(x / s.Step)
	switch {
	case s.Bits > 0:
		if math.IsNaN(steps) {
			steps = 0
		}
		w.Bits(uint64(int64(min(max(steps, float64(s.Low)), float64(s.High)))-s.Low), s.Bits)
	case math.Abs(steps) < maxSteps:
		w.Bool(false)
		w.Signed(int64(steps))
	default:
		if math.IsNaN(x) {
			x = math.NaN() // one bit pattern for all
		}
		w.Bool(true)
		w.Bits(math.Float64bits(x), 64)
	}
}

func (s *Shape) readQuantised(r *bitio.Reader) float64 {
	var steps int64
	switch {
	case s.Bits > 0:
		steps = min(s.Low+int64(r.Bits(s.Bits)), s.High)
	case r.Bool():
		return math.Float64frombits(r.Bits(64))
	default:
		steps = r.Signed()
	}
	// 35 * 0.01 is 0.35000000000000003, while 35 / 100 is the 0.35 that was written.
	if per := 1 / s.Step; per == math.Trunc(per) {
		return float64(steps) / per
	}
	return float64(steps) * s.Step
}
