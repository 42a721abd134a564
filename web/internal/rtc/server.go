// Package rtc accepts WebRTC data channels on a UDP socket that it shares, with no
// ICE agent and no signalling. It answers STUN, has the peer make the DTLS keys,
// and hands each session's packets to an SCTP association.
package rtc

import (
	"net/netip"
	"time"

	"github.com/pion/stun/v4"
	"golang.org/x/time/rate"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/web/internal/link"
)

const (
	// maxPacket is the longest UDP payload that is taken. Browsers keep under IPv6's least MTU, but for a ClientHello.
	maxPacket = 1500
	// A record from an unknown port is tried on at most maxTrials sessions of its host, and trialRate times a second in all.
	maxTrials = 16
	trialRate = 20_000
)

// A Server is for the socket's reader alone.
type Server struct {
	socket   transport.Socket
	door     transport.Door
	link     link.Config
	sessions *table
	verifier *verifier
	trials   *rate.Limiter
}

// NewServer returns a server that lets its connections in by door. They break after a silence of timeout.
func NewServer(socket transport.Socket, door transport.Door, timeout time.Duration) *Server {
	return &Server{
		socket: socket, door: door, link: link.Config{Name: carrier.WebRTC, Timeout: timeout},
		sessions: newTable(), verifier: newVerifier(), trials: rate.NewLimiter(trialRate, trialRate/10),
	}
}

// Receive reports whether a packet is WebRTC's. It does not block, nor keep data.
func (s *Server) Receive(data []byte, from netip.AddrPort) (taken bool) {
	switch {
	case len(data) > maxPacket:
		return false
	case isDTLS(data):
		s.receiveDTLS(data, from)
	case isSTUN(data):
		s.receiveSTUN(data, from)
	default:
		return false
	}
	return true
}

// send ignores a failure: the packet is lost, like any other.
func (s *Server) send(data []byte, to netip.AddrPort) {
	if len(data) > 0 {
		_ = s.socket.Write(data, to)
	}
}

func (s *Server) receiveSTUN(data []byte, from netip.AddrPort) {
	m := &stun.Message{Raw: data}
	if m.Decode() != nil {
		return
	}
	switch m.Type {
	case stun.BindingRequest:
		s.answer(m, from)
	case stun.BindingSuccess, stun.BindingError: // either will do, if it is signed
		s.verifier.answered(m, from)
	}
}

// answer never sends more than the request had, as even a known address can be forged.
func (s *Server) answer(request *stun.Message, from netip.AddrPort) {
	u, ok := usernameOf(request)
	if !ok {
		return
	}
	var answer []byte
	switch known := s.sessions.at(from); {
	case known != nil && known.username.name == u.name:
		answer = success(request, u, from)
	case !s.verifier.verified(u, from):
		answer = s.verifier.challenge(u, from)
	case s.sessions.addPath(u.name, from) || s.begin(u, from):
		answer = success(request, u, from)
	}
	if len(answer) <= len(request.Raw) {
		s.send(answer, from)
	}
}

// begin starts a session, if there is room. If not, a later request may find some.
func (s *Server) begin(u username, from netip.AddrPort) bool {
	handshake, err := s.door.Begin(from)
	if err != nil {
		return false
	}
	session := newSession(s, u, from, handshake)
	s.sessions.add(session, from)
	go session.open(handshake)
	return true
}

func (s *Server) receiveDTLS(data []byte, from netip.AddrPort) {
	if session := s.sessions.at(from); session != nil {
		session.receive(data, from)
		return
	}
	// A NAT may have given a browser another port. It would tell us only with its next
	// consent check, seconds later, and a record names no session. But only one can open it.
	for _, session := range s.sessions.near(from.Addr(), maxTrials) {
		if !s.trials.Allow() {
			return
		}
		if session.owns(data) {
			s.follow(session, data, from)
			return
		}
	}
}

// follow takes an authentic packet from a new address. It may be a copy with a forged source.
func (s *Server) follow(session *session, data []byte, from netip.AddrPort) {
	u := session.username
	if s.verifier.verified(u, from) && s.sessions.addPath(u.name, from) {
		session.receive(data, from)
		return
	}
	challenge := s.verifier.challenge(u, from)
	if session.stray.earn(from, len(data), len(challenge)) {
		s.send(challenge, from)
	}
}

// An allowance counts the bytes that an unverified address has sent, and not been sent.
type allowance struct {
	addr  netip.AddrPort
	bytes int
}

// earn takes the bytes that have come, and reports whether they now pay for cost.
func (a *allowance) earn(from netip.AddrPort, bytes, cost int) bool {
	if from != a.addr {
		*a = allowance{addr: from}
	}
	a.bytes += bytes
	if a.bytes < cost {
		return false
	}
	a.bytes = 0
	return true
}
