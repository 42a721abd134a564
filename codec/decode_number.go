package codec

import (
	"math"
	"math/bits"
	"reflect"

	"github.com/farcall/farcall/codec/internal/wire"
)

// Why a number does not fit, as remarks for mismatch.
const (
	outOfRange  = ", which is out of range"
	hasFraction = ", which is not a whole number"
	inexact     = ", which it cannot hold exactly"
)

func (d *Decoder) number(p *plan, v reflect.Value, h wire.Head) *Error {
	var misfit string
	switch f := p.form[receiving]; {
	case h.Kind != wire.Uint && h.Kind != wire.Int && !h.IsFloat():
		return d.mismatch(p.typ, "")
	case f == formInt || f == formUint:
		misfit = setInteger(v, h)
	default:
		misfit = setFloat(v, h)
	}
	if misfit != "" {
		return d.mismatch(p.typ, misfit)
	}
	d.pos += int(h.Size)
	return nil
}

func setInteger(v reflect.Value, h wire.Head) (misfit string) {
	n, negative := h.N, h.Kind == wire.Int
	if h.IsFloat() {
		switch f := h.Float(); {
		case f != math.Trunc(f): // NaN too
			return hasFraction
		case f < -0x1p63 || f >= 0x1p64:
			return outOfRange
		case f < 0:
			n, negative = uint64(int64(f)), true
		default:
			n = uint64(f)
		}
	}
	switch {
	case v.CanInt() && (int64(n) < 0) == negative && !v.OverflowInt(int64(n)):
		v.SetInt(int64(n))
	case v.CanUint() && !negative && !v.OverflowUint(n):
		v.SetUint(n)
	default:
		return outOfRange
	}
	return ""
}

// setFloat rounds a float64 to a float32, as Go does with the constant 0.1, but
// never changes the value of an integer.
func setFloat(v reflect.Value, h wire.Head) (misfit string) {
	narrow := v.Kind() == reflect.Float32
	if h.IsFloat() {
		// Halfway between the greatest float32 and the next power of two.
		const roundsToInfinity = 0x1p128 - 0x1p103
		f := h.Float()
		if narrow && math.Abs(f) >= roundsToInfinity && !math.IsInf(f, 0) {
			return outOfRange
		}
		v.SetFloat(f)
		return ""
	}
	magnitude, sign, precision := h.N, 1.0, 53
	if h.Kind == wire.Int {
		magnitude, sign = -h.N, -1
	}
	if narrow {
		precision = 24
	}
	if bits.Len64(magnitude)-bits.TrailingZeros64(magnitude) > precision {
		return inexact
	}
	v.SetFloat(sign * float64(magnitude))
	return ""
}
