// Package cmdline parses flags that may stand anywhere among the arguments.
package cmdline

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"unicode"
)

// ErrNoValue means that the last argument is a flag which takes a value.
var ErrNoValue = errors.New("needs a value")

// Parse sets the flags that it finds in args, and returns the other arguments.
// A flag is one or two dashes and a letter, so a negative number is an argument,
// and so is everything after "--". For -h and --help it returns [flag.ErrHelp].
//
// It goes on after an error and returns the first, so that the flags which say
// how to report that error are set too.
func Parse(flags *flag.FlagSet, args []string) (rest []string, first error) {
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		name, value, hasValue := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(arg, "-"), "-"), "=")
		var err error
		switch f := flags.Lookup(name); {
		case arg == "--":
			return append(rest, args...), first
		case !strings.HasPrefix(arg, "-") || name == "" || !unicode.IsLetter(rune(name[0])):
			rest = append(rest, arg)
		case name == "h" || name == "help":
			return nil, flag.ErrHelp
		case f == nil:
			err = fmt.Errorf("there is no flag --%s", name)
		case hasValue:
			err = set(flags, name, value)
		case isSwitch(f):
			err = set(flags, name, "true")
		case len(args) == 0:
			err = fmt.Errorf("--%s %w", name, ErrNoValue)
		default:
			err, args = set(flags, name, args[0]), args[1:]
		}
		if first == nil {
			first = err
		}
	}
	return rest, first
}

func set(flags *flag.FlagSet, name, value string) error {
	if err := flags.Set(name, value); err != nil {
		return fmt.Errorf("--%s %q: %w", name, value, err)
	}
	return nil
}

func isSwitch(f *flag.Flag) bool {
	b, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok && b.IsBoolFlag()
}

// Describe returns a line for each flag. A word in back quotes in a flag's usage names its value.
func Describe(flags *flag.FlagSet) string {
	var text strings.Builder
	flags.VisitAll(func(f *flag.Flag) {
		value, usage := flag.UnquoteUsage(f)
		switch f.DefValue {
		case "", "0", "0s", "false":
		default:
			usage += " (default " + f.DefValue + ")"
		}
		fmt.Fprintf(&text, "  %-22s %s\n", "--"+f.Name+" "+value, usage)
	})
	return text.String()
}
