package replica

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/signature"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/replica/internal/shape"
	"github.com/farcall/farcall/rpc3"
)

type callKind uint8

const (
	serverCall callKind = iota
	clientCall
	multicast
)

func (k callKind) String() string { return enumText(k, "server", "client", "multicast") }

// A call is a declared method.
type call struct {
	kind              callKind
	name              string
	method, validator reflect.Value
	validates         bool
	unreliable        bool
	optional          bool

	function string // its name in rpc3
	signature.Func
}

// A CallOption changes a declared call.
type CallOption func(*call)

// Unreliable lets the call be lost, or overtake others. By default a call is
// reliable, and ordered with all others through the World and with spawns.
func Unreliable() CallOption { return func(c *call) { c.unreliable = true } }

// OptionalCall lets the other end's build lack the call. A client that lacks it
// is not called. Toward a server that lacks it, the call fails at once with
// peer.ErrWrongVersion.
func OptionalCall() CallOption { return func(c *call) { c.optional = true } }

// Validate gives a server call a validator: a function with the method's
// parameters, the receiver first, that returns a bool. If that is false the call
// does not run, and the client that made it is disconnected.
func Validate(validator any) CallOption {
	return func(c *call) { c.validator, c.validates = reflect.ValueOf(validator), true }
}

// ServerCall declares a call that the node's owner makes and the server runs.
// method is a method expression such as (*Player).Fire. It may take a
// context.Context first and a *rpc3.Caller anywhere, and may return a value for
// [Invoke], an error, or both.
func ServerCall(name string, method any, opts ...CallOption) TypeOption {
	return declare(serverCall, name, method, opts)
}

// ClientCall declares a call that the server makes and the node's owner runs.
// It runs on the server if the owner is the host or nobody.
func ClientCall(name string, method any, opts ...CallOption) TypeOption {
	return declare(clientCall, name, method, opts)
}

// Multicast declares a call that the server makes, and that runs there and on
// each client to which the node is relevant at that moment.
func Multicast(name string, method any, opts ...CallOption) TypeOption {
	return declare(multicast, name, method, opts)
}

func declare(kind callKind, name string, method any, opts []CallOption) TypeOption {
	c := call{kind: kind, name: name, method: reflect.ValueOf(method)}
	for _, opt := range opts {
		opt(&c)
	}
	return TypeOption{call: c}
}

func (c *call) compile(t *schema.Type, cfg rpc3.Config) (err error) {
	if c.name == "" {
		return errors.New("the name is empty")
	}
	if c.method.Kind() != reflect.Func || c.method.IsNil() || c.method.Type().NumIn() == 0 || c.method.Type().In(0) != reflect.PointerTo(t.Go) {
		return fmt.Errorf("it needs a method expression, such as (*%s).%s", t.Go.Name(), c.name)
	}
	c.function = protocol.CallPrefix + t.Name + "." + c.name
	rules := signature.Rules{Caller: reflect.TypeFor[*rpc3.Caller](), Dialect: cfg.Dialect, Logger: cfg.Logger}
	c.Func, err = rules.Of(c.method.Type(), signature.Method)
	switch {
	case err != nil:
		return err
	case c.kind != serverCall && c.Context >= 0:
		return errors.New("only a server call can take a context.Context; remove it")
	case c.kind != serverCall && c.Result != nil:
		return errors.New("only a server call can return a value; return nothing, or an error")
	}
	want := c.withResults(reflect.TypeFor[bool]())
	switch {
	case !c.validates:
	case c.kind != serverCall:
		return errors.New("only a server call can have a validator; remove Validate")
	case c.validator.Kind() != reflect.Func || c.validator.IsNil() || !c.validator.Type().ConvertibleTo(want):
		return fmt.Errorf("its validator must be a %s", want)
	}
	return nil
}

// withResults returns the type of a function with the method's parameters.
func (c *call) withResults(outs ...reflect.Type) reflect.Type {
	t := c.method.Type()
	return reflect.FuncOf(slices.Collect(t.Ins()), outs, t.IsVariadic())
}

// describe returns what two ends compare.
func (c *call) describe(dialect *codec.Dialect) schema.Call {
	described := schema.Call{Name: c.name, Signature: c.signature(dialect, false), Optional: c.optional}
	if marked := c.signature(dialect, true); marked != described.Signature {
		described.Marked = marked
	}
	return described
}

// signature spells out the call's types, with or without marks on their optional members.
func (c *call) signature(dialect *codec.Dialect, marked bool) string {
	spell := func(t reflect.Type) string { return new(shape.RulesOf(dialect).Of(t, nil)).Spell(marked) }
	params := make([]string, len(c.Args))
	for i, index := range c.Args {
		params[i] = spell(c.method.Type().In(index))
	}
	if c.method.Type().IsVariadic() {
		params[len(params)-1] += "..."
	}
	text := c.kind.String() + "(" + strings.Join(params, ", ") + ")"
	if c.Result != nil {
		text += " " + spell(c.Result)
	}
	return text
}

func (c *call) apply(fn reflect.Value, in []reflect.Value) []reflect.Value {
	if fn.Type().IsVariadic() {
		return fn.CallSlice(in)
	}
	return fn.Call(in)
}

func (c *call) valid(in []reflect.Value) bool {
	return !c.validates || c.apply(c.validator, in)[0].Bool()
}

// run calls the method.
func (c *call) run(in []reflect.Value) (result any, err error) {
	out := c.apply(c.method, in)
	if c.Fails {
		err, _ = out[len(out)-1].Interface().(error)
	}
	if c.Result != nil {
		result = out[0].Interface()
	}
	return result, err
}
