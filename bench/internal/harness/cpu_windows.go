package harness

import (
	"syscall"
	"time"
)

// CPUTime returns the user and system time of all the process's threads so far.
func CPUTime() time.Duration {
	self, err := syscall.GetCurrentProcess()
	Check(err)
	var created, exited, system, user syscall.Filetime
	Check(syscall.GetProcessTimes(self, &created, &exited, &system, &user))
	span := func(t syscall.Filetime) time.Duration {
		return (time.Duration(t.HighDateTime)<<32 | time.Duration(t.LowDateTime)) * 100
	}
	return span(system) + span(user)
}
