//go:build unix

package harness

import (
	"syscall"
	"time"
)

// CPUTime returns the user and system time of all the process's threads so far.
func CPUTime() time.Duration {
	var u syscall.Rusage
	Check(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}
