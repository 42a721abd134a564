package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/farcall/farcall/netid"
)

const pageSize = 50

// A query is what the page asks of a view.
type query struct {
	view       string
	words      []string // of the filter, in lower case
	sort       string
	descending bool
	offset     int

	conn      uint64 // the chosen connection, or 0
	function  string // the chosen function's key
	node      netid.ID
	collapsed map[netid.ID]bool
}

func parseQuery(values url.Values) (query, error) {
	var errs []error
	number := func(name, text string, bits int) uint64 {
		n, err := strconv.ParseUint(cmp.Or(text, "0"), 10, bits)
		if err != nil {
			errs = append(errs, fmt.Errorf("%s must be a whole number of at most %d bits, not %q", name, bits, text))
		}
		return n
	}
	q := query{
		view:      values.Get("view"),
		words:     strings.Fields(strings.ToLower(cut(values.Get("filter"), maxLabel))),
		offset:    int(number("offset", values.Get("offset"), 31)),
		conn:      number("conn", values.Get("conn"), 64),
		function:  values.Get("function"),
		node:      netid.ID(number("node", values.Get("node"), 64)),
		collapsed: map[netid.ID]bool{},
	}
	q.sort, q.descending = strings.CutPrefix(values.Get("sort"), "-")
	for id := range strings.FieldsSeq(values.Get("collapsed")) {
		q.collapsed[netid.ID(number("collapsed", id, 64))] = true
	}
	if views[q.view] == nil {
		errs = append(errs, notOneOf("view", q.view, views))
	}
	return q, errors.Join(errs...)
}

func notOneOf[T any](name, value string, choices map[string]T) error {
	return fmt.Errorf("%s must be one of %s, not %q", name, strings.Join(slices.Sorted(maps.Keys(choices)), ", "), value)
}

// matches reports whether each word of the filter is in one of the texts.
func (q query) matches(texts ...string) bool {
	for _, word := range q.words {
		if !slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), word) }) {
			return false
		}
	}
	return true
}

// columns holds the orders in which rows can be sorted, by name.
type columns[T any] map[string]func(a, b *T) int

func by[T any, K cmp.Ordered](key func(*T) K) func(a, b *T) int {
	return func(a, b *T) int { return cmp.Compare(key(a), key(b)) }
}

// order returns the order that q asks for. The column named usual, in which no
// two rows are equal, is the default and settles ties.
func (c columns[T]) order(q query, usual string) (func(a, b *T) int, error) {
	compare, tie, sign := c[cmp.Or(q.sort, usual)], c[usual], 1
	if compare == nil {
		return nil, notOneOf("sort", q.sort, c)
	}
	if q.descending {
		sign = -1
	}
	return func(a, b *T) int { return cmp.Or(sign*compare(a, b), tie(a, b)) }, nil
}

// A table is one page of rows.
type table[T any] struct {
	Rows                    []T
	Offset, Total, PageSize int
}

// pageOf returns the page that q asks for, or the last if the rows end before it.
func pageOf[T any](rows []T, q query) table[T] {
	offset := min(q.offset, max(0, len(rows)-1)/pageSize*pageSize)
	return table[T]{Rows: append([]T{}, rows[offset:min(offset+pageSize, len(rows))]...), Offset: offset, Total: len(rows), PageSize: pageSize}
}
