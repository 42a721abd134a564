package rpc3

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/signature"
)

// A registry holds an RPC's functions and slots by name. It is safe for concurrent use.
type registry struct {
	rules   signature.Rules
	entries sync.Map   // string → *entry
	mu      sync.Mutex // held to change functions
}

// An entry is all that has ever been registered under one name. It is never
// removed, so that connections can keep a pointer to it.
type entry struct {
	function atomic.Pointer[function]
	retired  atomic.Bool // it had a function once
	slots    listeners[slot]
	signal   atomic.Bool // it had a slot once
}

func (g *registry) find(name string) *entry {
	v, _ := g.entries.Load(name)
	e, _ := v.(*entry)
	return e
}

func (g *registry) ensure(name string) *entry {
	v, _ := g.entries.LoadOrStore(name, &entry{})
	return v.(*entry)
}

// function returns the function or method that is registered under the name, or nil.
func (g *registry) function(name string) *function {
	if e := g.find(name); e != nil {
		return e.function.Load()
	}
	return nil
}

func (g *registry) register(name string, fn any, role signature.Role, opts []Option) error {
	f, err := g.registrable(name, fn, role, opts)
	if err != nil {
		return err
	}
	return g.add(f)
}

// registrable returns a function that is fit for add.
func (g *registry) registrable(name string, fn any, role signature.Role, opts []Option) (*function, error) {
	f, err := newFunction(g.rules, name, fn, role, opts)
	if err == nil && f.forSlot {
		err = errors.New("SlotPriority and BoundTo are for Slot")
	}
	if err != nil {
		return nil, fmt.Errorf("rpc3: register %q: %w", name, err)
	}
	return f, nil
}

// add registers all of the functions, or none.
func (g *registry) add(functions ...*function) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, f := range functions {
		if g.function(f.name) != nil {
			return fmt.Errorf("rpc3: register %q: the name is taken; unregister it first", f.name)
		}
	}
	for _, f := range functions {
		g.ensure(f.name).function.Store(f)
	}
	return nil
}

// remove reports whether there was a function of the name.
func (g *registry) remove(name string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.function(name) == nil {
		return false
	}
	e := g.find(name)
	e.retired.Store(true)
	e.function.Store(nil)
	return true
}

// describe returns the functions' signatures, sorted by name.
func (g *registry) describe() []Signature {
	var all []Signature
	for _, v := range g.entries.Range {
		if f := v.(*entry).function.Load(); f != nil {
			all = append(all, f.describe())
		}
	}
	slices.SortFunc(all, func(a, b Signature) int { return cmp.Compare(a.Name, b.Name) })
	return all
}
