package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/farcall/farcall/examples/arena/internal/game"
	"github.com/farcall/farcall/inspect"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const maxPlayers = 64

func serve(ctx context.Context, addr string, inspectPort, killsToWin int) error {
	// An inspector shows everything to whoever can reach it, so it stays on loopback.
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", inspectPort))
	if err != nil {
		return fmt.Errorf("%w; -inspect chooses another port", err)
	}
	pages := &inspectors{url: fmt.Sprint("http://", listener.Addr())}
	web := &http.Server{Handler: pages, ReadHeaderTimeout: 5 * time.Second}
	defer web.Close()
	go web.Serve(listener) //nolint:errcheck // it ends with Close

	rpc, host, err := newHost(ctx, game.Config{
		KillsToWin: killsToWin,
		Log:        func(line string) { fmt.Println(line) },
		Opened:     pages.add,
	})
	if err != nil {
		return err
	}
	defer host.Close()
	server, err := peer.Listen(addr, rpc, peer.Config{MaxConns: maxPlayers})
	if err != nil {
		return err
	}
	defer server.Close()

	fmt.Printf("Play:      go run ./examples/arena play '%s'\n", server.DialAddr())
	fmt.Printf("Add bots:  go run ./examples/arena bots '%s'\n", server.DialAddr())
	fmt.Printf("Inspector: %s/\n", pages.url)
	<-ctx.Done()
	return nil
}

// newHost returns the game, and the RPC to give to a peer.
func newHost(ctx context.Context, cfg game.Config) (*rpc3.RPC, *room.Host, error) {
	if cfg.KillsToWin < 1 {
		return nil, nil, errors.New("-kills must be at least 1")
	}
	// A client that calls faster than this is slowed down. The rooms inherit the limit.
	rpc := rpc3.New(rpc3.Config{RateLimit: rpc3.RateLimit{PerSecond: 200}})
	host, err := game.NewHost(ctx, rpc, cfg)
	return rpc, host, err
}

// inspectors serves the lobby's inspector at /, and that of each open match at /ID.
type inspectors struct {
	url    string
	byPath sync.Map
}

func (in *inspectors) add(r *room.Room, world *replica.World) {
	path := "/"
	if mapName, isMatch := r.Info().Labels["map"]; isMatch {
		path += r.ID()
		fmt.Printf("A match on %s: %s%s\n", mapName, in.url, path)
	}
	in.byPath.Store(path, inspect.Handler(r.RPC(), world))
	context.AfterFunc(r.Context(), func() { in.byPath.Delete(path) })
}

func (in *inspectors) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if page, ok := in.byPath.Load(r.URL.Path); ok {
		page.(http.Handler).ServeHTTP(w, r)
	} else {
		http.Error(w, "no such room is open", http.StatusNotFound)
	}
}
