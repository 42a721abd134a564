package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/farcall/farcall/internal/carrier"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/web/internal/link"
)

// Dial is like [peer.Peer.Dial], and also takes the "ws://" or "wss://" URL of a
// [Gateway]. In a browser, under GOOS=js, it takes such a URL or the gateway's Addr.
//
// Outside a browser, client's RootCAs and InsecureSkipVerify apply to "wss://", and
// so does the proxy that the environment names. "ws://" is not encrypted.
func Dial(ctx context.Context, client *peer.Peer, addr string, opts ...peer.DialOption) (*peer.Conn, error) {
	if client == nil {
		return nil, errors.New("web: the peer is nil")
	}
	return client.Dial(ctx, addr, append([]peer.DialOption{Via(nil)}, opts...)...)
}

// Via lets [peer.Peer.Dial], Redial and StayConnected take the addresses that [Dial]
// takes. If httpClient is not nil it opens the WebSocket, and its own settings for TLS,
// proxies and redirects take the place of Dial's. A browser ignores it.
func Via(httpClient *http.Client) peer.DialOption {
	return transport.Via(func(ctx context.Context, addr string, s transport.Settings) (transport.Path, error) {
		if strings.HasPrefix(addr, rtcScheme) {
			return dialRTC(ctx, addr, s)
		}
		return dialSocket(ctx, addr, s, httpClient)
	}).(peer.DialOption)
}

func dialRTC(ctx context.Context, addr string, s transport.Settings) (transport.Path, error) {
	a, err := parseRTCAddress(addr)
	if err != nil {
		return transport.Path{}, err
	}
	pipe, err := openChannels(ctx, a)
	if err != nil {
		return transport.Path{}, err
	}
	cfg := link.Config{Name: carrier.WebRTC, Dialled: true, Timeout: s.Timeout}
	return transport.Path{Open: link.Opener(pipe, cfg), Addr: rtcScheme + a.where.String()}, nil
}

func dialSocket(ctx context.Context, addr string, s transport.Settings, httpClient *http.Client) (transport.Path, error) {
	u, err := url.Parse(addr)
	if err != nil || u.Scheme != "ws" && u.Scheme != "wss" || u.Host == "" || u.Fragment != "" {
		return transport.Path{}, errors.New(`want "ws://host/path", "wss://host/path" or, in a browser, "webrtc://IP:port#hash"`)
	}
	pipe, err := openSocket(ctx, u, s, httpClient)
	if err != nil {
		return transport.Path{}, err
	}
	cfg := link.Config{Name: carrier.WebSocket, Dialled: true, Timeout: s.Timeout}
	return transport.Path{Open: link.Opener(pipe, cfg), Addr: u.Scheme + "://" + u.Host + u.EscapedPath()}, nil
}
