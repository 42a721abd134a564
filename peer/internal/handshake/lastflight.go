package handshake

import (
	"bytes"
	"sync"

	"github.com/pion/dtls/v3/pkg/protocol"
)

// A lastFlight keeps the listener's last flight back. The dialler answers that flight
// with a sealed packet, which is lost if the listener has no connection to give it to yet.
// It is safe for concurrent use, and the zero lastFlight keeps nothing back.
type lastFlight struct {
	mu      sync.Mutex
	holding bool
	records []byte
}

func (f *lastFlight) hold() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.holding = true
}

// keeps reports whether a packet must wait. The last flight is one packet, which begins by changing the cipher.
func (f *lastFlight) keeps(records []byte) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.holding || len(records) == 0 || protocol.ContentType(records[0]) != protocol.ContentTypeChangeCipherSpec {
		return false
	}
	f.records = bytes.Clone(records)
	return true
}

// release ends the hold, and returns the packet that has waited, or nil.
func (f *lastFlight) release() []byte {
	f.mu.Lock()
	defer f.mu.Unlock()
	records := f.records
	f.holding, f.records = false, nil
	return records
}
