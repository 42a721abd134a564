package rpc3

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
)

var (
	contextType   = reflect.TypeFor[context.Context]()
	callerType    = reflect.TypeFor[*Caller]()
	errorType     = reflect.TypeFor[error]()
	networkedType = reflect.TypeFor[netid.Networked]()
)

// A shape is a function type, sorted into what travels and what is filled in.
type shape struct {
	typ      reflect.Type
	receiver reflect.Type // nil unless it is a method
	context  int          // the parameter's position, or -1
	callers  []int
	args     []int // those that travel, the variadic one last
	result   reflect.Type
	fails    bool // it returns an error
}

func shapeOf(t reflect.Type, method bool) (shape, error) {
	s := shape{typ: t, context: -1}
	first := 0
	if method {
		if t.NumIn() == 0 || !t.In(0).Implements(networkedType) {
			return s, fmt.Errorf("%v does not begin with a networked receiver; "+
				"pass a method expression such as (*Player).Heal, of a struct that embeds netid.Object", t)
		}
		s.receiver, first = t.In(0), 1
	}
	for i := first; i < t.NumIn(); i++ {
		switch in := t.In(i); {
		case in == callerType:
			s.callers = append(s.callers, i)
		case in == contextType && i == first+len(s.callers):
			s.context = i
		case in == contextType:
			return s, fmt.Errorf("parameter %d is a context.Context; move it to the front", i+1)
		case in == callerType.Elem():
			return s, fmt.Errorf("parameter %d is an rpc3.Caller; make it a *rpc3.Caller", i+1)
		default:
			if err := codec.Check(in); err != nil {
				return s, fmt.Errorf("parameter %d: %w", i+1, err)
			}
			s.args = append(s.args, i)
		}
	}

	results := t.NumOut()
	if s.fails = results > 0 && t.Out(results-1) == errorType; s.fails {
		results--
	}
	if results > 1 {
		return s, fmt.Errorf("%v has too many results; return nothing, a value, an error, or a value and then an error", t)
	}
	if results == 1 {
		s.result = t.Out(0)
		if s.result.Implements(errorType) {
			return s, fmt.Errorf("the result %v is an error; declare it as error, and last", s.result)
		}
		if err := codec.Check(s.result); err != nil {
			return s, fmt.Errorf("result: %w", err)
		}
	}
	return s, nil
}

// A function is a handler, ready to be called. It is safe for concurrent use.
type function struct {
	name string
	shape
	options
	fn     reflect.Value
	direct directCall // nil unless it has a common signature
	frames sync.Pool
}

func newFunction(name string, fn any, method bool, opts []Option) (*function, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	f := &function{name: name, fn: reflect.ValueOf(fn), direct: directCallOf(fn)}
	if f.fn.Kind() != reflect.Func || f.fn.IsNil() {
		return nil, fmt.Errorf("want a function that is not nil, got %T", fn)
	}
	for _, opt := range opts {
		if opt == nil {
			return nil, errors.New("an option is nil")
		}
		opt(&f.options)
	}
	if slices.ContainsFunc(f.guards, func(g func(*Caller) error) bool { return g == nil }) {
		return nil, errors.New("a guard is nil")
	}
	var err error
	f.shape, err = shapeOf(f.fn.Type(), method)
	return f, err
}

func (f *function) describe() Signature {
	s := Signature{Name: f.name}
	if f.receiver != nil {
		s.Receiver = f.receiver.String()
	}
	for _, i := range f.args {
		if in := f.typ.In(i); f.typ.IsVariadic() && i == f.typ.NumIn()-1 {
			s.Params = append(s.Params, "..."+in.Elem().String())
		} else {
			s.Params = append(s.Params, in.String())
		}
	}
	if f.result != nil {
		s.Result = f.result.String()
	}
	return s
}
