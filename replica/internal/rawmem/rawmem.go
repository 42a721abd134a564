// Package rawmem shows the memory of Go values as bytes, so that an unchanged
// value is recognised by one comparison. It is replication's only use of
// unsafe. The bytes are for reading.
package rawmem

import (
	"reflect"
	"unsafe"
)

// Of returns the memory of v, which is addressable.
func Of(v reflect.Value) []byte {
	return unsafe.Slice((*byte)(v.Addr().UnsafePointer()), v.Type().Size())
}

// Elements returns the memory of the elements of v, a slice or an addressable array.
func Elements(v reflect.Value) []byte {
	if v.Kind() == reflect.Array {
		return Of(v)
	}
	return unsafe.Slice((*byte)(v.UnsafePointer()), uintptr(v.Len())*v.Type().Elem().Size())
}

// String returns the bytes of s.
func String(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Flat reports whether a value of type t is nothing but its own bytes: it
// holds no pointer of any kind.
func Flat(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return Flat(t.Elem())
	case reflect.Struct:
		for f := range t.Fields() {
			if !Flat(f.Type) {
				return false
			}
		}
		return true
	default:
		return t.Kind() <= reflect.Complex128
	}
}
