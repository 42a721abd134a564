package integration_test

import (
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/farcall/farcall/"

// publicPackages are those of the root module that a user can import.
var publicPackages = []string{
	"codec", "errors", "farcalltest", "health", "inspect", "motion", "netid", "netsim", "peer", "replica", "room", "rpc3", "web",
}

// An embedded struct hands on its exported fields and methods, so a type can leak with no line that looks wrong.
func TestTheAPIShowsOnlyItsOwnAndStandardTypes(t *testing.T) {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", exportData(t))
	for _, name := range publicPackages {
		pkg, err := compiled.Import(module + name)
		require.NoError(t, err)
		for _, declared := range pkg.Scope().Names() {
			if name == "codec" && declared == "Raw" { // it implements msgpack's interfaces on purpose
				continue
			}
			for _, obj := range reachableThrough(pkg.Scope().Lookup(declared)) {
				types.TypeString(obj.Type(), func(from *types.Package) string {
					assert.True(t, isPublic(from.Path()), "%s.%s: %s shows a type of %s", name, declared, obj.Name(), from.Path())
					return ""
				})
			}
		}
	}
}

// exportData returns a function that opens what the compiler wrote for a public package.
func exportData(t *testing.T) importer.Lookup {
	list := exec.CommandContext(t.Context(), "go", "list", "-export", "-f", "{{.ImportPath}} {{.Export}}")
	for _, name := range publicPackages {
		list.Args = append(list.Args, module+name)
	}
	list.Stderr = t.Output()
	out, err := list.Output()
	require.NoError(t, err)
	files := map[string]string{}
	for line := range strings.Lines(string(out)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	return func(path string) (io.ReadCloser, error) { return os.Open(files[path]) }
}

// reachableThrough returns a declaration if it is exported, and for a type its exported methods and fields too.
func reachableThrough(declared types.Object) []types.Object {
	if !declared.Exported() {
		return nil
	}
	reachable := []types.Object{declared}
	if _, isType := declared.(*types.TypeName); !isType {
		return reachable
	}
	receiver := declared.Type()
	if !types.IsInterface(receiver) {
		receiver = types.NewPointer(receiver)
	}
	for method := range types.NewMethodSet(receiver).Methods() {
		if method.Obj().Exported() {
			reachable = append(reachable, method.Obj())
		}
	}
	return append(reachable, exportedFields(declared.Type())...)
}

// exportedFields includes those that are promoted.
func exportedFields(of types.Type) (fields []types.Object) {
	if pointer, ok := of.(*types.Pointer); ok {
		of = pointer.Elem()
	}
	members, ok := of.Underlying().(*types.Struct)
	if !ok {
		return nil
	}
	for field := range members.Fields() {
		if field.Exported() {
			fields = append(fields, field)
		} else if field.Embedded() {
			fields = append(fields, exportedFields(field.Type())...)
		}
	}
	return fields
}

func isPublic(path string) bool {
	if inside, ours := strings.CutPrefix(path, module); ours {
		return !strings.Contains("/"+inside, "/internal/")
	}
	host, _, _ := strings.Cut(path, "/")
	return !strings.Contains(host, ".") // the standard library
}
