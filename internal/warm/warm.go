// Package warm brings a connection's state into the processor's cache before it is needed.
//
// With a thousand connections, each one's state has left the cache before its
// next packet. That state is some thirty small objects that point to each other,
// so the code waits for memory thirty times in a row. A loop that is given all
// the addresses at once waits for them side by side, which is several times quicker.
// It makes ordinary reads, because processors drop prefetch instructions when they are busy.
//
// So each layer has a survey method, which adds what it touches for every packet
// to a [List]. A list is only a hint: one that is incomplete or out of date costs
// time, and nothing else. It keeps alive what it lists, so it must not outlive that by long.
package warm

import (
	"reflect"
	"unsafe"
)

const (
	lineSize = 64
	// maxSize is the most that is read of one value. A larger slice is not listed
	// at all, as it is likely to be let go of soon.
	maxSize = 1024
	// A list is surveyed again after four times as many uses as the time before, up
	// to maxInterval, since most slices find their size early.
	maxInterval = 1024
)

// A Sender has state that it touches whenever a connection sends.
type Sender interface{ SurveySend(*List) }

// A Receiver has state that it touches whenever a packet arrives.
type Receiver interface{ SurveyReceive(*List) }

// A List holds the memory that some work touches. The zero List is empty. It is
// for one goroutine at a time.
type List struct {
	spans          []span
	uses, interval uint16
	sum            byte // of what was read, so that the compiler keeps the reads
}

// A span is at least one byte of one value or array.
type span struct {
	start unsafe.Pointer
	size  uintptr
}

// Due counts a use of the list. Now and then it empties the list and returns
// true, and the caller must survey again. A connection that sends little is never surveyed.
func (l *List) Due() bool {
	const firstInterval = 8
	l.uses++
	if l.uses < max(l.interval, firstInterval) {
		return false
	}
	clear(l.spans)
	l.spans, l.uses, l.interval = l.spans[:0], 0, min(4*l.uses, maxInterval)
	return true
}

// Load reads a byte of each cache line in the list. Other goroutines may be
// writing there, which does no harm, since the bytes are never used.
//
//go:norace
func (l *List) Load() {
	var sum byte
	for _, s := range l.spans {
		for offset := uintptr(0); offset < s.size; offset += lineSize {
			sum += *(*byte)(unsafe.Add(s.start, offset))
		}
		sum += *(*byte)(unsafe.Add(s.start, s.size-1))
	}
	l.sum = sum
}

// Len returns how many values and slices are listed.
func (l *List) Len() int { return len(l.spans) }

// Include lists all that another list does.
func (l *List) Include(other *List) { l.spans = append(l.spans, other.spans...) }

func (l *List) add(start unsafe.Pointer, size uintptr) {
	if start != nil && size > 0 {
		l.spans = append(l.spans, span{start, min(size, maxSize)})
	}
}

// Add lists a value. It may be nil.
func Add[T any](l *List, value *T) { l.add(unsafe.Pointer(value), unsafe.Sizeof(*value)) }

// AddUpTo lists the fields of a struct that come before one of them.
func AddUpTo[T, Field any](l *List, value *T, field *Field) {
	offset := uintptr(unsafe.Pointer(field)) - uintptr(unsafe.Pointer(value))
	l.add(unsafe.Pointer(value), min(offset, unsafe.Sizeof(*value)))
}

// AddSlice lists the start of a slice's array, up to so many elements. It takes those past the length too.
func AddSlice[T any](l *List, s []T, limit int) {
	var element T
	if size := unsafe.Sizeof(element); uintptr(cap(s))*size <= maxSize {
		l.add(unsafe.Pointer(unsafe.SliceData(s)), uintptr(min(cap(s), limit))*size)
	}
}

// AddSend has a part survey itself, if it is a [Sender].
func AddSend[T any](l *List, part T) {
	if s, ok := any(part).(Sender); ok {
		s.SurveySend(l)
	}
}

// AddReceive has a part survey itself, if it is a [Receiver].
func AddReceive[T any](l *List, part T) {
	if r, ok := any(part).(Receiver); ok {
		r.SurveyReceive(l)
	}
}

// AddForeign lists a value of another module, and all that it leads to through
// the fields with the given names. Those must form no cycle.
func AddForeign(l *List, v reflect.Value, fields []string) {
	switch v.Kind() {
	case reflect.Interface:
		AddForeign(l, v.Elem(), fields)
	case reflect.Pointer:
		l.add(v.UnsafePointer(), v.Type().Elem().Size())
		AddForeign(l, v.Elem(), fields)
	case reflect.Slice:
		l.add(v.UnsafePointer(), uintptr(v.Len())*v.Type().Elem().Size())
	case reflect.Map:
		l.add(v.UnsafePointer(), 1)
		for entries := v.MapRange(); entries.Next(); {
			AddForeign(l, entries.Value(), fields)
		}
	case reflect.Struct:
		for _, name := range fields {
			AddForeign(l, v.FieldByName(name), fields)
		}
	default:
	}
}
