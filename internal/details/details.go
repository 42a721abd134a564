// Package details is how package rpc3 reaches the details that package errors
// keeps in an error. Package errors fills in the variables.
package details

import "reflect"

// A Detail is one value that an error carries.
type Detail struct {
	// Type is what [NameOf] gives for the value's type.
	Type string
	// Value is the value itself, if it was attached in this process.
	Value any
	// Decode fills in what a pointer points to, if the value has travelled. Encoded is then its MessagePack.
	Decode  func(into any) error
	Encoded []byte
}

var (
	// Of returns the details of err and of all that it wraps, outermost first.
	Of func(err error) []Detail
	// Set gives an *errors.Remote its details.
	Set func(remote error, list []Detail)
)

// NameOf returns the name under which a type's values travel. It leaves out the
// package and any pointer, so that each end may declare the type for itself.
func NameOf(t reflect.Type) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Name() == "" {
		return t.String()
	}
	return t.Name()
}
