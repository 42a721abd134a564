package rpc3

import (
	"cmp"
	"context"
	"fmt"
	"reflect"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/signature"
)

// Bind fills the exported func fields of the struct that stubs points to with
// calls to t, so that the compiler checks their arguments:
//
//	var api struct {
//		Add func(ctx context.Context, a, b int) (int, error) // a request
//		Say func(text string) error                          // a one-way call
//	}
//	err := rpc3.Bind(calls.To(conn), "", &api)
//
// A field that takes a context is an [Invoke], and returns an error, or a value
// and an error; or it is a [Stream], and returns only an iter.Seq2[T, error]. Any
// other is a [Target.Call], and returns an error. The name is "prefix.Field", or
// "Field" if prefix is empty, as with [RPC.RegisterService].
// The tag `rpc:"Other"` replaces "Field", and `rpc:"-"` skips it.
func Bind(t Target, prefix string, stubs any) error {
	v := reflect.ValueOf(stubs)
	if v.Kind() != reflect.Pointer || v.Elem().Kind() != reflect.Struct {
		return fmt.Errorf("rpc3: bind: want a pointer to a struct of func fields, got %T", stubs)
	}
	made := map[int]reflect.Value{}
	for field := range v.Elem().Type().Fields() {
		tag := field.Tag.Get("rpc")
		if !field.IsExported() || tag == "-" {
			continue
		}
		stub, err := t.stub(qualify(prefix, cmp.Or(tag, field.Name)), field.Type)
		if err != nil {
			return fmt.Errorf("rpc3: bind field %s: %w", field.Name, err)
		}
		made[field.Index[0]] = stub
	}
	if len(made) == 0 {
		return fmt.Errorf("rpc3: bind: %T has no exported func fields", stubs)
	}
	for i, stub := range made {
		v.Elem().Field(i).Set(stub)
	}
	return nil
}

func (t Target) stub(name string, typ reflect.Type) (reflect.Value, error) {
	if typ.Kind() != reflect.Func {
		return reflect.Value{}, fmt.Errorf("%v is not a func; skip it with `rpc:\"-\"`", typ)
	}
	rules := rulesFor(Config{}) // the zero Target can be bound too, and its calls fail
	if t.rpc != nil {
		rules = t.rpc.registry.rules
	}
	s, err := rules.Of(typ, signature.Stub)
	err = cmp.Or(err, checkName(name))
	switch {
	case err != nil:
		return reflect.Value{}, err
	case s.ResultItem != nil && s.Fails:
		return reflect.Value{}, errors.New("the stream yields the call's error; make the iterator its only result")
	case s.ResultItem == nil && !s.Fails:
		return reflect.Value{}, errors.New("any call can fail; make error its last result")
	case s.Result != nil && s.Context < 0:
		return reflect.Value{}, errors.New("waiting for a result needs a context.Context; make that its first parameter")
	case (s.ArgItem != nil || s.ResultItem != nil) && s.Context < 0:
		return reflect.Value{}, errors.New("a stream needs a context.Context; make that its first parameter")
	}
	return reflect.MakeFunc(typ, (&stub{target: t, name: name, Func: s}).call), nil
}

// A stub is what one of [Bind]'s fields does.
type stub struct {
	signature.Func
	target Target
	name   string
}

func (s *stub) call(in []reflect.Value) []reflect.Value {
	args := s.arguments(in)
	if s.Context < 0 {
		return []reflect.Value{errorValue(s.target.Call(s.name, args...))}
	}
	ctx, _ := reflect.TypeAssert[context.Context](in[s.Context])
	switch {
	case s.ResultItem != nil:
		return []reflect.Value{s.iterator(ctx, args)}
	case s.Result == nil:
		return []reflect.Value{errorValue(s.target.invoke(ctx, s.name, args, new(struct{})))}
	}
	result := reflect.New(s.Result)
	err := s.target.invoke(ctx, s.name, args, result.Interface())
	if err != nil {
		result.Elem().SetZero()
	}
	return []reflect.Value{result.Elem(), errorValue(err)}
}

func (s *stub) arguments(in []reflect.Value) (args []any) {
	for _, i := range s.Args {
		if !s.Type.IsVariadic() || i < len(in)-1 {
			args = append(args, in[i].Interface())
			continue
		}
		for _, arg := range in[i].Seq2() {
			args = append(args, arg.Interface())
		}
	}
	if s.ArgItem != nil { // its place among the others does not travel
		args = append(args, in[s.StreamArg].Interface())
	}
	return args
}

// iterator is [Stream] for the stub's type of item.
func (s *stub) iterator(ctx context.Context, args []any) reflect.Value {
	return reflect.MakeFunc(s.Type.Out(0), func(in []reflect.Value) []reflect.Value {
		item := reflect.New(s.ResultItem)
		yield := yielderOf(in[0], item.Elem())
		err := s.target.stream(ctx, s.name, args, item.Interface(), func() bool { return yield(nil) })
		if err != nil {
			item.Elem().SetZero()
			yield(err)
		}
		return nil
	})
}

// errorValue returns a value of type error, even for nil.
func errorValue(err error) reflect.Value { return reflect.ValueOf(&err).Elem() }
