package codec

import (
	"math/bits"

	"github.com/farcall/farcall/errors"
)

// reserveStep is what a message may use without asking, and the least it asks for.
const reserveStep = 64 << 10

// covered charges n bytes if that needs no further reservation.
func (d *Decoder) covered(n uint64) bool {
	if n > min(uint64(d.decoded()), reserveStep+d.reserved)-d.used {
		return false
	}
	d.used += n
	return true
}

// charge counts count × size bytes against the message, before they are allocated.
func (d *Decoder) charge(count uint64, size uintptr) *Error {
	overflow, n := bits.Mul64(count, uint64(size))
	if limit := uint64(d.decoded()); overflow != 0 || d.used > limit || n > limit-d.used {
		return failf("decoded, the message is larger than the limit of %d bytes", limit)
	}
	if d.covered(n) {
		return nil
	}
	more := max(d.used+n-reserveStep-d.reserved, reserveStep)
	if d.Reserve != nil && !d.Reserve(int(more)) {
		return failf("no memory to spare for decoding %d more bytes", more).because(errors.Busy)
	}
	d.reserved += more
	d.used += n
	return nil
}

// chargeMap charges for a map of n entries, and for the key and element that
// they are decoded through. Go's maps have at least 8 slots, are no less than
// 7/16 full when made to size, and keep what is over 128 bytes out of line.
func (d *Decoder) chargeMap(n uint64, keySize, elemSize uintptr) *Error {
	const header, control, inline, pointer = 48, 1, 128, 8
	if err := d.charge(1, header); err != nil || n == 0 {
		return err
	}
	slot := uintptr(control)
	for _, size := range [...]uintptr{keySize, elemSize} {
		copies, inSlot := uint64(1), (size+pointer-1)&^(pointer-1)
		if size > inline {
			copies, inSlot = n+1, pointer
		}
		if err := d.charge(copies, size); err != nil {
			return err
		}
		slot += inSlot
	}
	if n <= 8 {
		return d.charge(8, slot)
	}
	return d.charge(n*5/2, slot)
}
