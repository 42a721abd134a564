package main

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// A call is numbered within its connection. The number decides the rest.
type call struct {
	Number int
	Data   []byte
}

func newCall(number int) call {
	size := 24
	if number%32 == 17 {
		size = 5000 // several packets
	}
	return call{number, bytes.Repeat([]byte{byte(number)}, size)}
}

func (c call) intact() bool { return bytes.Equal(c.Data, newCall(c.Number).Data) }

func (c call) ordered() bool { return c.Number%4 != 3 }

func (c call) send(to rpc3.Target, name string) error {
	if !c.ordered() {
		to = to.Reliability(peer.Reliable)
	}
	return to.Call(name, c)
}

// A ledger checks the echoes of one connection's calls. It is safe for concurrent use.
type ledger struct {
	mu       sync.Mutex
	sent     int
	awaited  map[int]bool
	nextFrom int // no ordered call before this may come any more
}

func (l *ledger) next() call {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.awaited == nil {
		l.awaited = map[int]bool{}
	}
	l.awaited[l.sent] = true
	l.sent++
	return newCall(l.sent - 1)
}

func (l *ledger) echoed(c call) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	awaited := l.awaited[c.Number]
	delete(l.awaited, c.Number)
	switch {
	case !awaited:
		return fmt.Errorf("call %d was repeated", c.Number)
	case !c.intact():
		return fmt.Errorf("call %d was changed", c.Number)
	case !c.ordered():
		return nil
	case c.Number < l.nextFrom:
		return fmt.Errorf("call %d was reordered", c.Number)
	}
	l.nextFrom = c.Number + 1
	return nil
}

func (l *ledger) missing() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.awaited)
}
