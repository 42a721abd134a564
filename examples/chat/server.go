package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

const maxText = 1000

var validName = regexp.MustCompile(`^[\pL\pN_-]{1,20}$`)

// A room is the server's state. Each client's calls run on a goroutine of their own.
type room struct {
	rpc *rpc3.RPC

	mu      sync.Mutex
	members map[*peer.Conn]string
}

func serve(ctx context.Context, addr string) error {
	// A client that sends faster than this is slowed down.
	rpc := rpc3.New(rpc3.Config{RateLimit: rpc3.RateLimit{PerSecond: 10, Burst: 50}})
	r := &room{rpc: rpc, members: map[*peer.Conn]string{}}
	rpc.MustRegister("Join", r.join)
	rpc.MustRegister("Say", r.say)
	rpc.MustRegister("Who", r.who)
	rpc.MustRegister(rpc3.ListFunctions, rpc.Functions) // for "farcall list"
	rpc.OnDisconnect(r.leave)

	server, err := peer.Listen(addr, rpc, peer.Config{MaxConns: 100})
	if err != nil {
		return err
	}
	if err := server.SetStatus([]byte("chat")); err != nil { // for "farcall ping"
		return errors.Join(err, server.Close())
	}
	show("Join with: go run ./examples/chat join '%s' NAME", server.DialAddr())

	<-ctx.Done()
	grace, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}

func (r *room) join(caller *rpc3.Caller, name string) error {
	if !validName.MatchString(name) {
		return errors.New("a name has 1 to 20 letters, digits, dashes or underscores")
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	switch conn := caller.Conn(); {
	case conn.Context().Err() != nil: // leave may have run already
		return context.Cause(conn.Context())
	case r.members[conn] != "":
		return errors.New("you have joined already")
	case slices.Contains(r.names(), name):
		return fmt.Errorf("%s is here already", name)
	default:
		r.members[conn] = name
		r.announce(name + " joined")
		return nil
	}
}

func (r *room) say(caller *rpc3.Caller, text string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	name, joined := r.members[caller.Conn()]
	switch {
	case !joined:
		return errors.New("join first")
	case len(text) > maxText:
		return fmt.Errorf("a message may have %d bytes, and this has %d", maxText, len(text))
	}
	r.tell("Said", name, text)
	return nil
}

func (r *room) who() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.names()
}

func (r *room) leave(conn *peer.Conn, _ error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if name, joined := r.members[conn]; joined {
		delete(r.members, conn)
		r.announce(name + " left")
	}
}

// The methods below need r.mu.

func (r *room) names() []string { return slices.Sorted(maps.Values(r.members)) }

func (r *room) announce(news string) {
	show("* %s", news)
	r.tell("Notice", news)
}

// tell calls a function on every member. Call never blocks, so holding a lock
// is safe, and gives everyone the same order.
func (r *room) tell(function string, args ...any) {
	err := r.rpc.To(slices.Collect(maps.Keys(r.members))...).Call(function, args...)
	// One who has just left is no failure: the others still get the call.
	if err != nil && !errors.Is(err, peer.ErrClosed) {
		show("! %v", err)
	}
}
