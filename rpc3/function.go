package rpc3

import (
	"fmt"
	"reflect"
	"slices"
	"sync"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/signature"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// rulesFor returns the rules that handlers and stubs must meet under the settings.
func rulesFor(cfg Config) signature.Rules {
	return signature.Rules{Caller: reflect.TypeFor[*Caller](), Streams: true, Dialect: cfg.Dialect, Logger: cfg.Logger}
}

// A function is a handler, ready to be called. It is safe for concurrent use.
type function struct {
	name string
	signature.Func
	options
	fn     reflect.Value
	direct directCall // nil unless it has a common signature
	frames sync.Pool

	required int             // how many of Args a call must have
	streams  message.Streams // those that a call must have
}

func newFunction(rules signature.Rules, name string, fn any, role signature.Role, opts []Option) (*function, error) {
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
	f.Func, err = rules.Of(f.fn.Type(), role)
	if err != nil {
		return nil, err
	}
	if f.ArgItem != nil {
		f.streams |= message.ArgumentStream
	}
	if f.ResultItem != nil {
		f.streams |= message.ResultStream
	}
	return f, f.setRequired()
}

func (f *function) setRequired() error {
	f.required = len(f.Args)
	if f.Type.IsVariadic() {
		f.required--
	}
	if !f.hasMinArgs {
		return nil
	}
	if f.minArgs < 0 || f.minArgs > f.required {
		return fmt.Errorf("MinArgs is %d, and %v takes %d arguments that it can count", f.minArgs, f.Type, f.required)
	}
	f.required = f.minArgs
	return nil
}

func (f *function) describe() Signature {
	s := Signature{Name: f.name}
	if f.Receiver != nil {
		s.Receiver = f.Receiver.String()
	}
	for n, i := range f.Args {
		switch in := f.Type.In(i); {
		case f.Type.IsVariadic() && i == f.Type.NumIn()-1:
			s.Params = append(s.Params, "..."+in.Elem().String())
		case n >= f.required:
			s.Params = append(s.Params, "optional "+in.String())
		default:
			s.Params = append(s.Params, in.String())
		}
	}
	if f.ArgItem != nil {
		place, _ := slices.BinarySearch(f.Args, f.StreamArg)
		s.Params = slices.Insert(s.Params, place, "stream "+f.ArgItem.String())
	}
	if f.Result != nil {
		s.Result = f.Result.String()
	}
	if f.ResultItem != nil {
		s.Result = "stream " + f.ResultItem.String()
	}
	return s
}
