package console

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const unprintable = "é\x1b[2J\n\t\x7f\u009b\u202e\U000e0001<世>"

func TestALineStaysOneLineOfText(t *testing.T) {
	var out strings.Builder
	New(&out).Linef("%s", unprintable+"\xff")
	assert.Equal(t, `é\u001b[2J\u000a\u0009\u007f\u009b\u202e\udb40\udc01<世>\xff`+"\n", out.String())
}

func TestACellCannotBreakItsTable(t *testing.T) {
	var out strings.Builder
	New(&out).Table([][]string{{"a\tb", "c\n"}, {"d", "e"}})
	assert.Equal(t, "a\\u0009b  c\\u000a\nd         e\n", out.String())
}

func TestEscapedJSONMeansTheSame(t *testing.T) {
	var out strings.Builder
	New(&out).JSON(unprintable)
	assert.Equal(t, `"é\u001b[2J\n\t\u007f\u009b\u202e\udb40\udc01<世>"`+"\n", out.String())
	var back string
	require.NoError(t, json.Unmarshal([]byte(out.String()), &back))
	assert.Equal(t, unprintable, back)
}
