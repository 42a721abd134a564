package rtc

import (
	"bytes"
	"net/netip"
	"sync"

	"github.com/pion/dtls/v3/pkg/protocol"
	"github.com/pion/dtls/v3/pkg/protocol/alert"
	"github.com/pion/dtls/v3/pkg/protocol/recordlayer"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/web/internal/association"
	"github.com/farcall/farcall/web/internal/link"
)

// maxEarly is how many records are kept that come after our last flight has left, but before we have the keys.
const maxEarly = 4

// A session is one browser's DTLS connection. It is the [association.Path] of its association.
type session struct {
	server   *Server
	username username
	pipe     *association.Pipe
	stray    allowance // only the socket's reader uses it

	mu       sync.Mutex
	remote   netip.AddrPort
	exchange transport.KeyExchange // nil once the browser has shown that it has the keys too
	records  *records              // nil until we have them
	early    [][]byte
}

func newSession(server *Server, u username, from netip.AddrPort, handshake transport.Handshake) *session {
	s := &session{server: server, username: u, remote: from}
	s.pipe = association.New(s)
	s.exchange = handshake.DTLS(func(flight []byte) { server.send(flight, s.Remote()) })
	return s
}

// open runs the three handshakes: DTLS's, SCTP's and our own. The browser is told
// of a refusal, and nobody here waits for the outcome.
func (s *session) open(handshake transport.Handshake) {
	defer handshake.End()
	err := s.makeKeys()
	if err == nil {
		err = s.pipe.Accept(handshake.Context())
	}
	s.endExchange() // only SCTP's packets show that our last flight has arrived
	if err != nil {
		s.pipe.Close()
		return
	}
	_ = handshake.Accept(link.Opener(s.pipe, s.server.link))
}

func (s *session) makeKeys() error {
	state, err := s.exchange.Run() // only this goroutine changes the field
	if err != nil {
		return err
	}
	records, err := newRecords(state)
	if err != nil {
		return err
	}
	s.mu.Lock()
	early, remote := s.early, s.remote
	s.records, s.early = records, nil
	s.mu.Unlock()
	for _, record := range early {
		s.receiveRecord(record, remote)
	}
	return nil
}

// receive takes a packet from one of the session's paths.
func (s *session) receive(packet []byte, from netip.AddrPort) {
	if protocol.ContentType(packet[0]) != protocol.ContentTypeApplicationData {
		s.receiveFlight(packet, from)
	}
	split, _ := recordlayer.UnpackDatagram(packet) // a malformed packet has none
	for _, record := range split {
		s.receiveRecord(record, from)
	}
}

func (s *session) receiveFlight(packet []byte, from netip.AddrPort) {
	s.mu.Lock()
	exchange := s.exchange
	if s.records == nil { // the browser has yet to settle on a path, and nothing is authentic yet
		s.remote = from
	}
	s.mu.Unlock()
	if exchange != nil {
		exchange.Feed(packet)
	}
}

func (s *session) receiveRecord(record []byte, from netip.AddrPort) {
	o, left, ok := s.accept(record, from)
	if !ok {
		return
	}
	if left.IsValid() {
		s.pipe.Moved(left, from)
	}
	if o.content == protocol.ContentTypeAlert { // a browser sends none that it survives
		s.pipe.End()
	} else {
		s.pipe.Feed(o.plain)
	}
}

// accept opens a record. If that moves the session, it returns the address that was left.
func (s *session) accept(record []byte, from netip.AddrPort) (o opened, left netip.AddrPort, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records == nil {
		if protocol.ContentType(record[0]) == protocol.ContentTypeApplicationData && len(s.early) < maxEarly {
			s.early = append(s.early, bytes.Clone(record))
		}
		return o, left, false
	}
	if o, ok = s.records.open(record); !ok {
		return o, left, false
	}
	if newest := o.accept(); newest && from != s.remote {
		left, s.remote = s.remote, from
	}
	return o, left, true
}

// endExchange lets pion/dtls go.
func (s *session) endExchange() {
	s.mu.Lock()
	exchange := s.exchange
	s.exchange = nil
	s.mu.Unlock()
	if exchange != nil {
		exchange.Close()
	}
}

// owns reports whether a packet begins with an authentic record of this session that has not been seen.
func (s *session) owns(packet []byte) bool {
	split, _ := recordlayer.UnpackDatagram(packet)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.records == nil || len(split) == 0 {
		return false
	}
	_, ok := s.records.open(split[0])
	return ok
}

func (s *session) Remote() netip.AddrPort {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.remote
}

func (s *session) Send(packet []byte) { s.send(protocol.ContentTypeApplicationData, packet) }

func (s *session) send(content protocol.ContentType, plain []byte) {
	var record []byte
	s.mu.Lock()
	if s.records != nil {
		record = s.records.seal(content, plain)
	}
	to := s.remote
	s.mu.Unlock()
	s.server.send(record, to)
}

// Close has the browser close its channels.
func (s *session) Close() {
	s.server.sessions.remove(s)
	s.send(protocol.ContentTypeAlert, []byte{byte(alert.Warning), byte(alert.CloseNotify)})
}
