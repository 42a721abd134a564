package codec_test

import (
	"fmt"
	"math"
	"math/big"
	"net/netip"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
)

func TestValuesComeBackAndAgreeWithTheLibrary(t *testing.T) {
	for i, v := range append(samples(), make([]byte, 1<<16), strings.Repeat("s", 1<<16), make([]bool, 1<<16)) {
		t.Run(fmt.Sprintf("%d %T", i, v), func(t *testing.T) {
			require.NoError(t, codec.Check(reflect.TypeOf(v)))
			ours := marshal(t, v)
			got, err := decodeLike(ours, v)
			require.NoError(t, err)
			assert.Equal(t, v, got)

			var theirs strings.Builder
			enc := msgpack.NewEncoder(&theirs)
			enc.UseCompactInts(true)
			require.NoError(t, enc.Encode(v))
			// The library writes nils for the fields behind a nil embedded pointer, and panics on reading them.
			if e, ok := v.(Embedding); !ok || e.Stamped != nil {
				assert.Equal(t, []byte(theirs.String()), ours)
			}

			wide, err := msgpack.Marshal(v)
			require.NoError(t, err)
			got, err = decodeLike(wide, v)
			require.NoError(t, err)
			assert.Equal(t, v, got, "written by the library")

			ptr := reflect.New(reflect.TypeOf(v))
			require.NoError(t, msgpack.Unmarshal(ours, ptr.Interface()))
			if v := reflect.ValueOf(v); v.Kind() == reflect.Slice && v.Len() == 0 {
				assert.Empty(t, ptr.Elem().Interface()) // the library does not keep nil and empty apart
				return
			}
			assert.Equal(t, v, ptr.Elem().Interface(), "read by the library")
		})
	}
}

func TestValuesConvertWhenTheyFit(t *testing.T) {
	ten := 10
	for _, c := range []struct{ sent, want any }{
		{10, float32(10)}, {10, uint8(10)}, {-10, -10.0}, {uint64(10), int8(10)}, {10, Level(10)},
		{3.0, 3}, {float32(-3), int8(-3)}, {0x1p63, uint64(1 << 63)}, {-0x1p63, int64(math.MinInt64)},
		{0.1, float32(0.1)}, {float32(0.5), 0.5}, {3.4028235e38, float32(math.MaxFloat32)},
		{math.Inf(-1), float32(math.Inf(-1))}, {1 << 24, float32(1 << 24)}, {int64(math.MinInt64), -0x1p63},
		{"ab", []byte("ab")}, {[]byte("ab"), "ab"}, {[]int{1, 2}, []byte{1, 2}}, {[]int{1, 2}, [2]byte{1, 2}},
		{[]byte{1, 2}, [2]byte{1, 2}}, {[2]int{1, 2}, []float64{1, 2}}, {[]int{1, 2}, Vec{1, 2}},
		{&ten, 10}, {10, &ten}, {&Vec{1, 2}, Vec{1, 2}}, {Vec{1, 2}, &Vec{1, 2}},
		{Vec{1, 2}, map[string]int{"X": 1, "Y": 2}}, {map[string]int{"B": 2}, Pair{B: 2}},
		{nil, (*int)(nil)}, {nil, []int(nil)}, {nil, map[int]int(nil)}, {nil, codec.Raw{0xc0}}, {codec.Raw{}, (*int)(nil)},
		{*big.NewInt(5), big.NewInt(5)}, {Decimal{7}, Decimal{7}}, {[]Decimal{{7}}, []string{"7"}}, {Optional{}, Optional{}},
	} {
		got, err := decodeLike(marshal(t, c.sent), c.want)
		assert.NoError(t, err)
		assert.Equal(t, c.want, got, "sent %#v", c.sent)
	}
}

