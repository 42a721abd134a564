// Package typescript writes the declarations that the client in js/ takes, from a server's guide.
//
// Nothing that a server says is trusted. A name becomes a string, or an identifier of
// ASCII letters and digits, and the output grows only in proportion to the input.
package typescript

import (
	"fmt"
	"strings"

	"github.com/farcall/farcall/internal/guide"
)

// Declare returns a module that exports the server's interface under the name, and the types
// that it uses. With nil functions, any function may be called.
func Declare(name string, functions *guide.Functions, world *guide.World) (string, error) {
	m := newModule(name)
	for _, o := range world.Objects {
		m.objects[o.GoName] = m.names.take(o.Name)
	}
	types, serverCalls, clientCalls, inputs := m.declareWorld(world)
	listed := "Untyped[\"functions\"]"
	if functions != nil {
		listed = m.declareFunctions(functions)
	}
	api := block([]string{
		"functions: " + listed, "types: " + block(types),
		"serverCalls: " + block(serverCalls), "clientCalls: " + block(clientCalls), "inputs: " + block(inputs),
	})
	if m.err != nil {
		return "", fmt.Errorf("the server's description of its types is malformed: %w", m.err)
	}
	body := fmt.Sprintf("export interface %s %s\n%s", name, api, m.declarations.String())
	return "// Written by \"farcall types\". Do not edit.\n\n" + m.imports(functions == nil) + body, nil
}

// A module collects the named types of one file.
type module struct {
	names        names
	objects      map[string]string // the identifiers of replicated types, by their names in Go
	byText       map[[2]string]string
	declarations strings.Builder
	uses         map[guide.Kind]bool
	err          error
}

func newModule(name string) *module {
	return &module{names: newNames(name), objects: map[string]string{}, byText: map[[2]string]string{}, uses: map[guide.Kind]bool{}}
}

func (m *module) imports(untyped bool) string {
	var used []string
	if m.uses[guide.Int64] {
		used = append(used, "Integer")
	}
	if m.uses[guide.Ref] {
		used = append(used, "Ref")
	}
	if untyped {
		used = append(used, "Untyped")
	}
	if len(used) == 0 {
		return ""
	}
	return "import type { " + strings.Join(used, ", ") + " } from \"farcall\";\n\n"
}

func (m *module) declare(identifier, text string, isInterface bool) {
	if isInterface {
		fmt.Fprintf(&m.declarations, "\nexport interface %s %s\n", identifier, text)
	} else {
		fmt.Fprintf(&m.declarations, "\nexport type %s = %s;\n", identifier, text)
	}
}

func (m *module) declareFunctions(functions *guide.Functions) string {
	table := m.newTable(functions.Types)
	var members []string
	for _, f := range functions.List {
		if !strings.HasPrefix(f.Name, "replica.") && !strings.HasPrefix(f.Name, "motion.") && !strings.HasPrefix(f.Name, "farcall.") {
			members = append(members, table.method(f.Name, f.Func))
		}
	}
	return block(members)
}

// declareWorld returns the members of the four tables that describe a world.
func (m *module) declareWorld(world *guide.World) (types, serverCalls, clientCalls, inputs []string) {
	table := m.newTable(world.Types)
	for _, o := range world.Objects {
		key := property(o.Name) + ": "
		var fields, toServer, toClient []string
		for _, f := range o.Fields {
			fields = append(fields, property(f.Name)+": "+table.text(f.Type))
		}
		for _, c := range o.Calls {
			if c.Kind == "server" {
				toServer = append(toServer, table.method(c.Name, c.Func))
			} else {
				toClient = append(toClient, table.method(c.Name, c.Func))
			}
		}
		m.declare(m.objects[o.GoName], block(fields), true)
		types = append(types, key+m.objects[o.GoName])
		if len(toServer) > 0 {
			serverCalls = append(serverCalls, key+block(toServer))
		}
		if len(toClient) > 0 {
			clientCalls = append(clientCalls, key+block(toClient))
		}
		if o.Input != nil {
			inputs = append(inputs, key+table.text(o.Input.Type))
		}
	}
	return types, serverCalls, clientCalls, inputs
}

// block writes an object type, with a member on each line.
func block(members []string) string {
	if len(members) == 0 {
		return "{}"
	}
	return "{\n  " + strings.ReplaceAll(strings.Join(members, ";\n"), "\n", "\n  ") + ";\n}"
}
