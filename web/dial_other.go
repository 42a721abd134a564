//go:build !js

package web

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/netip"
	"net/url"

	"github.com/coder/websocket"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/web/internal/link"
	"github.com/farcall/farcall/web/internal/ws"
)

func openChannels(context.Context, rtcAddress) (link.Pipe, error) {
	return nil, errors.New("only a browser dials WebRTC; dial the same port with the peer's DialAddr")
}

func openSocket(ctx context.Context, u *url.URL, s transport.Settings, client *http.Client) (link.Pipe, error) {
	if client == nil {
		own := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: s.TLS}
		defer own.CloseIdleConnections()
		client = &http.Client{
			Transport: own,
			// A redirect would have the credentials sent to a server that the caller did not name.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		}
	}
	var remote netip.AddrPort
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		remote, _ = netip.ParseAddrPort(got.Conn.RemoteAddr().String()) // it stays zero on another kind of network
	}})
	conn, response, err := websocket.Dial(ctx, u.String(), &websocket.DialOptions{HTTPClient: client}) //nolint:bodyclose // Dial does
	if err != nil {
		return nil, socketError(response, err)
	}
	return ws.New(conn, remote), nil
}

// socketError gives a failure the kind by which Redial tells whether to try again.
func socketError(response *http.Response, err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w: %w", peer.ErrUntrusted, err)
	}
	switch {
	case response == nil:
		return fmt.Errorf("%w: %w", peer.ErrNoAnswer, err)
	case response.StatusCode >= http.StatusInternalServerError, response.StatusCode == http.StatusTooManyRequests:
		kind := cmp.Or(refusals[response.Header.Get(refusalHeader)], peer.ErrNotAccepting)
		return fmt.Errorf("%w: HTTP status %d", kind, response.StatusCode)
	}
	return fmt.Errorf("no gateway answers there: %w", err)
}