func TestMisfitsSayWhereWhatWasExpectedAndWhatCame(t *testing.T) {
	for _, c := range []struct {
		sent, into any
		want       string
	}{
		{128, int8(0), "expected int8, got integer 128, which is out of range"},
		{-129, int8(0), "expected int8, got integer -129, which is out of range"},
		{uint64(1 << 63), int64(0), "expected int64, got integer 9223372036854775808, which is out of range"},
		{uint64(1<<64 - 1), int32(0), "expected int32, got integer 18446744073709551615, which is out of range"},
		{-1, uint64(0), "expected uint64, got integer -1, which is out of range"},
		{-1.0, uint8(0), "expected uint8, got float -1, which is out of range"},
		{0x1p63, int64(0), "expected int64, got float 9.223372036854776e+18, which is out of range"},
		{math.Inf(1), uint64(0), "expected uint64, got float +Inf, which is out of range"},
		{float32(1.1), 0, "expected int, got float 1.1, which is not a whole number"},
		{math.NaN(), 0, "expected int, got float NaN, which is not a whole number"},
		{1e39, float32(0), "expected float32, got float 1e+39, which is out of range"},
		{1<<24 + 1, float32(0), "expected float32, got integer 16777217, which it cannot hold exactly"},
		{int64(-1<<53 - 1), 0.0, "expected float64, got integer -9007199254740993, which it cannot hold exactly"},
		{1, false, "expected bool, got integer 1"},
		{true, "", "expected string, got true"},
		{"\x1b[2J" + strings.Repeat("a", 99), 0, `expected int, got string "\x1b[2Jaaaaaaaaaaaaaaaaaaaaaaaaaaaa"…`},
		{[]byte{1}, [2]byte{}, "expected [2]uint8, got bytes of length 1"},
		{[]byte{1}, []int{}, "expected []int, got bytes of length 1"},
		{[]int{1, 2, 3}, Vec{}, "expected codec_test.Vec, got an array of length 3"},
		{Vec{}, []int{}, "expected []int, got a map or struct of length 2"},
		{time.Now(), map[int]int{}, "expected map[int]int, got a timestamp"},
		{Boxed{1}, time.Time{}, "expected time.Time, got a value of extension type 5"},
		{codec.Raw{0xd4, 0xff, 0}, time.Time{}, "expected time.Time, got a malformed timestamp"},
		{map[int]int{1: 1}, Vec{}, "expected the name of a field of codec_test.Vec, got integer 1"},
		{nil, netip.AddrPort{}, "expected netip.AddrPort, got nil"},
		{5, Decimal{}, "expected codec_test.Decimal, got integer 5"},
		{"1e999999", big.Rat{}, `expected big.Rat as a fraction, got "1e999999"`},
		{strings.Repeat("9", 1<<20), big.Int{}, "a big.Int of 1048576 digits is longer than the limit of 16384"},
		{map[string]int{"a": 1}, map[int]int{}, `at [key] in map[int]int: expected int, got string "a"`},
		{map[uint]bool{7: true}, map[uint]int{}, "at [7] in map[uint]int: expected int, got true"},
		{
			map[string]any{"a\n": map[string]any{"Kids": []any{nil, map[string]any{"N": "x"}}}}, map[string]Tree{},
			`at ["a\n"].Kids[1].N in map[string]codec_test.Tree: expected int, got string "x"`,
		},
	} {
		_, err := decodeLike(marshal(t, c.sent), c.into)
		assert.EqualError(t, err, c.want)
	}
}

func TestAnyGetsPredictableTypes(t *testing.T) {
	for wire, want := range map[string]any{
		"01": int64(1), "cc 01": int64(1), "d0 01": int64(1), "cf 0000000000000001": int64(1), "ff": int64(-1),
		"cf 8000000000000000": uint64(1 << 63), "ca 3f000000": float32(0.5), "cb 3fe0000000000000": 0.5,
		"c0": nil, "c3": true, "a1 61": "a", "c4 01 61": []byte("a"), "92 01 c0": []any{int64(1), nil},
		"80": map[string]any{}, "81 a161 01": map[string]any{"a": int64(1)},
		"83 a161 01 02 03 a162 04": map[any]any{"a": int64(1), int64(2): int64(3), "b": int64(4)},
		"d6 ff 00000001":           time.Unix(1, 0), "d4 05 07": codec.Raw{0xd4, 5, 7},
	} {
		var got any = "stale"
		require.NoError(t, codec.Unmarshal(unhex(t, wire), &got))
		assert.Equal(t, want, got, wire)
	}
}

func TestStructsTolerateAddedAndMissingFields(t *testing.T) {
	got := Tagged{Text: "stale", List: []int{9}}
	require.NoError(t, codec.Unmarshal(marshal(t, map[string]any{"old": 5, "New": []any{Vec{}, "x"}, "Skipped": 1}), &got))
	assert.Equal(t, Tagged{Renamed: 5}, got)

	var pairs []Pair
	require.NoError(t, codec.Unmarshal(marshal(t, []any{[]int{1}, []any{1, 2, Vec{}}, []int{}}), &pairs))
	assert.Equal(t, []Pair{{A: 1}, {A: 1, B: 2}, {}}, pairs)
}

