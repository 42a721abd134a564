// Package fifo is a queue that holds no memory while it is empty, and allocates
// none in a steady state. Connections are many and mostly idle, so their queues
// borrow segments from a shared pool.
package fifo

import "sync"

const segmentLen = 64

type segment[T any] struct {
	items [segmentLen]T
	next  *segment[T]
}

// A Pool recycles the segments of queues of T. The zero Pool is ready, and it
// is safe for concurrent use.
type Pool[T any] struct{ segments sync.Pool }

// Queue returns an empty queue that draws on p.
func (p *Pool[T]) Queue() Queue[T] { return Queue[T]{pool: p} }

// A Queue is for one goroutine at a time.
type Queue[T any] struct {
	pool        *Pool[T]
	head, tail  *segment[T]
	read, write int // positions in head and tail
	len         int
}

// Len returns the number of items.
func (q *Queue[T]) Len() int { return q.len }

// Push adds v at the back.
func (q *Queue[T]) Push(v T) {
	if q.tail == nil || q.write == segmentLen {
		s, _ := q.pool.segments.Get().(*segment[T])
		if s == nil {
			s = new(segment[T])
		}
		if q.tail == nil {
			q.head = s
		} else {
			q.tail.next = s
		}
		q.tail, q.write = s, 0
	}
	q.tail.items[q.write] = v
	q.write++
	q.len++
}

// Front returns the oldest item, which is valid until Pop. The queue must not be empty.
func (q *Queue[T]) Front() *T { return &q.head.items[q.read] }

// Pop removes and returns the oldest item. The queue must not be empty.
func (q *Queue[T]) Pop() T {
	var zero T
	s := q.head
	v := s.items[q.read]
	s.items[q.read] = zero
	q.read++
	q.len--
	if q.read == segmentLen || q.len == 0 {
		q.head, q.read = s.next, 0
		if q.head == nil {
			q.tail = nil
		}
		s.next = nil
		q.pool.segments.Put(s)
	}
	return v
}
