package inspect

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
)

// The most bytes that the page shows of a name, and of an error.
const (
	maxLabel   = 120
	maxMessage = 400
)

const ellipsis = "…"

// cut ends a text that is longer than limit with an ellipsis, between two characters.
func cut(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for limit > 0 && !utf8.RuneStart(text[limit]) {
		limit--
	}
	return text[:limit] + ellipsis
}

// printable cuts a text, and spells out what would not show or would disturb
// its neighbours, such as a change of writing direction.
func printable(text string, limit int) string {
	text = cut(text, limit)
	if utf8.ValidString(text) && !strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return text
	}
	return cut(strconv.Quote(text), limit)
}

// errorText survives an Error method that panics. It leaves the quotation marks in a reason unescaped, where printable allows.
func errorText(err error) string {
	text := fmt.Sprint(err)
	if closed, ok := err.(*peer.CloseError); ok && closed != nil && closed.Reason != "" { //nolint:errorlint // a wrapper may word it otherwise
		text = strings.TrimSuffix(text, strconv.Quote(closed.Reason)) + printable(closed.Reason, maxMessage)
	}
	return printable(text, maxMessage)
}

// A valueWriter writes the values of a snapshot as text, which keeps 64-bit
// integers exact and can say NaN. It stops soon after limit bytes.
type valueWriter struct {
	strings.Builder
	limit int
	refs  []netid.ID // the objects that were mentioned
}

func (w *valueWriter) room() int { return max(0, w.limit-w.Len()) }

func (w *valueWriter) text() string { return cut(w.String(), w.limit) }

func (w *valueWriter) full() bool { return w.Len() > w.limit }

func (w *valueWriter) value(v any) {
	switch v := v.(type) {
	case nil:
		w.WriteString("nil")
	case string:
		w.WriteString(strconv.Quote(cut(v, w.room())))
	case []byte:
		fmt.Fprintf(w, "0x%x", v[:min(len(v), w.room())])
	case float64:
		w.WriteString(formatFloat(v))
	case netid.ID:
		w.refs = append(w.refs, v)
		fmt.Fprintf(w, "#%d", uint64(v))
	case []any:
		w.list("[", "]", len(v), func(i int) { w.value(v[i]) })
	case map[string]any:
		keys := slices.Sorted(maps.Keys(v))
		w.list("{", "}", len(keys), func(i int) { w.member(keys[i], v[keys[i]]) })
	default:
		w.WriteString(printable(fmt.Sprint(v), w.room()))
	}
}

func (w *valueWriter) member(name string, v any) {
	w.WriteString(printable(name, maxLabel))
	w.WriteString(": ")
	w.value(v)
}

func (w *valueWriter) list(opening, closing string, length int, element func(i int)) {
	w.WriteString(opening)
	for i := 0; i < length && !w.full(); i++ {
		if i > 0 {
			w.WriteString(", ")
		}
		element(i)
	}
	w.WriteString(closing)
}

// formatFloat leaves out the noise that a snapshot adds by widening a float32,
// and that quantising adds by multiplying.
func formatFloat(v float64) string {
	if float64(float32(v)) == v && math.Abs(v) < 1e6 {
		return strconv.FormatFloat(v, 'g', -1, 32)
	}
	return strconv.FormatFloat(v, 'g', 15, 64)
}
