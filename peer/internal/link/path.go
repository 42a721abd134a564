package link

import (
	"crypto/rand"
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/farcall/farcall/peer/internal/congestion"
	"github.com/farcall/farcall/peer/internal/seal"
)

const (
	challengeInterval = 50 * time.Millisecond
	challengeSize     = seal.Overhead + 1 + 8
)

// A path is where the other end is. An authentic packet from elsewhere may be
// a copy with a forged source, so an address gets nothing but a challenge
// until it has answered one.
type path struct {
	remote      netip.AddrPort
	candidate   netip.AddrPort
	challenge   uint64
	allowance   int           // bytes that the candidate has sent us, and we have not sent it
	challengeAt time.Duration // the earliest time for the next
}

// followPath handles a packet's part in a change of address. It returns the
// new address once that is verified.
func (l *Link) followPath(in *records, from netip.AddrPort, size int, newest bool) (moved netip.AddrPort) {
	p := &l.path
	if in.has(recordChallenge) {
		l.finish(appendUint64(l.blank(), recordResponse, in.challenge), false)
		l.flush()
	}
	if in.has(recordResponse) && p.candidate.IsValid() && in.response == p.challenge {
		l.flush()
		if p.candidate.Addr() != p.remote.Addr() {
			l.window = congestion.New()
		}
		p.remote, p.candidate = p.candidate, netip.AddrPort{}
		l.ping(l.heardAt) // finds out what went to the old address
		return p.remote
	}
	if from == p.remote || !newest {
		return netip.AddrPort{}
	}
	if from != p.candidate {
		var random [8]byte
		rand.Read(random[:])
		p.candidate, p.challenge, p.allowance = from, binary.BigEndian.Uint64(random[:]), 0
	}
	if p.allowance = min(p.allowance+size, MaxPacket); p.allowance < challengeSize || l.heardAt < p.challengeAt {
		return netip.AddrPort{}
	}
	p.allowance -= challengeSize
	p.challengeAt = l.heardAt + challengeInterval
	l.flush()
	sealed, _ := l.seal(appendUint64(l.blank(), recordChallenge, p.challenge), false)
	l.socket.Send(sealed, len(sealed), from)
	l.flush()
	return netip.AddrPort{}
}