func TestEmbeddedFieldsAreInlinedUnlessTheyClash(t *testing.T) {
	type base struct{ N int }
	type Chain struct {
		*Chain
		N int
	}
	type clash struct {
		Vec
		X string
	}
	type forced struct {
		X   string
		Vec `msgpack:",inline"`
	}
	type quiet struct {
		base
		sync.Mutex
		Level
	}
	type sparse struct {
		_msgpack struct{} `msgpack:",omitempty"` //nolint:unused // its tag is read
		Addr     netip.AddrPort
		Held     any
		Inner    Entity
		N        int
	}
	addr := netip.MustParseAddrPort("10.0.0.1:1")
	for _, c := range []struct{ v, wire any }{
		{clash{Vec{1, 2}, "x"}, map[string]any{"Vec": Vec{1, 2}, "X": "x"}},
		{forced{"x", Vec{Y: 2}}, map[string]any{"X": "x", "Y": float32(2)}},
		{&quiet{base: base{1}, Level: 2}, map[string]any{"N": 1, "Level": 2}},
		{Chain{&Chain{N: 2}, 1}, map[string]any{"Chain": map[string]any{"Chain": nil, "N": 2}, "N": 1}},
		{EmbeddingArray{Z: 3}, []any{nil, nil, 3}},
		{sparse{}, map[string]any{}},
		{sparse{Addr: addr, Held: false}, map[string]any{"Addr": addr, "Held": false}},
	} {
		data := marshal(t, c.v)
		var got, want any
		require.NoError(t, codec.Unmarshal(data, &got))
		require.NoError(t, codec.Unmarshal(marshal(t, c.wire), &want))
		assert.Equal(t, want, got)
		back, err := decodeLike(data, c.v)
		require.NoError(t, err)
		assert.Equal(t, c.v, back)
	}
}

func TestUnsendableTypesAreNamedWithTheirPath(t *testing.T) {
	type (
		secret struct{ n int }
		loop   *loop
		base   struct{ N int }
		Job    struct {
			Next  *Job
			Steps []map[string]struct{ Done chan int }
		}
		twice struct {
			A int
			B int `msgpack:"A"`
		}
	)
	for _, c := range []struct {
		v    any
		want string
	}{
		{func() {}, "func() cannot travel: MessagePack has no func"},
		{1i, "complex128 cannot travel"},
		{Job{}, "at .Steps[][].Done in codec_test.Job: chan int cannot travel"},
		{map[chan int]int{}, "at [key] in map[chan int]int: chan int cannot travel"},
		{&secret{1}, "codec_test.secret cannot travel: it has no exported fields"},
		{Marker{}, "codec_test.Marker cannot travel: it has no exported fields"},
		{errors.New("x"), "errors.errorString cannot travel: it is an error; send its text"},
		{struct{ Err error }{}, "at .Err in struct { Err error }: error cannot travel: it is an error"},
		{loop(nil), "codec_test.loop cannot travel: it is a cycle of pointers"},
		{twice{}, `its fields A and B are both named "A"`},
		{struct{ *base }{}, "it embeds the unexported *codec_test.base"},
	} {
		assert.ErrorContains(t, codec.Check(reflect.TypeOf(c.v)), c.want)
		_, err := codec.Marshal(c.v)
		assert.ErrorContains(t, err, c.want)
		_, err = decodeLike([]byte{0xc0}, c.v)
		assert.ErrorContains(t, err, c.want)
	}

	_, err := codec.Marshal(map[string]any{"k": []any{1, func() {}}})
	failure, ok := errors.AsType[*codec.Error](err)
	require.True(t, ok)
	assert.Equal(t, `["k"][1]`, failure.Path)
	assert.Equal(t, reflect.TypeFor[map[string]any](), failure.Type)

	for _, ok := range []reflect.Type{nil, reflect.TypeFor[any](), reflect.TypeFor[netid.Networked](), reflect.TypeFor[*Marker]()} {
		assert.NoError(t, codec.Check(ok))
	}
}

