// Package ticket seals and opens the tickets with which clients of other servers come to a host.
//
// A ticket is signed and encrypted in one step, by AES-GCM, with a key that never leaves
// the host. So it is good at no other server, and its client can neither read nor change it.
package ticket

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"strings"

	"github.com/farcall/farcall/internal/transport"
)

const numberSize = 8

var encoding = base64.RawURLEncoding.Strict()

// A Ticket is what a host has promised a client.
type Ticket struct {
	// Number names the seat. The host honours each once, and not for long.
	Number   uint64
	Identity []byte
}

// A Key belongs to one host. It is safe for concurrent use.
type Key struct{ aead cipher.AEAD }

// NewKey returns a random key.
func NewKey() (Key, error) {
	secret := make([]byte, 32)
	_, _ = rand.Read(secret) // which never fails
	block, err := aes.NewCipher(secret)
	if err != nil {
		return Key{}, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return Key{aead}, err
}

// Seal returns the ticket as the client gets it.
func (k Key) Seal(t Ticket) string {
	plain := append(binary.BigEndian.AppendUint64(nil, t.Number), t.Identity...)
	return transport.TicketPrefix + encoding.EncodeToString(k.aead.Seal(nil, nil, plain, nil))
}

// Open reports false for any text that this key has not sealed.
func (k Key) Open(text string) (t Ticket, ok bool) {
	encoded, prefixed := strings.CutPrefix(text, transport.TicketPrefix)
	sealed, err := encoding.DecodeString(encoded)
	if !prefixed || err != nil {
		return Ticket{}, false
	}
	plain, err := k.aead.Open(nil, nil, sealed, nil)
	if err != nil {
		return Ticket{}, false
	}
	return Ticket{Number: binary.BigEndian.Uint64(plain), Identity: plain[numberSize:]}, true
}
