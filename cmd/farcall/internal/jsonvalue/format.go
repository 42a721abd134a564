package jsonvalue

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/netid"
)

// A Style says whom JSON is for.
type Style int

const (
	// ForPrograms writes all bytes as $bytes, so that a value's form never
	// depends on what it holds, and IDs as strings, which no tool will round.
	ForPrograms Style = iota
	// ForPeople writes bytes that are printable as $text.
	ForPeople
)

// Format writes v as one line of JSON, with keys sorted. v is a [codec.Raw], or
// the value of a replicated field in a snapshot.
func Format(v any, style Style) (json.RawMessage, error) {
	plain, err := style.plain(v)
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(plain)
	return bytes.TrimSpace(text.Bytes()), err
}

// plain returns what encoding/json writes in the right form.
func (s Style) plain(v any) (any, error) {
	switch v := v.(type) {
	case nil, bool, int64, uint64:
		return v, nil
	case float32:
		return float(float64(v), 32), nil
	case float64:
		return float(v, 64), nil
	case string:
		if !utf8.ValidString(v) { // JSON would lose the odd bytes
			return s.bytes([]byte(v)), nil
		}
		return v, nil
	case []byte:
		return s.bytes(v), nil
	case time.Time:
		return form(formTime, v.UTC().Format(time.RFC3339Nano)), nil
	case netid.ID:
		if s == ForPrograms {
			return form(formObject, fmt.Sprint(v)), nil
		}
		return form(formObject, v), nil
	case extension:
		return form(formExt, []any{v.kind, base64.StdEncoding.EncodeToString(v.data)}), nil
	case []any:
		return s.list(v)
	case []entry:
		return s.entries(v)
	case map[string]any:
		entries := make([]entry, 0, len(v))
		for key, value := range v {
			entries = append(entries, entry{key, value})
		}
		return s.entries(entries)
	case codec.Raw:
		unpacked, err := unpack(v)
		if err != nil {
			return nil, err
		}
		return s.plain(unpacked)
	default:
		return nil, fmt.Errorf("a %T has no form in JSON", v)
	}
}

func form(key string, v any) any { return map[string]any{key: v} }

// float always has a point or an exponent, so that it is read back as a float.
func float(f float64, bits int) any {
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return form(formFloat, fmt.Sprint(f))
	case size >= 1e15 || size < 1e-6 && size != 0:
		return json.Number(strconv.FormatFloat(f, 'e', -1, bits))
	case f == math.Trunc(f):
		return json.Number(strconv.FormatFloat(f, 'f', 1, bits))
	default:
		return json.Number(strconv.FormatFloat(f, 'f', -1, bits))
	}
}

func (s Style) bytes(data []byte) any {
	if s == ForPeople && utf8.Valid(data) && !bytes.ContainsFunc(data, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return form(formText, string(data))
	}
	return form(formBytes, base64.StdEncoding.EncodeToString(data))
}

func (s Style) list(values []any) (list []any, err error) {
	list = make([]any, len(values))
	for i := 0; i < len(list) && err == nil; i++ {
		list[i], err = s.plain(values[i])
	}
	return list, err
}

// entries makes a JSON object if that loses nothing, and otherwise a $map.
func (s Style) entries(entries []entry) (any, error) {
	object := map[string]any{}
	pairs := make([][]any, len(entries))
	for i, e := range entries {
		var err error
		if pairs[i], err = s.list([]any{e.key, e.value}); err != nil {
			return nil, err
		}
		if key, ok := pairs[i][0].(string); ok && (len(entries) > 1 || !strings.HasPrefix(key, "$")) {
			object[key] = pairs[i][1]
		}
	}
	if len(object) == len(entries) {
		return object, nil
	}
	return form(formMap, sortByKey(pairs)), nil
}

// sortByKey puts shorter keys first, which orders whole numbers of one sign by size.
func sortByKey(pairs [][]any) [][]any {
	type keyed struct {
		key  string
		pair []any
	}
	all := make([]keyed, len(pairs))
	for i, pair := range pairs {
		all[i] = keyed{fmt.Sprint(pair[0]), pair}
	}
	slices.SortStableFunc(all, func(a, b keyed) int {
		return cmp.Or(cmp.Compare(len(a.key), len(b.key)), cmp.Compare(a.key, b.key))
	})
	for i, k := range all {
		pairs[i] = k.pair
	}
	return pairs
}
