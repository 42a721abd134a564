package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/farcall/farcall/examples/arena/internal/game"
)

const (
	maxBots    = 32
	maxBotTime = time.Hour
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
			var bot game.Bot
			failures[i] = join(ctx, addr, fmt.Sprint("bot", i+1), func(client *game.Client) error {
				return client.Step(ctx, bot.Think(client.Match))
			})
		})
	}
	bots.Wait()
	return cmp.Or(failures...)
}