func TestCyclesAreErrors(t *testing.T) {
	tree, list, table := &Tree{}, []any{nil}, map[int]any{}
	var self any
	tree.Kids, list[0], table[1], self = []*Tree{tree, tree}, list, table, &self
	for _, v := range []any{list, table, self} {
		_, err := codec.Marshal(v)
		assert.ErrorContains(t, err, "is part of a cycle")
	}
	_, err := codec.Marshal(tree)
	assert.EqualError(t, err, "at .Kids[0].Kids[0].Kids[0]….Kids[0].Kids[0].Kids[0] in *codec_test.Tree: "+
		"this codec_test.Tree is part of a cycle, or nested deeper than the limit of 64")
}

func TestDecodedValuesShareNoMemory(t *testing.T) {
	type held struct {
		B []byte
		R codec.Raw
		A any
		P *int
		M map[int]int
		K keeper
	}
	one, two := 1, 2
	want := held{[]byte{1}, codec.Raw{1}, []byte{1}, &one, map[int]int{1: 1}, keeper{1}}
	old := held{B: []byte{2}, P: &two, M: map[int]int{2: 2}}
	data, got := marshal(t, want), old
	require.NoError(t, codec.Unmarshal(data, &got))
	clear(data)
	assert.Equal(t, want, got)
	assert.Equal(t, []any{byte(2), 2, 1}, []any{old.B[0], two, len(old.M)})
}

// keeper holds on to the bytes that its unmarshaler is given.
type keeper []byte

func (k *keeper) UnmarshalBinary(b []byte) error {
	*k = b
	return nil
}

func TestAMessageIsReadElementByElement(t *testing.T) {
	var enc codec.Encoder
	data, err := enc.Append(codec.AppendArrayLen(nil, 2), "a")
	require.NoError(t, err)
	data, err = enc.AppendValue(data, reflect.ValueOf(Vec{1, 2}))
	require.NoError(t, err)

	var (
		d codec.Decoder
		s string
		v Vec
	)
	require.NoError(t, d.Reset(data))
	n, err := d.ArrayLen()
	require.NoError(t, err)
	require.NoError(t, d.Decode(&s))
	require.NoError(t, d.DecodeValue(reflect.ValueOf(&v).Elem()))
	assert.Equal(t, []any{2, "a", Vec{1, 2}}, []any{n, s, v})
	assert.EqualError(t, d.Decode(&s), "expected a value, got the end of the message")

	require.NoError(t, d.Reset([]byte{1}))
	_, err = d.ArrayLen()
	assert.EqualError(t, err, "expected an array, got integer 1")
	assert.Equal(t, err, d.Decode(&n), "an error lasts until Reset")
}

func TestMisuseIsAnErrorNotAPanic(t *testing.T) {
	for _, ptr := range []any{nil, 1, (*int)(nil), (*string)(nil), (*Vec)(nil)} {
		assert.ErrorContains(t, codec.Unmarshal([]byte{1}, ptr), "needs a non-nil pointer")
	}
	var d codec.Decoder
	require.NoError(t, d.Reset([]byte{1}))
	assert.ErrorContains(t, d.DecodeValue(reflect.ValueOf(1)), "needs a settable value")
	_, err := new(codec.Encoder).AppendValue(nil, reflect.ValueOf(Decimal{}).Field(0))
	assert.ErrorContains(t, err, "unexported field")
}

func TestPlansAreCompiledSafelyFromManyGoroutines(t *testing.T) {
	type Ring struct {
		Next *Ring
		Sub  map[string][]Ring
	}
	want := Ring{Next: &Ring{}, Sub: map[string][]Ring{"a": {{}}}}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			data, err := codec.Marshal(want)
			assert.NoError(t, err)
			got, err := decodeLike(data, want)
			assert.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
	wg.Wait()
}

func TestScalarsAndFlatStructsAllocateNothing(t *testing.T) {
	w := newWorld(t)
	var enc codec.Encoder
	buf := make([]byte, 0, 64)
	for _, v := range []any{1000, int8(-1), uint64(1 << 60), 0.5, float32(1), true, Level(2), time.Second, time.Now(), Vec{1, 2}, Pair{A: 1}, w.ada} {
		ptr := reflect.New(reflect.TypeOf(v)).Interface()
		assert.Zero(t, testing.AllocsPerRun(10, func() {
			data, err := enc.Append(buf, v)
			if err != nil || decode(&w.Decoder, data, ptr) != nil {
				t.Error("no round trip")
			}
		}), "%T", v)
	}
}
