//go:build js

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall/js"
	"time"

	"github.com/farcall/farcall/js/e2e/internal/yard"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
	"github.com/farcall/farcall/web"
)

// scenarios has the names of those in js/test/e2e.
var scenarios = map[string]func(*stage){
	"calls": calls, "values": values, "streams": streams, "rooms": rooms, "refusals": refusals, "shutdown": shutdown,
	"staying": staying, "loss": loss, "outage": outage, "portChange": portChange, "blockedUDP": blockedUDP, "reload": reload,
}

func expectError(err, want error) { expect(errors.Is(err, want), "got %v, want %v", err, want) }

func causeOf(conn *peer.Conn) error {
	<-conn.Context().Done()
	return context.Cause(conn.Context())
}

func calls(s *stage) {
	conn := s.connect()
	doubled := must(rpc3.Invoke[int](s.ctx, s.calls.To(conn), "Ask", 21))
	expect(doubled == 42, "the server's call to us gave %d", doubled)
	check(s.calls.To(conn).Call("Kick", "enough"))
	cause := causeOf(conn)
	expect(errors.Is(cause, peer.ErrClosedByRemote) && strings.Contains(cause.Error(), "enough"), "it ended with %v", cause)
}

func values(s *stage) {
	sent := bytes.Repeat([]byte("0123456789"), 30_000)
	got := must(rpc3.Invoke[[]byte](s.ctx, s.calls.To(s.connect()), "Echo", sent))
	expect(bytes.Equal(got, sent), "the echo differs")
}

func streams(s *stage) { s.count(s.connect()) }

func (s *stage) count(conn *peer.Conn) {
	const items = 5000
	next := 0
	for n, err := range rpc3.Stream[int](s.ctx, s.calls.To(conn), "Count", items) {
		expect(err == nil && n == next, "item %d is %d, %v", next, n, err)
		next++
	}
	expect(next == items, "the stream had %d items", next)
}

func rooms(s *stage) { enter(s.ctx, s.connect()).walkExactly(30) }

func refusals(s *stage) {
	for credentials, want := range map[string]error{"wrong": peer.ErrBadCredentials, "crowd": peer.ErrFull} {
		_, err := s.dial(peer.Credentials(credentials))
		expectError(err, want)
	}
	if s.Carrier == peer.WebRTC {
		where, hash, _ := strings.Cut(s.Addresses[s.Carrier], "#")
		_, err := web.Dial(s.ctx, s.client, where+"#"+strings.Repeat("0", len(hash)))
		expectError(err, peer.ErrWrongFingerprint)
	}
	conn := s.connect()
	order("ban")
	expectError(causeOf(conn), peer.ErrBanned)
	_, err := s.dial()
	expectError(err, peer.ErrBanned)
}

func shutdown(s *stage) {
	conn := s.connect()
	order("shutdown")
	expectError(causeOf(conn), peer.ErrClosedByRemote)
	_, err := s.dial()
	expectError(err, peer.ErrNoAnswer)
}

func staying(s *stage) {
	tickets, connections := []string{"crowd", "first", "second", "wrong"}, 0
	err := s.client.StayConnected(s.ctx, s.Addresses[s.Carrier], func(conn *peer.Conn) {
		connections++
		check(s.calls.To(conn).Call("Kick", "again"))
	}, web.Via(nil), peer.CredentialsFunc(func(context.Context) (ticket string, _ error) {
		ticket, tickets = tickets[0], tickets[1:]
		return ticket, nil
	}))
	expectError(err, peer.ErrBadCredentials)
	expect(connections == 2, "it connected %d times", connections)
}

// record makes reliable calls at the game's rate. wait checks that each arrived once, and in order.
func (s *stage) record(conn *peer.Conn, count int) (wait func()) {
	var want []int
	sent := make(chan error, 1)
	go func() {
		var err error
		for n := 0; n < count && err == nil; n++ {
			want = append(want, n)
			err = s.calls.To(conn).Call("Record", 0, n, make([]byte, 30))
			time.Sleep(time.Second / yard.Rate)
		}
		sent <- err
	}()
	return func() {
		check(<-sent)
		got := must(rpc3.Invoke[[]int](s.ctx, s.calls.To(conn), "Recorded", 0))
		expect(slices.Equal(got, want), "the server recorded %v", got)
	}
}

func loss(s *stage) {
	order("loss")
	conn := s.connect()
	p := enter(s.ctx, conn)
	recorded := s.record(conn, 180)
	p.walkExactly(180)
	recorded()
	s.count(conn)
	expect(conn.RTT() >= 45*time.Millisecond, "the round trip is %v, on a link of 50 ms", conn.RTT())
}

func outage(s *stage) {
	conn := s.connect()
	p := enter(s.ctx, conn)
	var longestSilence time.Duration
	p.onStep = func() { longestSilence = max(longestSilence, conn.Silence()) }
	order("outage")
	recorded := s.record(conn, 240)
	p.walk(240) // the server gives up inputs that are too old, which on a busy machine may be all of them
	recorded()
	expect(longestSilence > time.Second, "the longest silence was %v", longestSilence)
	p.walkExactly(30)
}

// portChange keeps the connection on WebRTC. TCP cannot, so the client makes another, and has the same walker.
func portChange(s *stage) {
	type who struct {
		ID   uint64
		Addr string
	}
	conn := s.connect(peer.Credentials("ada"))
	p := enter(s.ctx, conn)
	p.walkExactly(10)
	before := must(rpc3.Invoke[who](s.ctx, s.calls.To(conn), "Who"))
	order("rebind")
	if s.Carrier == peer.WebSocket {
		expectError(causeOf(conn), peer.ErrReset)
		conn = s.connect(peer.Credentials("ada"))
		p = enter(s.ctx, conn)
	}
	after := must(rpc3.Invoke[who](s.ctx, s.calls.To(conn), "Who"))
	expect(after.Addr != before.Addr && (after.ID == before.ID) == (s.Carrier == peer.WebRTC), "it was %v, and is %v", before, after)
	p.walkExactly(10)
	expect(p.me.X == 20, "the walker is at %v", p.me.X)
}

func blockedUDP(s *stage) {
	order("block-udp")
	_, err := web.Dial(s.ctx, s.client, s.Addresses[peer.WebRTC])
	expectError(err, peer.ErrNoAnswer)
	enter(s.ctx, s.connect()).walkExactly(10)
}

// reload is played twice: the page reloads itself halfway, and its identity brings it back.
func reload(s *stage) {
	p := enter(s.ctx, s.connect(peer.Credentials("ada")))
	storage, who := js.Global().Get("sessionStorage"), fmt.Sprint(p.me.NetworkID())
	before := storage.Call("getItem", "who")
	if before.IsNull() {
		p.walkExactly(7)
		storage.Call("setItem", "who", who)
		js.Global().Get("location").Call("reload")
		<-s.ctx.Done()
	}
	expect(before.String() == who && p.me.X == 7, "walker %s is at %v, and %s was left at 7", who, p.me.X, before)
	p.walkExactly(5)
}
