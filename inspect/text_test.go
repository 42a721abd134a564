package inspect

import (
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/netid"
)

func TestValuesAreWrittenExactlyAndCutShort(t *testing.T) {
	for want, value := range map[string]any{
		"[NaN, -Inf, 0.1, 0.3]":             []any{math.NaN(), math.Inf(-1), float64(float32(0.1)), 0.30000000000000004},
		"18446744073709551615":              uint64(math.MaxUint64),
		"#9007199254740993":                 netid.ID(1<<53 + 1),
		`{"\n": true, a: nil}`:              map[string]any{"a": nil, "\n": true},
		`"\u202egpj.exe\xff"`:               "\u202egpj.exe\xff",
		"0x01ff":                            []byte{1, 255},
		`"` + strings.Repeat("é", 11) + "…": strings.Repeat("é", 1<<20),
		"[nil, nil, nil, nil, nil…":         make([]any, 1<<16),
	} {
		w := valueWriter{limit: 24}
		w.value(value)
		assert.Equal(t, want, w.text())
		assert.Less(t, w.Len(), 100, "it stops writing")
	}
}

func TestTextThatWouldNotShowIsSpeltOut(t *testing.T) {
	assert.Equal(t, "Zoë <b>", printable("Zoë <b>", 20))
	assert.Equal(t, `"a\u202eb\x00"`, printable("a\u202eb\x00", 20))
	assert.Equal(t, `"\xff"`, printable("\xff", 20))
}
