package rpc3

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/farcall/farcall/internal/signature"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// An Option changes how a function or a slot is registered.
type Option func(*options)

type options struct {
	guards     []func(*Caller) error
	allowDeref bool
	limit      RateLimit
	minArgs    int
	hasMinArgs bool

	forSlot  bool // one of the following was given
	priority int
	bound    bool
	object   netid.Networked
}

// Guard decides who may call a function. It runs before the arguments are
// decoded, and not for local calls. An error refuses the call: with its code if
// it has one, otherwise with errors.Forbidden. Several guards must all agree.
func Guard(allow func(*Caller) error) Option {
	return func(o *options) { o.guards = append(o.guards, allow) }
}

// AllowDeref lets callers overwrite this machine's objects with [Deref] arguments.
func AllowDeref() Option { return func(o *options) { o.allowDeref = true } }

// MinArgs lets a function gain trailing arguments while old and new callers and
// servers are mixed. A call needs only its first n arguments. Parameters that it
// leaves out are zero, and arguments beyond the last parameter are ignored.
// A context, a [*Caller] and a stream are not counted.
func MinArgs(n int) Option { return func(o *options) { o.minArgs, o.hasMinArgs = n, true } }

func checkName(name string) error {
	if name == "" || len(name) > message.MaxName {
		return fmt.Errorf("a name has 1 to %d bytes, and this one has %d", message.MaxName, len(name))
	}
	return nil
}

// Register lets other peers call fn by name.
//
// fn may take any number of arguments, and be variadic. A leading
// [context.Context], and a [*Caller] anywhere, are filled in rather than sent.
// It may return nothing, a value, an error, or a value and an error.
//
// One parameter may be a stream, as an iter.Seq2[T, error]. So may the value that
// it returns, which can also be an iter.Seq[T]. See [Stream].
func (r *RPC) Register(name string, fn any, opts ...Option) error {
	return r.registry.register(name, fn, signature.Function, opts)
}

// MustRegister is like [RPC.Register], but panics on an error.
func (r *RPC) MustRegister(name string, fn any, opts ...Option) {
	if err := r.Register(name, fn, opts...); err != nil {
		panic(err)
	}
}

// RegisterMethod is like [RPC.Register] for a method of networked objects, such
// as (*Player).Heal. Callers choose the object with [Target.On] or [Target.OnID].
// To serve several types under one name, give an interface's method.
func (r *RPC) RegisterMethod(name string, method any, opts ...Option) error {
	return r.registry.register(name, method, signature.Method, opts)
}

// RegisterService registers every exported method of service as
// "prefix.Method", or as "Method" if prefix is empty. If one cannot be
// registered, none is. Methods that come from embedding netid.Object, or a type
// of package sync, are left out.
func (r *RPC) RegisterService(prefix string, service any, opts ...Option) error {
	v := reflect.ValueOf(service)
	if !v.IsValid() || v.Kind() == reflect.Pointer && v.IsNil() {
		return fmt.Errorf("rpc3: register service %q: it is nil", prefix)
	}
	if v.Kind() != reflect.Pointer && reflect.PointerTo(v.Type()).NumMethod() > v.NumMethod() {
		return fmt.Errorf("rpc3: register service %q: %T has methods on its pointer; pass a pointer", prefix, service)
	}
	var functions []*function
	for m, method := range v.Methods() {
		if isPlumbing(v.Type(), m.Name, method.Type()) {
			continue
		}
		f, err := r.registry.registrable(qualify(prefix, m.Name), method.Interface(), signature.Function, opts)
		if err != nil {
			return err
		}
		functions = append(functions, f)
	}
	if len(functions) == 0 {
		return fmt.Errorf("rpc3: register service %q: %T has no exported methods", prefix, service)
	}
	return r.registry.add(functions...)
}

// isPlumbing reports whether a service has a method only for embedding a lock or
// an object. A remote Unlock of a free mutex would end the process.
func isPlumbing(service reflect.Type, name string, typ reflect.Type) bool {
	if service.Kind() == reflect.Pointer {
		service = service.Elem()
	}
	if service.Kind() != reflect.Struct {
		return false
	}
	return slices.ContainsFunc(reflect.VisibleFields(service), func(field reflect.StructField) bool {
		t := field.Type
		if t.Kind() == reflect.Pointer {
			t = t.Elem()
		}
		if !field.Anonymous || t.PkgPath() != "sync" && t != reflect.TypeFor[netid.Object]() {
			return false
		}
		if t.Kind() == reflect.Interface {
			m, found := t.MethodByName(name)
			return found && m.Type == typ
		}
		m := reflect.New(t).MethodByName(name)
		return m.IsValid() && m.Type() == typ
	})
}

func qualify(prefix, name string) string {
	if prefix == "" {
		return name
	}
	return prefix + "." + name
}

// Unregister removes a function or method, and reports whether there was one.
// Later calls fail with errors.FunctionNoLongerRegistered; running ones finish.
func (r *RPC) Unregister(name string) bool { return r.registry.remove(name) }

// Registered reports whether a function or method has the name.
func (r *RPC) Registered(name string) bool { return r.registry.function(name) != nil }

// A Signature describes a registered function or method, in Go's type names.
// A stream of T is "stream T", and a parameter that [MinArgs] lets a call leave out is "optional T".
type Signature struct {
	Name     string
	Receiver string   // empty unless it is a method
	Params   []string // those that are sent; a variadic one begins with "..."
	Result   string   // empty if there is none
}

// Functions describes what is registered, sorted by name. Registering it as
// [ListFunctions] lets tools ask.
func (r *RPC) Functions() []Signature { return r.registry.describe() }

// ListFunctions is the name under which "farcall list" expects [RPC.Functions].
const ListFunctions = "farcall.Functions"
