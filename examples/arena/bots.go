package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"
)

const (
	maxBots    = 32
	maxBotTime = time.Hour
	thinkTicks = 10 // a bot reacts about as fast as a person
)

// runBots plays with so many clients, each on a connection of its own. The first failure stops all.
func runBots(ctx context.Context, addr string, count int, length time.Duration) error {
	if count < 1 || count > maxBots || length <= 0 || length > maxBotTime {
		return fmt.Errorf("1 to %d bots can play, for up to %v", maxBots, maxBotTime)
	}
	ctx, stop := context.WithTimeout(ctx, length)
	defer stop()
	var bots sync.WaitGroup
	failures := make([]error, count)
	for i := range count {
		bots.Go(func() {
			defer stop()
			failures[i] = join(ctx, addr, fmt.Sprint("bot", i+1), new(bot).frame)
		})
	}
	bots.Wait()
	return cmp.Or(failures...)
}

// A bot knows what a person's client knows: the map, and whatever is in sight.
type bot struct {
	goal vec
	wait int
}

func (b *bot) frame(g *game, me *Player) error {
	if !elapsed(&b.wait) {
		return nil
	}
	b.wait = thinkTicks/2 + rand.N(thinkTicks)

	aim := still
	if enemy := g.nearestEnemy(me, me.Pos); enemy != nil {
		b.goal = enemy.Pos
		way := enemy.Pos.minus(me.Pos)
		if inLine := min(way.X*way.X, way.Y*way.Y) <= 1; inLine && rand.N(2) == 0 { // it gives people a chance
			aim = best(func(d vec) int { return way.minus(d).squared() })
		}
	} else if b.goal == still || b.goal.minus(me.Pos).squared() < 9 || rand.N(20) == 0 {
		b.goal = randomCell()
	}

	whim := rand.N(4) == 0 // gets a bot out of corners, and makes it harder to hit
	heading := best(func(d vec) int {
		switch next := me.Pos.plus(d); {
		case g.blocked(next):
			return math.MaxInt
		case whim:
			return rand.N(100)
		default:
			return b.goal.minus(next).squared()
		}
	})
	return errors.Join(g.world.Call(me, "Steer", heading), g.world.Call(&me.gun, "Fire", aim))
}

// best returns the direction that costs least.
func best(cost func(vec) int) vec {
	return slices.MinFunc(directions, func(a, b vec) int { return cmp.Compare(cost(a), cost(b)) })
}
