// Package sleep waits for a time that may be zero, unless it is interrupted.
package sleep

import "time"

// For waits for d, and returns true. It returns false if stop is closed first.
//
// It makes no timer if d is not positive. In a synctest bubble, receiving from a timer
// that is already due can crash Go's race detector: see https://go.dev/issue/78156.
func For(d time.Duration, stop <-chan struct{}) (finished bool) {
	select {
	case <-stop:
		return false
	default:
	}
	if d <= 0 {
		return true
	}
	select {
	case <-time.After(d):
		return true
	case <-stop:
		return false
	}
}
