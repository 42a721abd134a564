//go:build !js

package web_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/netip"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/carrier/carriertest"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web/internal/link"
	"github.com/farcall/farcall/web/internal/rtc"
	"github.com/farcall/farcall/web/internal/webtest"
	"github.com/farcall/farcall/web/internal/ws"
)

func TestWebSocketIsACarrier(t *testing.T) {
	carriertest.Run(t, func(t *testing.T, _ bool) carriertest.Pair {
		accepted := make(chan *websocket.Conn, 1)
		tcp := &webtest.TCP{Delay: 10 * time.Millisecond}
		tcp.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn, err := websocket.Accept(w, r, nil)
			assert.NoError(t, err)
			accepted <- conn
		}))
		dialled, _, err := websocket.Dial(t.Context(), "ws://server/", &websocket.DialOptions{HTTPClient: tcp.Client("10.0.0.2")}) //nolint:bodyclose // Dial does
		require.NoError(t, err)
		opener := func(conn *websocket.Conn) carrier.Opener {
			return link.Opener(ws.New(conn, netip.AddrPort{}), link.Config{Name: carrier.WebSocket, Timeout: carriertest.Timeout})
		}
		return carriertest.Pair{Dialler: opener(dialled), Listener: opener(<-accepted), Cut: tcp.Cut}
	})
}

// A sideDoor hands out the carriers that a door would have greeted.
type sideDoor struct {
	transport.Door
	openers chan carrier.Opener
}

func (d sideDoor) Begin(from netip.AddrPort) (transport.Handshake, error) {
	h, err := d.Door.Begin(from)
	return sideHandshake{h, d.openers}, err
}

type sideHandshake struct {
	transport.Handshake
	openers chan carrier.Opener
}

func (h sideHandshake) Accept(open carrier.Opener) error {
	h.openers <- open
	return nil
}

func TestWebRTCIsACarrier(t *testing.T) {
	carriertest.Run(t, func(t *testing.T, rough bool) carriertest.Pair {
		path := netsim.Link{Delay: 10 * time.Millisecond}
		network := netsim.New(1, path)
		p := transport.PeerOf(newPeer(t, network, serverAddr, rpc3.New(rpc3.Config{}), peer.Config{}))
		door := sideDoor{p.NewDoor(), make(chan carrier.Opener, 1)}
		require.NoError(t, p.ShareSocket(rtc.NewServer(p.Socket(), door, carriertest.Timeout).Receive))
		addr := fmt.Sprintf("webrtc://%s#%x", serverAddr, sha256.Sum256(p.Certificate()))
		dialler, err := webtest.NewBrowser(network).Connect(t.Context(), "10.0.0.2:2", addr, carriertest.Timeout)
		require.NoError(t, err)
		if rough {
			path.Jitter, path.Loss, path.Duplicate, path.Reorder = 3*time.Millisecond, 0.15, 0.1, 0.2
			network.SetLink(path)
		}
		return carriertest.Pair{Dialler: dialler, Listener: <-door.openers, Cut: func(cut bool) { partition(network, cut) }}
	})
}
