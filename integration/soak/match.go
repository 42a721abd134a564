package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/internal/sleep"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

const (
	matchKind = "match"
	seats     = 8
	tickRate  = 10
	endLabel  = "end" // when the match ends, in RFC 3339
)

// A league is the server's rooms. Each holds one match, of a random length.
type league struct {
	settings
	host  *room.Host
	fault func(error)

	opened  atomic.Int64
	players atomic.Int64 // who have joined a world, and not left it
}

func (l *league) define() error {
	return l.host.Define(matchKind, room.Kind{
		Open: l.open, MaxClients: seats, Rate: tickRate, EmptyTimeout: l.Stay / 10, StallTimeout: l.Timeout,
	})
}

func (l *league) open(r *room.Room) (tick func() error, err error) {
	world, err := replica.NewServer(r.RPC(), replica.Config{Linger: l.Linger})
	if err != nil {
		return nil, err
	}
	l.opened.Add(1)
	m := &match{league: l, room: r, world: world}
	world.OnJoin(m.join)
	world.OnLeave(func(*replica.Client, error) { l.players.Add(-1) })
	r.RPC().OnError(func(_ *peer.Conn, err error) { l.fault(err) })
	end := time.Now().Add(l.Stay/2 + rand.N(2*l.Stay))
	go m.endAt(end)
	return world.Tick, errors.Join(
		register(world),
		r.RPC().Register("Echo", m.echo),
		r.RPC().Register("Census", m.census),
		r.SetLabels(map[string]string{endLabel: end.Format(time.RFC3339Nano)}),
	)
}

// A match is the game in one room.
type match struct {
	*league
	room   *room.Room
	world  *replica.World
	newest int // the number of the last player to join
}

func (m *match) join(c *replica.Client) {
	m.players.Add(1)
	m.newest++
	avatar := &Avatar{Number: m.newest}
	c.SetValue(avatar)
	_, err := m.world.Spawn(avatar, replica.OwnedBy(c))
	m.fault(err)
	if len(m.room.RPC().Conns()) > seats {
		m.fault(fmt.Errorf("a room has more than %d clients", seats))
	}
}

// avatarOf returns nil if the caller has left since it called.
func (m *match) avatarOf(caller *rpc3.Caller) *Avatar {
	c := m.world.Client(caller.Conn())
	if c == nil {
		return nil
	}
	avatar, _ := c.Value().(*Avatar)
	return avatar
}

func (m *match) echo(caller *rpc3.Caller, c call) error {
	if avatar := m.avatarOf(caller); avatar != nil {
		avatar.countCall()
	}
	return echo(m.room.RPC(), caller, c)
}

func (m *match) census(caller *rpc3.Caller) census {
	c := census{Newest: m.newest, Calls: map[int]int{}}
	if avatar := m.avatarOf(caller); avatar != nil {
		c.Asker = avatar.Number
	}
	for avatar := range replica.All[Avatar](m.world) {
		c.Calls[avatar.Number] = avatar.Calls
	}
	return c
}

// endAt closes the room. Half of the rooms first move their players on to a new one.
func (m *match) endAt(end time.Time) {
	if !sleep.For(time.Until(end), m.room.Context().Done()) {
		if cause := context.Cause(m.room.Context()); !errors.Is(cause, room.ErrClosed) {
			m.fault(cause)
		}
		return
	}
	defer m.room.Close()
	m.room.SetLocked(true)
	if chance(0.5) {
		return
	}
	party := m.room.RPC().Conns()
	next, err := m.host.CreateFor(context.Background(), matchKind, nil, party...)
	if err == nil {
		err = m.room.Move(next, party...)
	}
	// A player may leave meanwhile, and a room that is empty may close.
	if !errors.Is(err, peer.ErrClosed) && !errors.Is(err, room.ErrClosed) {
		m.fault(err)
	}
}
