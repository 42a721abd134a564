// Package details is how package rpc3 reaches what package errors keeps for an
// error beyond its fields. Package errors fills in the functions.
package details

import (
	"errors"
	"reflect"
)

// ErrNotRun is rpc3.ErrNotRun.
var ErrNotRun = errors.New("the call did not run")

// An Annex is what an *errors.Remote carries beyond its fields. It is kept for
// as long as that is, and so must not lead back to it.
type Annex struct {
	// NotRun says that the request's handler never started.
	NotRun  bool
	Details []Detail
}

// A Cover is an error that has the details of another, which it does not unwrap to.
type Cover interface{ Covered() error }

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
	// Attach gives a new *errors.Remote its annex.
	Attach func(remote error, annex Annex)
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
