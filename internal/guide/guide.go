// Package guide is what a server tells of itself to a program that has none of its
// Go types: a browser, or "farcall types". "The guide" in docs/wire-replication.md gives the format.
package guide

import "github.com/farcall/farcall/codec"

// A World describes a server's replicated types, beyond how their values are packed.
type World struct {
	Rate    int      `msgpack:"rate,omitempty"`    // of motion's steps; 0 if the server has no motion
	Objects []Object `msgpack:"objects,omitempty"` // in the order of the welcome's types
	Types   []Type   `msgpack:"types,omitempty"`
}

// An Object describes a registered struct.
type Object struct {
	Name   string  `msgpack:"name"`
	GoName string  `msgpack:"go"` // the Name of the Type of a pointer to it
	Fields []Field `msgpack:"fields,omitempty"`
	Calls  []Call  `msgpack:"calls,omitempty"`
	Input  *Input  `msgpack:"input,omitempty"` // nil unless it can be steered
}

// A Field describes a replicated field.
type Field struct {
	Name   string `msgpack:"name"`
	Type   Index  `msgpack:"type"`
	Smooth string `msgpack:"smooth,omitempty"` // its smooth tag
}

// A Call describes a declared call.
type Call struct {
	Name       string `msgpack:"name"`
	Kind       string `msgpack:"kind"` // "server", "client" or "multicast"
	Unreliable bool   `msgpack:"unreliable,omitempty"`
	Func
}

// A Func is the part of a function's type that travels.
type Func struct {
	Params   []Index `msgpack:"params,omitempty"`
	Variadic bool    `msgpack:"variadic,omitempty"` // the last of Params may come any number of times
	Optional int     `msgpack:"optional,omitempty"` // how many of Params, before a variadic one, may be left out
	Result   Index   `msgpack:"result,omitempty"`
}

// Header is the header by which a request for a server's list of functions asks for [Functions] instead.
const Header = "farcall-guide"

// Functions describes what a server has registered.
type Functions struct {
	List  []Function `msgpack:"list,omitempty"`
	Types []Type     `msgpack:"types,omitempty"`
}

// A Function is a registered function or method.
type Function struct {
	Name string `msgpack:"name"`
	Func
}

// An Input describes what a type's Move takes.
type Input struct {
	Signature string    `msgpack:"signature"`
	Fields    codec.Raw `msgpack:"fields"` // how it is packed: a list of replication's fields
	Type      Index     `msgpack:"type"`
}
