package room_test

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net/netip"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/carrier/carriertest"
	"github.com/farcall/farcall/internal/roomhook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

// A rawEnd is a carrier that the test speaks on, byte by byte.
type rawEnd struct {
	carrier.Carrier
	bundles chan []byte
}

func (e *rawEnd) Bundle(data []byte, _ bool) { e.bundles <- bytes.Clone(data) }
func (*rawEnd) Notice([]byte)                {}
func (*rawEnd) Settled(carrier.Ticket, bool) {}
func (*rawEnd) Writable()                    {}
func (*rawEnd) Moved(netip.AddrPort)         {}
func (*rawEnd) Broken(error)                 {}

func (e *rawEnd) send(bundle []byte) {
	e.Send(&carrier.Parcel{Reliable: carrier.Bundle{Data: bundle}}, nil)
}

func unhex(t *testing.T, text string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(text, " ", ""))
	require.NoError(t, err)
	return b
}

// rawClient connects to the host with a hello for wire versions 1 to newest.
func (s *scene) rawClient(newest int) *rawEnd {
	path := carriertest.Memory(netip.MustParseAddrPort("10.0.0.9:9"), netip.MustParseAddrPort("10.0.0.1:7777"))
	e := &rawEnd{bundles: make(chan []byte, 16)}
	var err error
	e.Carrier, err = path.Dialler(e)
	require.NoError(s.t, err)
	s.t.Cleanup(e.Close)
	e.Announce(unhex(s.t, fmt.Sprintf("01 00 01 01 %02x 00 00 00 00 00 00 00 09 00 00 80 80 80 02 00", newest)))
	require.NoError(s.t, transport.PeerOf(s.Server.Peer).Accept(s.t.Context(), path.Listener))
	e.Start()
	return e
}

func TestWireVectors(t *testing.T) {
	page, err := os.ReadFile("../docs/wire-rooms.md")
	require.NoError(t, err)
	rows := regexp.MustCompile("(?m)^\\| (client|host): (.*) \\| `(.*)` \\|").FindAllStringSubmatch(string(page), -1)
	require.Len(t, rows, 8)
	play(t, setup{}, func(t *testing.T, s *scene) {
		s.define(room.Kind{MaxClients: 8}, nil)
		client := s.rawClient(2)
		for _, row := range rows {
			from, name, text := row[1], row[2], row[3]
			if from == "client" {
				client.send(unhex(t, text))
				continue
			}
			got := <-client.bundles
			id := hex.EncodeToString([]byte(s.host.Rooms(anyMatch)[0].ID()))
			assert.Equal(t, unhex(t, strings.ReplaceAll(text, "ii*24", id)), got, name)
		}
	})
}

func TestWireVectorsOfAReferral(t *testing.T) {
	page, err := os.ReadFile("../docs/wire-rooms.md")
	require.NoError(t, err)
	rows := regexp.MustCompile("(?m)^\\| (?:asker|referrer): .* \\| `(.*)` \\|").FindAllStringSubmatch(string(page), -1)
	require.Len(t, rows, 2)
	playPair(t, setup{}, 8, func(t *testing.T, p *pair) {
		p.refer.Store(&roomhook.Referral{Addr: "wss://b/", Ticket: "farcall-ticket.T"})
		client := p.rawClient(2)
		client.send(unhex(t, rows[0][1]))
		assert.Equal(t, unhex(t, rows[1][1]), <-client.bundles)
	})
}

func TestABadRequestIsRefusedAndHarmsNothing(t *testing.T) {
	play(t, setup{}, func(t *testing.T, s *scene) {
		client := s.rawClient(2)
		for i, c := range []struct{ request, code string }{
			{"01", "07"}, {"01 00 01 78 ff ff 03", "07"}, {"01 00 01 78 00 01 78", "07"}, {"09 00 00 00 00", "05"}, {"03 00 00 00 00", "0a"},
		} {
			client.send(unhex(t, fmt.Sprintf("a1 %02x %s", 2*i, c.request)))
			assert.Equal(t, unhex(t, fmt.Sprintf("a2 %02x 03 %s", 2*i, c.code)), (<-client.bundles)[:4], c.request)
		}
		assert.Len(t, s.Server.Peer.Conns(), 1)
	})
}

func TestTowardWireVersionOneRoomsFailAtOnce(t *testing.T) {
	play(t, setup{}, func(t *testing.T, s *scene) {
		old := s.rawClient(1)
		conn, began := s.Server.Peer.Conns()[0], time.Now()
		_, err := room.Join(t.Context(), conn, rpc3.New(rpc3.Config{}), newMatch)
		assert.ErrorIs(t, err, peer.ErrWrongVersion)
		_, err = room.List(t.Context(), conn, anyMatch)
		assert.ErrorIs(t, err, peer.ErrWrongVersion)
		assert.Zero(t, time.Since(began))
		s.Run(time.Second)
		assert.Empty(t, old.bundles)
	})
}
