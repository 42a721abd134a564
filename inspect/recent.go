package inspect

import "slices"

const (
	maxRecent      = 500
	recentPageSize = 10
)

// A recent holds the latest rows of a list that only grows, oldest first.
type recent[T any] struct {
	rows    []T
	dropped int
}

func (r *recent[T]) add(row T) {
	if len(r.rows) == maxRecent {
		r.rows = r.rows[1:]
		r.dropped++
	}
	r.rows = append(r.rows, row)
}

// newest returns the place of the last row, or nil.
func (r *recent[T]) newest() *T {
	if len(r.rows) == 0 {
		return nil
	}
	return &r.rows[len(r.rows)-1]
}

func (r *recent[T]) clone() recent[T] { return recent[T]{slices.Clone(r.rows), r.dropped} }

// A recentTable is a page of the rows that match, newest first.
type recentTable[T any] struct {
	table[T]
	Kept, Dropped int // whether they match or not
}

func (r *recent[T]) page(q query, matches func(T, query) bool) recentTable[T] {
	var rows []T
	for _, row := range slices.Backward(r.rows) {
		if matches(row, q) {
			rows = append(rows, row)
		}
	}
	return recentTable[T]{table: pageAt(rows, q.closedOffset, recentPageSize), Kept: len(r.rows), Dropped: r.dropped}
}
