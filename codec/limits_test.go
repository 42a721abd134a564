package codec_test

import (
	"bytes"
	"math/bits"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
)

type page struct{ Data [4096]byte }

func allocated(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func repeated(n int, element ...byte) []byte {
	return append(codec.AppendArrayLen(nil, n), bytes.Repeat(element, n)...)
}

// Each of these makes the msgpack library run out of memory or stack, panic, or
// return a wrong value.
func TestHostileInputsGetAQuickError(t *testing.T) {
	deep := append(bytes.Repeat([]byte{0x91}, 1_000_000), 0xc0)
	derefs := []byte{0xc0}
	for range 65 {
		derefs = append([]byte{0xc8, byte((len(derefs) + 1) >> 8), byte(len(derefs) + 1), 0x50, 1}, derefs...)
	}
	sized := []any{new([]int), new(map[string]int), new([]byte), new(string), new(any)}
	for _, c := range []struct {
		data []byte
		into []any
		want string
	}{
		{unhex(t, "dd ffffffff"), sized, "longer than the bytes left, at byte 0"},
		{unhex(t, "df ffffffff"), sized, "longer than the bytes left"},
		{unhex(t, "c6 ffffffff"), sized, "longer than the bytes left"},
		{unhex(t, "db ffffffff"), sized, "longer than the bytes left"},
		{unhex(t, "c9 ffffffff 05"), sized, "longer than the bytes left"},
		{deep, []any{new(any), new(codec.Raw)}, "nested deeper than the limit of 64"},
		{append(unhex(t, "81 a1 3f"), deep...), []any{new(Vec)}, "nested deeper than the limit of 64"},
		{repeated(100_000, 0x80), []any{new([]page)}, "larger than the limit of 67108864 bytes"},
		{unhex(t, "91 c0"), []any{new(Stamped)}, "at .At in codec_test.Stamped: expected time.Time, got nil"},
		{unhex(t, "81 90 01"), []any{new(map[any]any), new(any)}, "expected a map key, got an array of length 0"},
		{unhex(t, "81 91 90 01"), []any{new(map[[1]any]int)}, "expected a map key"},
		{unhex(t, "cd 012c"), []any{new(uint8)}, "got integer 300, which is out of range"},
		{unhex(t, "ff"), []any{new(uint)}, "got integer -1, which is out of range"},
		{unhex(t, "c0"), []any{new(int), new(string), new(Vec), new(bool), new([1]int)}, "got nil"},
		{unhex(t, "91 01"), []any{new([3]int)}, "expected [3]int, got an array of length 1"},
		{derefs, sized, "nested deeper than the limit of 64"},
		{nil, sized, "it is empty"},
		{unhex(t, "91 c1"), sized, "0xc1 starts no value, at byte 1"},
		{unhex(t, "01 02"), sized, "more bytes follow the value, at byte 1"},
		{unhex(t, "c7 03 4f 000001"), sized, "no valid ID"},
		{unhex(t, "d5 50 c0 80"), sized, "no valid ID"},
		{unhex(t, "c7 06 50 01 df ffffffff"), sized, "longer than the bytes left, at byte 4"},
		{unhex(t, "c7 03 50 01 80 80"), sized, "more bytes follow the value"},
		{unhex(t, "92 d5 50 01 91 01"), sized, "longer than the bytes left"},
	} {
		for _, ptr := range c.into {
			var err error
			used := allocated(func() { err = codec.Unmarshal(c.data, ptr) })
			assert.ErrorContains(t, err, c.want, "%.8x into %T", c.data, ptr)
			assert.Less(t, used, uint64(64<<10), "%.8x into %T", c.data, ptr)
		}
	}
}

func TestAKilobyteOfNilsCannotFillMegabytes(t *testing.T) {
	data := repeated(1000, 0xc0)
	assert.ErrorContains(t, codec.Unmarshal(data, new([]page)), "expected codec_test.page, got nil")

	d := codec.Decoder{Limits: codec.Limits{MaxDecoded: 1 << 20}}
	used := allocated(func() { assert.ErrorContains(t, decode(&d, data, new([]page)), "limit of 1048576 bytes") })
	assert.Less(t, used, uint64(64<<10))
}

func TestEveryPrefixOfAValueIsMalformed(t *testing.T) {
	for _, v := range samples() {
		data := marshal(t, v)
		for n := range data {
			assert.ErrorContains(t, codec.Unmarshal(data[:n], new(any)), "malformed message")
		}
	}
}

func TestWhatIsReservedIsCloseToWhatIsAllocated(t *testing.T) {
	const n = 20_000
	w := newWorld(t)
	wide := map[int]int{}
	for i := range n {
		wide[i] = i
	}
	type embedder struct{ *Everything }
	for name, c := range map[string]struct {
		data []byte
		into any
	}{
		"bytes":     {marshal(t, make([]byte, 1<<20)), new([]byte)},
		"string":    {marshal(t, strings.Repeat("s", 1<<20)), new(string)},
		"raw":       {marshal(t, make([]byte, 1<<20)), new(codec.Raw)},
		"unmarshal": {marshal(t, make([]byte, 1<<20)), new(keeper)},
		"pointers":  {repeated(500, 0x80), new([]*page)},
		"embedded":  {repeated(n, 0x81, 0xa4, 'F', 'l', 'a', 'g', 0xc3), new([]embedder)},
		"slices":    {repeated(n, 0x91, 1), new([][]int)},
		"maps":      {repeated(n, 0x81, 1, 1), new([]map[int]int)},
		"fat maps":  {repeated(200, 0x81, 1, 0x80), new([]map[int]page)},
		"wide map":  {marshal(t, wide), new(map[int]int)},
		"any maps":  {repeated(n, 0x82, 0xa0, 1, 1, 1), new(any)},
		"any lists": {repeated(n, 0x91, 0xff), new(any)},
		"derefs":    {repeated(n, 0xc7, 6, 0x50, 1, 0x81, 0xa2, 'H', 'P', 1), new([]*Player)},
	} {
		reserved := 64 << 10
		w.Reserve = func(bytes int) bool {
			assert.GreaterOrEqual(t, bytes, 64<<10)
			reserved += bytes
			return true
		}
		used := allocated(func() { require.NoError(t, decode(&w.Decoder, c.data, c.into), name) })
		ratio := float64(reserved) / float64(used)
		assert.Greater(t, ratio, 0.8, name)
		assert.Less(t, ratio, 1.8*64/bits.UintSize, name) // charges assume 64-bit words

		w.Reserve = func(int) bool { return false }
		used = allocated(func() { assert.ErrorIs(t, decode(&w.Decoder, c.data, c.into), errors.Busy, name) })
		assert.Less(t, used, uint64(128<<10), name)
	}
}

func TestTheBudgetIsPerMessage(t *testing.T) {
	d := codec.Decoder{Limits: codec.Limits{MaxDecoded: 10}}
	for range 2 {
		require.NoError(t, d.Reset(marshal(t, []string{"12345", "67890", "x"})))
		_, err := d.ArrayLen()
		require.NoError(t, err)
		var s string
		require.NoError(t, d.Decode(&s))
		require.NoError(t, d.Decode(&s))
		assert.EqualError(t, d.Decode(&s), "decoded, the message is larger than the limit of 10 bytes")
	}
}

func TestMaxSizeBoundsTheWholeResult(t *testing.T) {
	for _, v := range samples() {
		size := len(marshal(t, v))
		enc := codec.Encoder{Limits: codec.Limits{MaxSize: 2 + size}}
		_, err := enc.Append([]byte("ab"), v)
		assert.NoError(t, err)
		got, err := enc.Append([]byte("abc"), v)
		assert.ErrorContains(t, err, "larger than the limit")
		assert.Equal(t, "abc", string(got))
	}
	d := codec.Decoder{Limits: codec.Limits{MaxSize: 2}}
	assert.EqualError(t, d.Reset(marshal(t, "ab")), "a message of 3 bytes is larger than the limit of 2")
}

func TestSharedBranchesStopAtMaxSize(t *testing.T) {
	tree := &Tree{}
	for range 30 {
		tree = &Tree{Kids: slices.Repeat([]*Tree{tree}, 10)}
	}
	enc := codec.Encoder{Limits: codec.Limits{MaxSize: 1 << 16}}
	_, err := enc.Append(nil, tree)
	assert.ErrorContains(t, err, "larger than the limit")
}

func TestBothEndsCountDepthAlike(t *testing.T) {
	w := newWorld(t)
	w.bob.Bag = []any{codec.Deref(w.sword)}
	for depth, v := range map[int]any{
		2: []Vec{{}}, 3: []any{map[int]any{1: []int{}}}, 4: [][]codec.Raw{{{0x91, 0x90}}}, 5: codec.Deref(w.bob),
	} {
		for limit, fits := range map[int]bool{depth: true, depth - 1: false} {
			limits := codec.Limits{MaxDepth: limit}
			_, err := (&codec.Encoder{Limits: limits}).Append(nil, v)
			assert.Equal(t, fits, err == nil, "sending %T within %d", v, limit)
			err = (&codec.Decoder{Limits: limits}).Reset(marshal(t, v))
			assert.Equal(t, fits, err == nil, "receiving %T within %d", v, limit)
		}
	}
}
