package rpc3

import (
	"iter"
	"reflect"
)

// This file calls iterators, and their yield functions, whose types are known only at run time.

// A plainItem does that for one type of item without reflect.Value.Call, which would be most of the work.
type plainItem interface {
	values(items reflect.Value) iter.Seq2[reflect.Value, error]
	yielder(yield, item reflect.Value) func(error) bool
}

var plainItems = map[reflect.Type]plainItem{
	reflect.TypeFor[int](): plain[int]{}, reflect.TypeFor[int32](): plain[int32]{}, reflect.TypeFor[int64](): plain[int64]{},
	reflect.TypeFor[uint32](): plain[uint32]{}, reflect.TypeFor[uint64](): plain[uint64]{},
	reflect.TypeFor[float32](): plain[float32]{}, reflect.TypeFor[float64](): plain[float64]{},
	reflect.TypeFor[bool](): plain[bool]{}, reflect.TypeFor[string](): plain[string]{}, reflect.TypeFor[[]byte](): plain[[]byte]{},
}

// plainItemOf returns nil unless a yield function's type has no name, and takes a plain item.
func plainItemOf(yield reflect.Type) plainItem {
	if yield.Name() != "" {
		return nil
	}
	return plainItems[yield.In(0)]
}

// valuesOf yields the items of an iter.Seq or an iter.Seq2[T, error]. Each is valid until the next.
func valuesOf(items reflect.Value) iter.Seq2[reflect.Value, error] {
	yieldType := items.Type().In(0)
	if p := plainItemOf(yieldType); p != nil {
		return p.values(items)
	}
	return func(yield func(reflect.Value, error) bool) {
		more, enough := []reflect.Value{reflect.ValueOf(true)}, []reflect.Value{reflect.ValueOf(false)}
		items.Call([]reflect.Value{reflect.MakeFunc(yieldType, func(in []reflect.Value) []reflect.Value {
			var err error
			if len(in) > 1 && !in[1].IsNil() {
				err, _ = reflect.TypeAssert[error](in[1])
			}
			if yield(in[0], err) {
				return more
			}
			return enough
		})})
	}
}

// yielderOf returns a function that calls the yield of an iter.Seq2[T, error] with what item, which is addressable, then holds.
func yielderOf(yield, item reflect.Value) func(error) bool {
	if p := plainItemOf(yield.Type()); p != nil {
		return p.yielder(yield, item)
	}
	var failure error
	pair := []reflect.Value{item, reflect.ValueOf(&failure).Elem()}
	return func(err error) bool {
		failure = err
		return yield.Call(pair)[0].Bool()
	}
}

type plain[T any] struct{}

func (plain[T]) values(items reflect.Value) iter.Seq2[reflect.Value, error] {
	return func(yield func(reflect.Value, error) bool) {
		var current T
		value := reflect.ValueOf(&current).Elem()
		if items.Type().CanSeq() {
			convert[iter.Seq[T]](items)(func(item T) bool {
				current = item
				return yield(value, nil)
			})
			return
		}
		convert[iter.Seq2[T, error]](items)(func(item T, err error) bool {
			current = item
			return yield(value, err)
		})
	}
}

func (plain[T]) yielder(yield, item reflect.Value) func(error) bool {
	typed, current := convert[func(T, error) bool](yield), convert[*T](item.Addr())
	return func(err error) bool { return typed(*current, err) }
}

func convert[T any](v reflect.Value) T {
	converted, _ := reflect.TypeAssert[T](v.Convert(reflect.TypeFor[T]()))
	return converted
}
