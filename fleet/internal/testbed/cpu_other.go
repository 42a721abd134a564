//go:build !unix

package testbed

import "time"

// CPU returns 0, as processor time is measured only on Unix.
func CPU() time.Duration { return 0 }
