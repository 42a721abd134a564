package inspect

import (
	"cmp"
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
	view         string
	words        []string // of the filter, in lower case
	sort         string
	descending   bool
	offset       int
	closedOffset int // in the list of what has closed

	run       string // that of the answers from which the IDs below come, if it is known
	room      string // the room to look inside, or ""
	conn      uint64 // the chosen connection, or 0
	function  string // the chosen function's key
	stream    string // the chosen stream's key
	node      netid.ID
	collapsed map[netid.ID]bool
}

// A badQuery is the error of a query with a value that cannot be used.
type badQuery struct{ key, value, want string }

func (b *badQuery) Error() string {
	return fmt.Sprintf("%s must be %s, not %q", b.key, b.want, cut(b.value, maxLabel))
}

func parseQuery(values url.Values) (query, error) {
	var firstErr error
	number := func(key, text string, bits int) uint64 {
		n, err := strconv.ParseUint(cmp.Or(text, "0"), 10, bits)
		if err != nil && firstErr == nil {
			firstErr = &badQuery{key, text, fmt.Sprintf("a whole number of at most %d bits", bits)}
		}
		return n
	}
	q := query{
		view:         values.Get("view"),
		words:        wordsOf(values.Get("filter")),
		offset:       int(number("offset", values.Get("offset"), 31)),
		closedOffset: int(number("closed", values.Get("closed"), 31)),
		run:          values.Get("run"),
		room:         values.Get("room"),
		conn:         number("conn", values.Get("conn"), 64),
		function:     values.Get("function"),
		stream:       values.Get("stream"),
		node:         netid.ID(number("node", values.Get("node"), 64)),
		collapsed:    map[netid.ID]bool{},
	}
	q.sort, q.descending = strings.CutPrefix(values.Get("sort"), "-")
	for id := range strings.FieldsSeq(values.Get("collapsed")) {
		q.collapsed[netid.ID(number("collapsed", id, 64))] = true
	}
	if views[q.view] == nil {
		return q, notOneOf("view", q.view, views)
	}
	return q, firstErr
}

// wordsOf leaves out the end of a long filter, since each word costs a pass over the rows.
func wordsOf(filter string) []string {
	return strings.Fields(strings.ToLower(strings.TrimSuffix(cut(filter, maxLabel), ellipsis)))
}

// forgetIDs is for a query that was meant for an earlier run, where they stood for other things.
func (q *query) forgetIDs() { q.room, q.conn, q.stream, q.node, q.collapsed = "", 0, "", 0, nil }

func notOneOf[T any](key, value string, choices map[string]T) error {
	return &badQuery{key, value, "one of " + strings.Join(slices.Sorted(maps.Keys(choices)), ", ")}
}

// hashed writes an ID as the page does.
func hashed(id uint64) string { return "#" + strconv.FormatUint(id, 10) }

// find returns the first row that is wanted, or nil.
func find[T any](rows []*T, wanted func(*T) bool) *T {
	if i := slices.IndexFunc(rows, wanted); i >= 0 {
		return rows[i]
	}
	return nil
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

// pageOf returns the page that q asks for.
func pageOf[T any](rows []T, q query) table[T] { return pageAt(rows, q.offset, pageSize) }

// pageAt returns the page at the offset, or the last if the rows end before it.
func pageAt[T any](rows []T, offset, size int) table[T] {
	offset = min(offset, max(0, len(rows)-1)/size*size)
	return table[T]{Rows: append([]T{}, rows[offset:min(offset+size, len(rows))]...), Offset: offset, Total: len(rows), PageSize: size}
}
