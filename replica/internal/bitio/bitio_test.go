package bitio_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/replica/internal/bitio"
)

func TestNumbersSurviveAtEveryWidthAndAlignment(t *testing.T) {
	var w bitio.Writer
	for offset := range 8 {
		for width := 1; width <= 64; width++ {
			v := uint64(math.MaxUint64)>>(64-width) - 1
			w.Reset()
			w.Bits(math.MaxUint64, offset)
			w.Bits(v, width)
			w.Count(v >> 1)
			w.Varint(v)
			w.Signed(-int64(v >> 1))
			w.Blob([]byte("more than eight bytes"))

			r := bitio.NewReader(w.Bytes())
			r.Skip(offset)
			require.Equal(t, []any{v, v >> 1, v, -int64(v >> 1), "more than eight bytes"}, []any{r.Bits(width), r.Count(), r.Varint(), r.Signed(), string(r.Blob())})
			require.NoError(t, r.Err())
			require.True(t, r.Done())
		}
	}
}

func TestImpossibleInputFails(t *testing.T) {
	ones := []byte{255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255}
	for name, c := range map[string]struct {
		data []byte
		read func(*bitio.Reader)
	}{
		"short":        {[]byte{1}, func(r *bitio.Reader) { r.Bits(9) }},
		"long count":   {make([]byte, 20), func(r *bitio.Reader) { r.Count() }},
		"long varint":  {ones, func(r *bitio.Reader) { r.Varint() }},
		"missing blob": {[]byte{200, 1, 0}, func(r *bitio.Reader) { r.Blob() }},
		"over limit":   {[]byte{0b110}, func(r *bitio.Reader) { r.Upto(1) }},
	} {
		r := bitio.NewReader(c.data)
		c.read(&r)
		assert.Error(t, r.Err(), name)
		assert.Zero(t, r.Left(), name)
	}
}
