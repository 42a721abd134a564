package native

import (
	"crypto/rand"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/packet"
	"github.com/farcall/farcall/peer/internal/handshake"
	"github.com/farcall/farcall/peer/internal/lane"
	"github.com/farcall/farcall/peer/internal/link"
	"github.com/farcall/farcall/peer/internal/seal"
)

// Config is what all the carriers on one socket have in common.
type Config struct {
	Socket  packet.Socket
	Tokens  *handshake.Tokens
	Timeout time.Duration
	Repeats bool
}

// A Router holds the carriers on one socket. It is safe for concurrent use.
type Router struct {
	cfg Config

	mu      sync.RWMutex
	byID    map[uint32]*Carrier // by our connection ID; nil reserves an ID
	byToken map[handshake.Token]*Carrier
}

// NewRouter returns an empty router.
func NewRouter(cfg Config) *Router {
	return &Router{cfg: cfg, byID: map[uint32]*Carrier{}, byToken: map[handshake.Token]*Carrier{}}
}

// Reserve returns a connection ID. It is ours until Release, or until a carrier that was opened with it closes.
func (r *Router) Reserve() uint32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	for {
		var random [4]byte
		rand.Read(random[:])
		id := binary.BigEndian.Uint32(random[:])
		if _, taken := r.byID[id]; !taken {
			r.byID[id] = nil
			return id
		}
	}
}

// Release frees a connection ID.
func (r *Router) Release(id uint32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := r.byID[id]; c != nil {
		r.dropToken(c)
	}
	delete(r.byID, id)
}

// A Session is what a key exchange yields.
type Session struct {
	Keys              seal.Keys
	LocalID, RemoteID uint32
	Remote            netip.AddrPort
	Dialled           bool
}

// Opener returns what opens a carrier for a session whose local ID is reserved.
func (r *Router) Opener(s Session) carrier.Opener {
	return func(events carrier.Events) (carrier.Carrier, error) {
		c := &Carrier{events: events, router: r, localID: s.LocalID, dialled: s.Dialled}
		var err error
		c.link, err = link.New(link.Config{
			Keys: s.Keys, LocalID: s.LocalID, RemoteID: s.RemoteID, Remote: s.Remote,
			Socket: r.cfg.Socket, Events: linkEvents{events, c}, Timeout: r.cfg.Timeout, Repeats: r.cfg.Repeats,
		})
		if err != nil {
			return nil, err
		}
		if c.lanes, err = lane.New(c.link, events); err != nil {
			c.link.Close()
			return nil, err
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.byID[s.LocalID] = c
		return c, nil
	}
}

// Route hands a sealed packet to its connection, and reports whether the ID is one of ours.
func (r *Router) Route(id uint32, sealed []byte, from netip.AddrPort) (known bool) {
	r.mu.RLock()
	c, known := r.byID[id]
	r.mu.RUnlock()
	if c != nil {
		c.receive(sealed, from)
	}
	return known
}

// Reset breaks the connection whose reset token this is, if there is one.
func (r *Router) Reset(token handshake.Token) {
	r.mu.RLock()
	c := r.byToken[token]
	r.mu.RUnlock()
	if c != nil {
		c.events.Broken(carrier.ErrReset)
	}
}

// Break tells every carrier's owner of an error, and returns how many there were.
func (r *Router) Break(err error) int {
	r.mu.RLock()
	carriers := slices.DeleteFunc(slices.Collect(maps.Values(r.byID)), func(c *Carrier) bool { return c == nil })
	r.mu.RUnlock()
	for _, c := range carriers {
		c.events.Broken(err)
	}
	return len(carriers)
}

// renew gives a dialler its reset token, unless it has a later one.
func (r *Router) renew(c *Carrier, renewal handshake.Renewal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byID[c.localID] != c || renewal.Moves < c.renewal.Moves {
		return
	}
	r.dropToken(c)
	c.renewal = renewal
	r.byToken[renewal.Token] = c
}

func (r *Router) dropToken(c *Carrier) {
	if r.byToken[c.renewal.Token] == c {
		delete(r.byToken, c.renewal.Token)
	}
}
