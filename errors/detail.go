package errors

import (
	"reflect"

	"github.com/farcall/farcall/internal/details"
)

// WithDetail returns err with a value attached, which a caller reads with
// [Detail] if a handler returns the error. The value travels as an argument
// would, under its type's name. An error may have several, of 4 KiB in all.
// If err or detail is nil, WithDetail returns err.
func WithDetail(err error, detail any) error {
	if err == nil || detail == nil {
		return err
	}
	return &detailed{err, details.Detail{Type: details.NameOf(reflect.TypeOf(detail)), Value: detail}}
}

// Detail returns the outermost value of type T that [WithDetail] attached to err,
// here or at the other end of a call. A value from the other end counts as a T if
// its type has T's name, in whatever package, and it can be decoded into a T.
func Detail[T any](err error) (detail T, ok bool) {
	name := details.NameOf(reflect.TypeFor[T]())
	for _, d := range appendDetails(nil, err) {
		if value, ok := valueAs[T](d.Value); ok {
			return value, true
		}
		var decoded T
		if d.Decode != nil && d.Type == name && d.Decode(&decoded) == nil {
			return decoded, true
		}
	}
	return detail, false
}

// valueAs ignores the difference between a value and a pointer to it, as travelling does.
func valueAs[T any](v any) (value T, ok bool) {
	if pointer, ok := v.(*T); ok && pointer != nil {
		return *pointer, true
	}
	if v != nil && reflect.PointerTo(reflect.TypeOf(v)) == reflect.TypeFor[T]() {
		pointer := reflect.New(reflect.TypeOf(v))
		pointer.Elem().Set(reflect.ValueOf(v))
		v = pointer.Interface()
	}
	value, ok = v.(T)
	return value, ok
}

type detailed struct {
	error
	detail details.Detail
}

func (e *detailed) Unwrap() error { return e.error }

func appendDetails(list []details.Detail, err error) []details.Detail {
	switch e := err.(type) { //nolint:errorlint // this is the walk down the chain
	case *detailed:
		return appendDetails(append(list, e.detail), e.error)
	case *Remote:
		return append(list, e.annex().Details...)
	case details.Cover:
		return appendDetails(list, e.Covered())
	case interface{ Unwrap() error }:
		return appendDetails(list, e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			list = appendDetails(list, inner)
		}
	}
	return list
}
