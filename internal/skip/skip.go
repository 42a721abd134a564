// Package skip skips tests that lack a tool or a flag, and says so even without -v.
package skip

import (
	"fmt"
	"os"
	"sync"
	"testing"
)

// terminal is where the notices go, as "go test ./..." hides the output of a package that passes.
var terminal = "/dev/tty"

// announced has the reasons that have been shown.
var announced sync.Map

// Aloud skips the test, and shows each reason once on the user's terminal, if there is one.
func Aloud(t testing.TB, reason string) {
	t.Helper()
	if _, shown := announced.LoadOrStore(reason, true); !shown {
		announce(reason)
	}
	t.Skip(reason)
}

func announce(reason string) {
	out, err := os.OpenFile(terminal, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return
	}
	_, _ = fmt.Fprintf(out, "skip\t%s\n", reason) // -v still shows what fails to be written
	_ = out.Close()
}
