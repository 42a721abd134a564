package signature

import (
	"fmt"
	"reflect"
)

// An Iterator describes a type that has the shape of an iter.Seq or an iter.Seq2.
type Iterator struct {
	Item reflect.Type
	// Second is the type of what it yields beside each item. It is nil for an iter.Seq.
	Second reflect.Type
}

// IteratorOf reports whether t is an iterator. A type with methods is none, as those may be how it travels.
func IteratorOf(t reflect.Type) (it Iterator, ok bool) {
	if t == nil || t.Kind() != reflect.Func || t.NumIn() != 1 || t.NumOut() != 0 || reflect.PointerTo(t).NumMethod() > 0 {
		return it, false
	}
	switch yield := t.In(0); {
	case yield.Kind() != reflect.Func || yield.NumOut() != 1 || yield.Out(0) != reflect.TypeFor[bool]() || yield.IsVariadic():
	case t.CanSeq():
		return Iterator{Item: yield.In(0)}, true
	case t.CanSeq2():
		return Iterator{Item: yield.In(0), Second: yield.In(1)}, true
	}
	return it, false
}

// CheckSent says why the iterator cannot be sent as a stream, whatever its items are.
func (it Iterator) CheckSent() error {
	if it.Second != nil && it.Second != errorType {
		return fmt.Errorf("it yields pairs of %v and %v; a stream is an iter.Seq[T] or an iter.Seq2[T, error]", it.Item, it.Second)
	}
	return nil
}

// CheckReceived says why a stream cannot be received as the iterator, whatever its items are.
func (it Iterator) CheckReceived() error {
	if it.Second != errorType {
		return fmt.Errorf("it could not tell that the stream was cut short; make it an iter.Seq2[%v, error]", it.Item)
	}
	return nil
}
