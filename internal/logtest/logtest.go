// Package logtest keeps what a program logs, for a test to read.
package logtest

import (
	"strings"
	"sync"
)

// A Buffer is a log's [io.Writer]. It is safe for concurrent use, and the zero Buffer is empty.
type Buffer struct {
	mu   sync.Mutex
	text strings.Builder
}

// Write never fails.
func (b *Buffer) Write(line []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(line)
}

// String returns all that has been written.
func (b *Buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
