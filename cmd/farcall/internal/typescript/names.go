package typescript

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf16"
)

var (
	// No keyword starts with a capital.
	capitalised  = regexp.MustCompile(`^[A-Z][A-Za-z0-9_]*$`)
	notInNames   = regexp.MustCompile(`[^A-Za-z0-9_]`)
	qualifier    = regexp.MustCompile(`[^\[\],*]*\.`)
	builtinNames = []string{"AsyncIterable", "Date", "Integer", "Map", "Record", "Ref", "Uint8Array", "Untyped"}
)

const maxIdentifier = 64

// ValidName reports whether [Declare] can give an interface the name.
func ValidName(name string) bool {
	return capitalised.MatchString(name) && !slices.Contains(builtinNames, name)
}

// names hands out identifiers, each once. It holds how often each has been asked for.
type names map[string]int

func newNames(taken string) names {
	n := names{taken: 1}
	for _, name := range builtinNames {
		n[name] = 1
	}
	return n
}

// take returns a new identifier that resembles the name, which may have packages in it.
func (n names) take(name string) string {
	base := notInNames.ReplaceAllString(qualifier.ReplaceAllString(name, ""), "")
	base = base[:min(len(base), maxIdentifier)]
	base = strings.ToUpper(base[:min(len(base), 1)]) + base[min(len(base), 1):]
	if !capitalised.MatchString(base) {
		base = "Type" + base
	}
	identifier := base
	for n[identifier] > 0 {
		n[base]++
		identifier = fmt.Sprint(base, n[base])
	}
	n[identifier] = 1
	return identifier
}

// property writes a member's name, in quotes unless it is plain.
func property(name string) string {
	if capitalised.MatchString(name) {
		return name
	}
	var quoted strings.Builder
	for _, unit := range utf16.Encode([]rune(name)) {
		if unit < ' ' || unit > '~' || unit == '"' || unit == '\\' {
			fmt.Fprintf(&quoted, `\u%04x`, unit)
		} else {
			quoted.WriteByte(byte(unit))
		}
	}
	return `"` + quoted.String() + `"`
}
