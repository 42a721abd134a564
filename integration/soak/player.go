package main

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

var anyMatch = room.Query{Kind: matchKind, Create: true}

// A player is a client that plays in rooms.
type player struct {
	*crowd
	route route
	conn  connection
	game  *game
}

// visitAsPlayer is a player's life. Half of the players have an identity, and the others only their tokens to come back by.
func visitAsPlayer(ctx context.Context, c *crowd) error {
	p := &player{crowd: c, route: route{webSocket: chance(c.webSocket)}}
	if chance(0.5) {
		p.route.identity = cryptorand.Text()
	}
	var err error
	p.conn, err = c.arrive(ctx, c.newRPC(rpc3.Config{}), p.route)
	if err != nil {
		return err
	}
	defer func() { c.fault(p.conn.hangUp()) }()

	err = p.enter(anyMatch)
	for {
		err = p.playOn(ctx, err)
		if err != nil || over(ctx) || !chance(c.cuts) {
			break
		}
		if chance(0.25) {
			p.conn.line.cut.Store(true)
			p.conn.Abort(peer.ErrTimeout)
			c.count(vanished)
			return nil
		}
		err = p.comeBack(ctx)
	}
	if err == nil {
		c.count(lasted)
	}
	return err
}

// enter starts a new game.
func (p *player) enter(q room.Query) (err error) {
	p.game, err = newGame(p.crowd)
	if err != nil {
		return err
	}
	return p.game.enter(p.conn.Conn, q)
}

// playOn plays for a random time, from room to room, and ends with all its calls echoed.
// err is the outcome of entering the present room, which may have ended already.
func (p *player) playOn(ctx context.Context, err error) error {
	ctx, cancel := context.WithTimeout(ctx, rand.N(p.stay))
	defer cancel()
	for {
		if err == nil {
			err = p.game.play(ctx)
		}
		if err == nil {
			err = p.game.settle()
		}
		next, isMove := room.Next(err)
		switch {
		case isMove:
			p.count(moved)
			err = p.follow(next)
		case errors.Is(err, peer.ErrClosedByRemote) && p.conn.Context().Err() == nil && p.game.ended():
			p.count(closedOut)
			err = p.enter(anyMatch)
		default:
			return err
		}
	}
}

// follow takes the seat that a move has reserved.
func (p *player) follow(next room.Query) error {
	previous := p.game
	err := p.enter(next)
	if isGone(err) && previous.endedBefore(time.Now().Add(-p.stay/4)) { // so slow that the next match may be over too
		return p.enter(anyMatch)
	}
	return err
}

// comeBack cuts the line with calls on their way, waits, and joins the same room from a new socket.
func (p *player) comeBack(ctx context.Context) error {
	late := chance(0.25)
	outage := rand.N(p.linger / 2)
	if late {
		outage = p.timeout + p.linger + p.timeout/2 // to be noticed, to linger, and to spare
	}
	g, began := p.game, time.Now()
	avatar := g.avatar()
	_ = g.calls.next().send(g.rpc.To(g.inside), "Echo") // the place allows for its failure
	if err := p.redialAfter(ctx, outage); err != nil {
		return err
	}
	before := g.place()
	err := g.enter(p.conn.Conn, room.Query{ID: g.room().ID})
	away := time.Since(began)
	// On a starved machine, one that meant to be in time may not be. Its place may then have gone at either end.
	slow := !late && away > p.linger
	switch {
	case isGone(err) && (g.ended() || p.sinceRestart() < away+p.timeout):
		p.count(cameToNothing)
		return p.enter(anyMatch)
	case (late || slow) && (isGone(err) || errors.Is(err, peer.ErrFull)): // the room closed for want of players, or gave the seat away
		p.count(cameLate)
		return p.enter(anyMatch)
	case err != nil:
		return fmt.Errorf("back after %v: %w", away, err)
	case late && g.first.Asker == before.number:
		return errors.New("a player kept its place past Linger")
	case late:
		p.count(cameLate)
		return nil
	case slow:
		p.count(cameSlowly)
		return nil
	case g.ended(): // a move may have taken its place
		return nil
	}
	if err := before.heldIn(g.first); err != nil {
		return fmt.Errorf("back after %v: %w", away, err)
	}
	if g.avatar() != avatar {
		return fmt.Errorf("back after %v, a player's world has not kept its avatar", away)
	}
	p.count(returned)
	return nil
}

// redialAfter cuts the line, runs the game through the outage, and dials again.
func (p *player) redialAfter(ctx context.Context, outage time.Duration) error {
	p.conn.line.cut.Store(true)
	for end := time.Now().Add(outage); time.Now().Before(end) && !over(ctx); time.Sleep(frame) {
		p.game.step()
	}
	p.conn.Abort(peer.ErrTimeout)
	p.fault(p.conn.hangUp())
	p.game.step()
	if over(ctx) {
		return errRunOver
	}
	if p.route.identity != "" { // a token is shown only where it came from
		p.route.webSocket = chance(p.webSocket)
	}
	conn, err := p.dial(ctx, p.newRPC(rpc3.Config{}), p.route)
	if err == nil {
		p.conn = conn
	}
	return err
}

// isGone reports whether a join failed because the room has closed, or is about to.
func isGone(err error) bool {
	return errors.Is(err, room.ErrNotFound) || errors.Is(err, peer.ErrNotAccepting)
}
