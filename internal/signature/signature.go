// Package signature decides what a handler may look like, and sorts its
// parameters into those that travel and those that are filled in. Functions,
// methods, slots, stubs and replicated calls all follow it.
package signature

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/netid"
)

var (
	contextType   = reflect.TypeFor[context.Context]()
	errorType     = reflect.TypeFor[error]()
	networkedType = reflect.TypeFor[netid.Networked]()
)

// A Role says what a function is for.
type Role uint8

// The roles.
const (
	Function Role = iota // it receives its arguments, and sends its result
	Method               // likewise, and its first parameter is a networked object
	Stub                 // it sends its arguments, and receives its result
)

// Rules are what a signature is checked against.
type Rules struct {
	Caller  reflect.Type   // *rpc3.Caller, which this package cannot import
	Dialect *codec.Dialect // nil for the default
	Logger  *slog.Logger   // hears of types that travel with a loss; may be nil
	// Streams lets an iterator stand for a stream. Otherwise it is refused, as any func is.
	Streams bool
}

// A Func is a function type that is fit for its role. Positions count from 0,
// and include the receiver.
type Func struct {
	Type     reflect.Type
	Receiver reflect.Type // nil unless it is a method
	Context  int          // the position of the context.Context, or -1
	Callers  []int        // the positions of each *rpc3.Caller
	Args     []int        // the positions of those that travel, the variadic one last
	Result   reflect.Type // nil if there is none
	Fails    bool         // its last result is an error

	// A stream is not among Args, and is no Result.
	StreamArg  int          // the position of the parameter that is a stream, or -1
	ArgItem    reflect.Type // the type of its items; nil if there is none
	ResultItem reflect.Type // nil unless the result is a stream
}

// A direction is the rules for what travels one way.
type direction struct {
	checkValue    func(reflect.Type) error
	checkIterator func(Iterator) error // nil if streams are not allowed
}

// check returns the type of t's items if t is a stream, and otherwise nil.
func (d direction) check(t reflect.Type) (item reflect.Type, err error) {
	it, ok := IteratorOf(t)
	if !ok || d.checkIterator == nil {
		return nil, d.checkValue(t)
	}
	if err := d.checkIterator(it); err != nil {
		return nil, err
	}
	return it.Item, d.checkValue(it.Item)
}

// Of checks the function type t. An error says how to mend it.
func (r Rules) Of(t reflect.Type, role Role) (Func, error) {
	types := values.Of(r.Dialect)
	args, results := direction{checkValue: types.CheckReceived}, direction{checkValue: types.CheckSent}
	if r.Streams {
		args.checkIterator, results.checkIterator = Iterator.CheckReceived, Iterator.CheckSent
	}
	if role == Stub {
		args, results = results, args
	}
	f := Func{Type: t, Context: -1, StreamArg: -1}
	if role == Method {
		if t.NumIn() == 0 || !t.In(0).Implements(networkedType) {
			return f, fmt.Errorf("%v does not begin with a networked receiver; "+
				"pass a method expression such as (*Player).Heal, of a struct that embeds netid.Object", t)
		}
		f.Receiver = t.In(0)
	}
	if err := f.sortParameters(r.Caller, args); err != nil {
		return f, err
	}
	if err := f.sortResults(results); err != nil {
		return f, err
	}
	for _, i := range f.Args {
		types.Warn(r.Logger, t.In(i))
	}
	for _, t := range [...]reflect.Type{f.Result, f.ArgItem, f.ResultItem} {
		types.Warn(r.Logger, t)
	}
	return f, nil
}

// sortParameters has a case for each kind of parameter. An error counts them as
// the method's declaration does: from 1, without the receiver.
func (f *Func) sortParameters(caller reflect.Type, args direction) error {
	first := 0
	if f.Receiver != nil {
		first = 1
	}
	for i := first; i < f.Type.NumIn(); i++ {
		number := i - first + 1
		switch in := f.Type.In(i); {
		case in == caller:
			f.Callers = append(f.Callers, i)
		case in == caller.Elem():
			return fmt.Errorf("parameter %d is an rpc3.Caller; make it a *rpc3.Caller", number)
		case in == contextType && i == first+len(f.Callers):
			f.Context = i
		case in == contextType:
			return fmt.Errorf("parameter %d is a context.Context; move it to the front", number)
		default:
			if err := f.addArgument(i, args); err != nil {
				return fmt.Errorf("parameter %d: %w", number, err)
			}
		}
	}
	return nil
}

func (f *Func) addArgument(i int, args direction) error {
	switch item, err := args.check(f.Type.In(i)); {
	case err != nil:
		return err
	case item == nil:
		f.Args = append(f.Args, i)
	case f.ArgItem != nil:
		return errors.New("it is a second stream; send one stream of a struct that can hold either item")
	default:
		f.StreamArg, f.ArgItem = i, item
	}
	return nil
}

// sortResults has a case for each kind of result.
func (f *Func) sortResults(results direction) error {
	count := f.Type.NumOut()
	f.Fails = count > 0 && f.Type.Out(count-1) == errorType
	if f.Fails {
		count--
	}
	switch {
	case count == 0:
		return nil
	case count > 1:
		return fmt.Errorf("%v has too many results; return a value, an error, or both in that order", f.Type)
	case f.Type.Out(0).Implements(errorType):
		return fmt.Errorf("the result %v is an error; declare it as error, and last", f.Type.Out(0))
	}
	var err error
	f.ResultItem, err = results.check(f.Type.Out(0))
	if err != nil {
		return fmt.Errorf("result: %w", err)
	}
	if f.ResultItem == nil {
		f.Result = f.Type.Out(0)
	}
	return nil
}
