package stack

import (
	"io"
	"net"
	"slices"

	"github.com/pion/sctp"

	"github.com/farcall/farcall/bench/internal/harness"
)

// sctpMessage is pion/sctp's default limit on a message.
const sctpMessage = 64 << 10

// SCTP is one pion/sctp stream straight on UDP, for one client, with no
// encryption and no checksum. Its timeouts are shortened from a second and a
// minute, which suit no game.
var SCTP = Transport{
	listen: func(socket net.PacketConn, serve func(io.ReadWriter)) error {
		go func() {
			association, err := sctp.ServerWithOptions(sctpOptions[sctp.ServerOption](newPipe(socket, nil))...)
			harness.Check(err)
			stream, err := association.AcceptStream()
			harness.Check(err)
			serve(sctpStream{stream})
		}()
		return nil
	},
	dial: func(socket net.PacketConn, server net.Addr) (io.ReadWriter, error) {
		association, err := sctp.ClientWithOptions(sctpOptions[sctp.ClientOption](newPipe(socket, server))...)
		if err != nil {
			return nil, err
		}
		stream, err := association.OpenStream(0, sctp.PayloadTypeWebRTCBinary)
		return sctpStream{stream}, err
	},
}

// sctpOptions returns the same options as a client's or a server's.
func sctpOptions[Option any](conn net.Conn) []Option {
	var options []Option
	for _, o := range []sctp.AssociationOption{
		sctp.WithNetConn(conn), sctp.WithEnableZeroChecksum(true),
		sctp.WithRTOMin(60), sctp.WithRTOMax(1000), sctp.WithMinCwnd(32 << 10),
		sctp.WithMaxReceiveBufferSize(2 << 20), sctp.WithEnableInterleaving(false), // as Farcall has them
	} {
		options = append(options, o.(Option))
	}
	return options
}

// An sctpStream splits long writes into messages.
type sctpStream struct{ *sctp.Stream }

func (s sctpStream) Write(b []byte) (n int, err error) {
	for msg := range slices.Chunk(b, sctpMessage) {
		if _, err := s.Stream.Write(msg); err != nil {
			return n, err
		}
		n += len(msg)
	}
	return n, nil
}
