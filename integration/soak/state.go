package main

import (
	"fmt"
	"slices"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

// An Avatar is a player's replicated state. Calls decides Recent.
type Avatar struct {
	netid.Object
	Number int   `rep:"initial"` // counts the players that its room has had
	Calls  int   `rep:""`        // how many of the player's calls have run
	Recent []int `rep:""`
}

func register(world *replica.World) error { return replica.Register[Avatar](world, "Avatar") }

func (a *Avatar) countCall() {
	a.Calls++
	a.Recent = recent(a.Calls)
}

// recent returns a slice whose length and elements change with each call.
func recent(calls int) (numbers []int) {
	for i := range calls % 5 {
		numbers = append(numbers, calls-i)
	}
	return numbers
}

// A census is a room's state at one moment. It travels as a reply, and so does not depend on replication.
type census struct {
	Asker  int         // the number of the player that asked
	Newest int         // the highest number so far
	Calls  map[int]int // by the number of each avatar
}

// reachedBy returns an error unless a client's avatars are as the census has them, or newer.
func (c census) reachedBy(avatars []*Avatar) error {
	seen := map[int]bool{}
	for _, a := range avatars {
		calls, present := c.Calls[a.Number]
		switch {
		case seen[a.Number]:
			return fmt.Errorf("avatar %d is there twice", a.Number)
		case !present && a.Number <= c.Newest:
			return fmt.Errorf("avatar %d has outlived its player", a.Number)
		case a.Calls < calls:
			return fmt.Errorf("avatar %d is stale, with %d calls of %d", a.Number, a.Calls, calls)
		case !slices.Equal(a.Recent, recent(a.Calls)):
			return fmt.Errorf("avatar %d is in a state that the server never had", a.Number)
		}
		seen[a.Number] = true
	}
	for number := range c.Calls {
		if !seen[number] {
			return fmt.Errorf("avatar %d is missing", number)
		}
	}
	return nil
}

// A place is what a player knows of itself in a room. Calls that have had no echo may or may not have run.
type place struct{ number, echoed, sent int }

// heldIn returns an error unless the census was asked for by the same player, with each call run once.
func (p place) heldIn(c census) error {
	if c.Asker != p.number {
		return fmt.Errorf("player %d has become player %d", p.number, c.Asker)
	}
	if ran := c.Calls[p.number]; ran < p.echoed || ran > p.sent {
		return fmt.Errorf("%d of a player's calls ran, of %d sent and %d echoed", ran, p.sent, p.echoed)
	}
	return nil
}
