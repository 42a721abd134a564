package main

import (
	"context"
	"embed"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/farcall/farcall/examples/arena/internal/game"
	"github.com/farcall/farcall/examples/arena/internal/lag"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/web"
)

// The page is served as it is written. Nothing builds it.
//
//go:embed page/*.html page/*.css page/*.js
var pageFiles embed.FS

type webConfig struct {
	addr string
	bots int
	link lag.Link
	game game.Config
}

// serverInfo is what the page fetches before it connects.
type serverInfo struct {
	WebRTC string `json:"webrtc"`
	UDP    string `json:"udp"`  // for a terminal
	Link   string `json:"link"` // the delay and loss in words, if there is any
}

// serveWeb runs the game for browsers and terminals, with bots of its own. It prints the page's address to out.
func serveWeb(ctx context.Context, cfg webConfig, out io.Writer) error {
	if cfg.bots < 0 || cfg.bots > maxBots {
		return fmt.Errorf("-bots takes 0 to %d", maxBots)
	}
	if err := cfg.link.Check(); err != nil {
		return err
	}
	rpc, host, err := newHost(ctx, cfg.game)
	if err != nil {
		return err
	}
	defer host.Close()

	// With no lag to add, peer.Listen and net.Listen are all that a server needs.
	listener, socket, err := cfg.link.Listen(cfg.addr)
	if err != nil {
		return fmt.Errorf("%w; -addr chooses another address", err)
	}
	defer listener.Close()
	server, err := peer.New(socket, rpc, peer.Config{MaxConns: maxPlayers})
	if err != nil {
		return err
	}
	defer server.Close()
	gateway, err := web.Accept(server, web.Config{})
	if err != nil {
		return err
	}
	site, err := newSite(gateway, serverInfo{WebRTC: gateway.Addr(), UDP: server.DialAddr(), Link: cfg.link.String()})
	if err != nil {
		return err
	}
	defer site.Close()
	address, err := pageURL(gateway, listener)
	if err != nil {
		return err
	}

	failed := make(chan error, 1)
	go func() { failed <- site.Serve(listener) }()
	if cfg.bots > 0 {
		go func() {
			if err := runBots(ctx, server.DialAddr(), cfg.bots, maxBotTime); err != nil {
				fmt.Fprintln(out, "The bots have stopped:", plain(err.Error()))
			}
		}()
	}
	fmt.Fprintln(out, "Open", address)
	select {
	case <-ctx.Done():
		return nil
	case err := <-failed:
		return err
	}
}

func newSite(gateway *web.Gateway, info serverInfo) (*http.Server, error) {
	page, err := fs.Sub(pageFiles, "page")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	mux.Handle("GET /", http.FileServerFS(page))
	mux.Handle("GET /farcall/", gateway) // WebSocket, and the client's script
	mux.HandleFunc("GET /server.json", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store") // the addresses change at each start
		_ = json.NewEncoder(w).Encode(info)         // it fails only if the browser has gone
	})
	return &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, nil
}

// pageURL takes its host from the gateway, which finds the machine's own if -addr names none.
func pageURL(gateway *web.Gateway, listener net.Listener) (string, error) {
	public, err := url.Parse(gateway.Addr())
	if err != nil {
		return "", err
	}
	_, port, err := net.SplitHostPort(listener.Addr().String())
	return "http://" + net.JoinHostPort(public.Hostname(), port) + "/", err
}
