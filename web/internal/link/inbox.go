package link

import (
	"bytes"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/internal/carrier"
)

// maxUnadmitted is how many bundles are held for a dialler that has not been welcomed.
const maxUnadmitted = 64

var errTooEarly = errors.New("too many bundles before the welcome")

// An inbox hands payloads on, and holds the bundles that come before Start. It is safe for concurrent use.
type inbox struct {
	events  carrier.Events
	trusted atomic.Bool // the other end is a listener, or has been admitted

	mu              sync.Mutex // held during an event
	started, closed bool
	early           [][]byte
}

func (in *inbox) deliver(m *message) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch {
	case in.closed || m.kind == kindEmpty:
	case m.kind == kindNotice:
		in.events.Notice(m.payload)
	case in.started:
		in.events.Bundle(m.payload, m.kind.reliable())
	case !m.kind.reliable():
	case len(in.early) >= maxUnconfirmed || len(in.early) >= maxUnadmitted && !in.trusted.Load():
		return errTooEarly
	default:
		in.early = append(in.early, bytes.Clone(m.payload))
	}
	return nil
}

func (in *inbox) start() {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, bundle := range in.early {
		in.events.Bundle(bundle, true)
	}
	in.started, in.early = true, nil
}

func (in *inbox) close() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.closed, in.early = true, nil
}
