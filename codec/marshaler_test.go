package codec_test

import (
	"bytes"
	"io"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/vmihailenco/msgpack/v5"

	"github.com/farcall/farcall/codec"
)

// Each of these adds a marshaler that outranks those it embeds, and notes which unmarshaler ran.
type (
	byText    struct{ via string }
	byBinary  struct{ byText }
	byMsgpack struct{ byBinary }
	byCustom  struct{ byMsgpack }
)

func (m *byText) note(via string) error {
	m.via = via
	return nil
}

func (*byText) MarshalText() ([]byte, error)             { return []byte("text"), nil }
func (*byBinary) MarshalBinary() ([]byte, error)         { return []byte("binary"), nil }
func (*byMsgpack) MarshalMsgpack() ([]byte, error)       { return msgpack.Marshal("msgpack") }
func (*byCustom) EncodeMsgpack(e *msgpack.Encoder) error { return e.EncodeString("custom") }
func (m *byText) UnmarshalText([]byte) error             { return m.note("text") }
func (m *byBinary) UnmarshalBinary([]byte) error         { return m.note("binary") }
func (m *byMsgpack) UnmarshalMsgpack([]byte) error       { return m.note("msgpack") }
func (m *byCustom) DecodeMsgpack(*msgpack.Decoder) error { return m.note("custom") }

func TestMarshalersRankAsInTheLibraryAndNeedNoAddress(t *testing.T) {
	for via, want := range map[string]any{
		"text":    byText{"text"},
		"binary":  byBinary{byText{"binary"}},
		"msgpack": byMsgpack{byBinary{byText{"msgpack"}}},
		"custom":  byCustom{byMsgpack{byBinary{byText{"custom"}}}},
	} {
		data := marshal(t, want)
		assert.True(t, bytes.HasSuffix(data, []byte(via)), "%q", data)
		got, err := decodeLike(data, want)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

// scripted does whatever its test says.
type scripted struct {
	encode func(*msgpack.Encoder) error
}

var scriptedDecode func(*msgpack.Decoder) error

func (s scripted) EncodeMsgpack(e *msgpack.Encoder) error  { return s.encode(e) }
func (s *scripted) DecodeMsgpack(d *msgpack.Decoder) error { return scriptedDecode(d) }

func decodeScripted(data []byte, script func(*msgpack.Decoder) error) error {
	scriptedDecode = script
	return codec.Unmarshal(data, new([]scripted))
}

type explosive struct{}

func (explosive) MarshalText() ([]byte, error)  { panic("boom") }
func (*explosive) UnmarshalText(b []byte) error { panic(string(b)) }
func (explosive) IsZero() bool                  { panic("bang") }

func TestPanicsInMarshalersBecomeErrors(t *testing.T) {
	_, err := codec.Marshal([]explosive{{}})
	assert.EqualError(t, err, `at [0] in []codec_test.explosive: MarshalText of codec_test.explosive panicked: "boom"`)
	_, err = codec.Marshal(scripted{})
	assert.ErrorContains(t, err, "EncodeMsgpack of codec_test.scripted panicked")
	_, err = codec.Marshal(struct {
		E explosive `msgpack:",omitempty"`
	}{})
	assert.ErrorContains(t, err, `IsZero of codec_test.explosive panicked: "bang"`)

	err = codec.Unmarshal(marshal(t, "a\nb"), new(explosive))
	assert.EqualError(t, err, `UnmarshalText of codec_test.explosive panicked: "a\nb"`)
	assert.ErrorContains(t, codec.Unmarshal([]byte{0xc0}, new(explosive)), "got nil")
	assert.ErrorContains(t, decodeScripted(unhex(t, "91 01"), nil), "DecodeMsgpack of codec_test.scripted panicked")
}

func TestAnUnmarshalersErrorIsWrappedAndCutShort(t *testing.T) {
	err := codec.Unmarshal(marshal(t, strings.Repeat("x", 9999)), new(Decimal))
	assert.ErrorIs(t, err, strconv.ErrSyntax)
	assert.Less(t, len(err.Error()), 256)
}

func TestForeignBytesMustBeOneValue(t *testing.T) {
	for _, v := range []any{
		codec.Raw{0x92, 1}, codec.Raw{1, 2},
		scripted{func(*msgpack.Encoder) error { return nil }},
		scripted{func(e *msgpack.Encoder) error { return e.EncodeMulti(1, 2) }},
	} {
		_, err := codec.Marshal(v)
		assert.ErrorContains(t, err, "must encode as exactly one MessagePack value")
	}
}

func TestACustomDecoderSeesOnlyItsOwnValue(t *testing.T) {
	var seen []int
	require.NoError(t, decodeScripted(unhex(t, "92 01 02"), func(d *msgpack.Decoder) error {
		n, err := d.DecodeInt()
		seen = append(seen, n)
		_, beyond := d.DecodeInt()
		assert.ErrorIs(t, beyond, io.EOF)
		return err
	}))
	assert.Equal(t, []int{1, 2}, seen)
}

func TestACustomDecoderCanUseTheWholeLibrary(t *testing.T) {
	for _, v := range samples() {
		got := reflect.New(reflect.TypeOf(v))
		data := marshal(t, v)
		want := reflect.New(reflect.TypeOf(v))
		require.NoError(t, msgpack.Unmarshal(data, want.Interface()))
		if data[0] != 0xc0 {
			require.NoError(t, decodeScripted(append([]byte{0x91}, data...), func(d *msgpack.Decoder) error {
				return d.Decode(got.Interface())
			}))
			assert.Equal(t, want.Interface(), got.Interface())
		}
	}
}

func TestLengthsInsideAPayloadCannotBlowUpACustomDecoder(t *testing.T) {
	boxed := func(payload []byte) []byte {
		return slices.Concat([]byte{0xc9, 0, byte(len(payload) >> 16), byte(len(payload) >> 8), byte(len(payload)), 5}, payload)
	}
	for _, payload := range [][]byte{
		unhex(t, "dd ffffffff"), unhex(t, "df ffffffff"), unhex(t, "c6 ffffffff"), unhex(t, "91 db ffffffff"),
		bytes.Repeat([]byte{0x91}, 1_000_000),
		append(bytes.Repeat(unhex(t, "dc 0400"), 60), make([]byte, 1024)...), // each length fits, but not all of them
	} {
		data := boxed(payload)
		var err error
		used := allocated(func() { err = codec.Unmarshal(data, new(Boxed)) })
		assert.ErrorContains(t, err, "malformed codec_test.Boxed")
		assert.Less(t, used, uint64(64<<10))
	}

	// The library looks for a map's length inside an extension value unasked.
	err := decodeScripted(append([]byte{0x91}, boxed(unhex(t, "df ffffffff"))...), func(d *msgpack.Decoder) error {
		_, _ = d.DecodeMap()
		return nil
	})
	assert.ErrorContains(t, err, "malformed codec_test.scripted")

	d := codec.Decoder{Limits: codec.Limits{MaxDecoded: 10_000}}
	assert.ErrorContains(t, decode(&d, boxed(repeated(1000, 1)), new(Boxed)), "larger than the limit")
}
