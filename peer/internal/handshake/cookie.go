package handshake

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"hash"
	"net/netip"
	"sync"
	"time"
)

// A Cookie proves that its bearer can receive at an address. It is a time of
// expiry, then a MAC of that, the address and the dialler's nonce.
type Cookie [4 + 16]byte

// A signer makes MACs about addresses. It is safe for concurrent use.
type signer struct {
	mu      sync.Mutex
	mac     hash.Hash
	scratch [64]byte
}

func (s *signer) sign(addr netip.AddrPort, a uint64, b uint32) [16]byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	ip := addr.Addr().As16()
	input := binary.BigEndian.AppendUint16(append(s.scratch[:0], ip[:]...), addr.Port())
	input = binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(input, a), b)
	s.mac.Reset()
	s.mac.Write(input)
	return [16]byte(s.mac.Sum(s.scratch[:0]))
}

// Cookies issues and checks cookies, and remembers none. It is safe for concurrent use.
type Cookies struct {
	signer   signer
	start    time.Time
	lifetime time.Duration
}

// NewCookies returns Cookies with a fresh secret.
func NewCookies(lifetime time.Duration) *Cookies {
	return &Cookies{signer: signer{mac: hmac.New(sha256.New, []byte(rand.Text()))}, start: time.Now(), lifetime: lifetime}
}

// Issue returns a cookie for a dialler.
func (c *Cookies) Issue(addr netip.AddrPort, nonce uint64) (cookie Cookie) {
	expiry := uint32((time.Since(c.start)+c.lifetime)/time.Second) + 1
	binary.BigEndian.PutUint32(cookie[:], expiry)
	mac := c.signer.sign(addr, nonce, expiry)
	copy(cookie[4:], mac[:])
	return cookie
}

// Valid reports whether cookie was issued to the dialler, and has not expired.
func (c *Cookies) Valid(cookie Cookie, addr netip.AddrPort, nonce uint64) bool {
	expiry := binary.BigEndian.Uint32(cookie[:])
	mac := c.signer.sign(addr, nonce, expiry)
	return hmac.Equal(mac[:], cookie[4:]) && time.Since(c.start) < time.Duration(expiry)*time.Second
}

// Tokens makes reset tokens. It is safe for concurrent use.
type Tokens struct{ signer signer }

// NewTokens returns Tokens that are the same whenever secret is.
func NewTokens(secret []byte) *Tokens {
	key := sha256.Sum256(append([]byte("farcall reset token "), secret...))
	return &Tokens{signer: signer{mac: hmac.New(sha256.New, key[:])}}
}

// For returns a connection's token. It depends on the address, so that asking
// about an ID before it is in use reveals nothing of a later client's token.
func (t *Tokens) For(addr netip.AddrPort, connID uint32) Token { return t.signer.sign(addr, 0, connID) }
