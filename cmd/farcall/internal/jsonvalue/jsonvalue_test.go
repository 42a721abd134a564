package jsonvalue

import (
	"math"
	"math/big"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/codec"
)

func format(t *testing.T, v any, style Style) string {
	t.Helper()
	text, err := Format(v, style)
	require.NoError(t, err)
	return string(text)
}

var canonical = []string{
	`null`, `true`, `"<é>"`, `[]`, `{}`, `{"a":[1,{"b":null}],"c":""}`, `{"$a":1,"$b":2}`,
	`0`, `-9223372036854775808`, `18446744073709551615`, `9007199254740993`,
	`1.0`, `-0.0`, `0.1`, `1e+20`, `1e-07`, `{"$float":"NaN"}`, `{"$float":"-Inf"}`, `{"$float":"+Inf"}`,
	`{"$bytes":""}`, `{"$bytes":"AP8="}`, `{"$object":"7"}`, `[{"$object":"18446744073709551615"}]`,
	`{"$time":"2030-01-02T15:04:05.000000006Z"}`, `{"$ext":[5,"aGk="]}`, `{"$ext":[-1,"aGk="]}`,
	`{"$map":[[2,"b"],[10,"a"]]}`, `{"$map":[[{"X":1},true]]}`, `{"$map":[["$bytes",1]]}`, `{"$map":[["a",1],["a",2]]}`,
}

func TestValuesSurviveTheRoundTrip(t *testing.T) {
	for _, text := range canonical {
		raw, err := Parse([]byte(text))
		require.NoError(t, err, text)
		assert.Equal(t, text, format(t, raw, ForPrograms))
	}
}

func TestGoValuesReadWell(t *testing.T) {
	type point struct{ Y, X float32 }
	for want, v := range map[string]any{
		`{"X":0.1,"Y":3.0}`:                          point{3, 0.1},
		`{"$map":[[{"X":2.0,"Y":1.0},"here"]]}`:      map[point]string{{1, 2}: "here"},
		`{"$map":[[1,true],[9,true],[10,false]]}`:    map[int]bool{10: false, 9: true, 1: true},
		`{"$text":"1180591620717411303424"}`:         new(big.Int).Lsh(big.NewInt(1), 70),
		`{"$bytes":"Yf8="}`:                          "a\xff",
		`[{"$float":"NaN"},{"$float":"+Inf"},1e-09]`: []float64{math.NaN(), math.Inf(1), 1e-9},
		`{"$time":"1970-01-01T00:00:01Z"}`:           time.Unix(1, 0),
	} {
		raw, err := codec.Marshal(v)
		require.NoError(t, err)
		assert.Equal(t, want, format(t, codec.Raw(raw), ForPeople))
	}
}

func TestMistakesSayWhatIsWanted(t *testing.T) {
	for text, want := range map[string]string{
		``:                      "not JSON",
		`1 2`:                   "not JSON",
		"\"\xff\"":              "not UTF-8",
		`18446744073709551616`:  "does not fit 64 bits",
		`[1e999]`:               "too large for a float",
		`{"$bytes":"?"}`:        "$bytes takes a string in base64",
		`{"$text":1}`:           "$text takes a string",
		`{"$object":-1}`:        "$object takes an object's ID",
		`{"$time":"noon"}`:      "$time takes a time",
		`{"$float":1}`:          "$float takes",
		`{"$map":[[1]]}`:        "$map takes a list of [key, value] pairs",
		`{"$map":{}}`:           "$map takes",
		`{"$ext":[300,"aGk="]}`: "$ext takes",
		`{"a":{"$byte":""}}`:    `there is no form "$byte"`,
	} {
		_, err := Parse([]byte(text))
		assert.ErrorContains(t, err, want, text)
	}
}

func TestMalformedValuesAreErrors(t *testing.T) {
	for _, raw := range []string{"\xdd\xff\xff\xff\xff", "\xc6\xff\xff\xff\xff", strings.Repeat("\x91", 1<<16) + "\x00"} {
		_, err := Format(codec.Raw(raw), ForPeople)
		assert.Error(t, err)
	}
}

func FuzzWhatIsFormattedParses(f *testing.F) {
	for _, text := range canonical {
		raw, err := Parse([]byte(text))
		require.NoError(f, err)
		f.Add([]byte(raw))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if new(codec.Decoder).Reset(data) != nil {
			return
		}
		_, err := Parse([]byte(format(t, codec.Raw(data), ForPeople)))
		assert.NoError(t, err)
	})
}
