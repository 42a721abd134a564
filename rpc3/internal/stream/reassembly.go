package stream

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/farcall/farcall/errors"
)

// maxGaps is twice the packets that a connection may have in flight, each of which could leave one.
const maxGaps = 8192

// A span is the offsets from start up to, but not including, end.
type span struct{ start, end uint64 }

// A reassembly puts a stream's bytes in order. Its memory depends only on how far
// ahead of the reader they lie, however small the pieces are.
type reassembly struct {
	ring     []byte // its length is a power of two; a byte's place is its offset modulo that
	consumed uint64 // the offset of the next byte to read
	arrived  uint64 // every byte below this offset has come
	early    []span // what has come beyond a gap, in order; no two touch
}

// highest returns the offset that follows the last byte to have come.
func (r *reassembly) highest() uint64 {
	if len(r.early) == 0 {
		return r.arrived
	}
	return r.early[len(r.early)-1].end
}

// readable returns how many bytes can be read now.
func (r *reassembly) readable() int { return int(r.arrived - r.consumed) }

// add takes bytes that the caller has checked to lie within the stream's credit.
func (r *reassembly) add(offset uint64, data []byte) error {
	if len(data) == 0 {
		return nil
	}
	s, before := span{offset, offset + uint64(len(data))}, r.highest()
	if err := r.mark(s); err != nil {
		return err
	}
	if need := int(s.end - r.consumed); need > len(r.ring) {
		old := *r
		r.ring = make([]byte, 1<<bits.Len(uint(need-1)))
		first, second := old.slices(span{r.consumed, before})
		r.put(r.consumed, first)
		r.put(r.consumed+uint64(len(first)), second)
	}
	r.put(offset, data)
	return nil
}

// mark records that a span has come.
func (r *reassembly) mark(s span) error {
	i, _ := slices.BinarySearchFunc(r.early, s, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	if s.start < r.arrived || i > 0 && s.start < r.early[i-1].end || i < len(r.early) && s.end > r.early[i].start {
		return errors.New("bytes of a stream that came before")
	}
	if i < len(r.early) && s.end == r.early[i].start {
		s.end = r.early[i].end
		r.early = slices.Delete(r.early, i, i+1)
	}
	switch {
	case s.start == r.arrived:
		r.arrived = s.end
	case i > 0 && s.start == r.early[i-1].end:
		r.early[i-1].end = s.end
	case len(r.early) == maxGaps:
		return errors.New("too many gaps in a stream")
	default:
		r.early = slices.Insert(r.early, i, s)
	}
	return nil
}

// read moves up to limit readable bytes to the end of b.
func (r *reassembly) read(b []byte, limit int) []byte {
	s := span{r.consumed, r.consumed + uint64(min(limit, r.readable()))}
	first, second := r.slices(s)
	r.consumed = s.end
	return append(append(b, first...), second...)
}

func (r *reassembly) put(offset uint64, data []byte) {
	first, second := r.slices(span{offset, offset + uint64(len(data))})
	copy(first, data)
	copy(second, data[len(first):])
}

// slices returns a span's place in the ring. second is empty unless it wraps around.
func (r *reassembly) slices(s span) (first, second []byte) {
	size := int(s.end - s.start)
	if size == 0 {
		return nil, nil
	}
	first = r.ring[s.start&uint64(len(r.ring)-1):]
	if size <= len(first) {
		return first[:size], nil
	}
	return first, r.ring[:size-len(first)]
}
