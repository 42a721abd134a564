package exampletest

import (
	"strings"
	"sync"
)

// A transcript is output that one goroutine reads while another writes it.
type transcript struct {
	grew chan struct{} // holds a token after each write

	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	select {
	case t.grew <- struct{}{}:
	default:
	}
	return t.text.Write(b)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}
