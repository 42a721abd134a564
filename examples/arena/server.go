package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"regexp"
	"time"

	"github.com/farcall/farcall/inspect"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

const maxPlayers = 64

var validName = regexp.MustCompile(`^[\pL\pN_-]{1,12}$`)

func serve(ctx context.Context, addr string, inspectPort int) error {
	// A client that calls faster than this is slowed down.
	g, err := newServer(rpc3.New(rpc3.Config{Polled: true, RateLimit: rpc3.RateLimit{PerSecond: 200}}))
	if err != nil {
		return err
	}
	server, err := peer.Listen(addr, g.rpc, peer.Config{MaxConns: maxPlayers})
	if err != nil {
		return err
	}
	defer server.Close()

	// The inspector shows everything to whoever can reach it, so it stays on loopback.
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", inspectPort))
	if err != nil {
		return fmt.Errorf("%w; -inspect chooses another port", err)
	}
	web := &http.Server{Handler: inspect.Handler(g.rpc, g.world), ReadHeaderTimeout: 5 * time.Second}
	defer web.Close()
	go web.Serve(listener) //nolint:errcheck // it ends with Close

	fmt.Printf("Play:      go run ./examples/arena play '%s'\n", server.DialAddr())
	fmt.Printf("Add bots:  go run ./examples/arena bots '%s'\n", server.DialAddr())
	fmt.Printf("Inspector: http://%s/\n", listener.Addr())
	return g.loop(ctx, g.simulate)
}

func newServer(rpc *rpc3.RPC) (*game, error) {
	g, err := newGame(rpc, replica.NewServer)
	if err != nil {
		return nil, err
	}
	rpc.OnDisconnect(g.leave)
	return g, rpc.Register("Enter", g.enter)
}

// enter gives the caller a player.
func (g *game) enter(caller *rpc3.Caller, name string) error {
	client := g.world.Client(caller.Conn())
	if _, playing := g.board.Rows[client.ID()]; playing {
		return errors.New("you are playing already")
	}
	if !validName.MatchString(name) {
		return errors.New("a name has 1 to 12 letters, digits, dashes or underscores")
	}
	p := &Player{Name: name}
	if _, err := g.world.Spawn(p, replica.OwnedBy(client), replica.WithItems(&p.gun, &p.shield)); err != nil {
		return err
	}
	g.revive(p)
	g.board.add(p, 0, 0)
	g.announce("%s joined", name)
	return nil
}

// leave clears a client's score. What the client owns is despawned without our help.
func (g *game) leave(conn *peer.Conn, _ error) {
	id := g.world.Client(conn).ID()
	if row, playing := g.board.Rows[id]; playing {
		delete(g.board.Rows, id)
		g.announce("%s left", row.Name)
	}
}
