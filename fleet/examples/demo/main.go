// Demo runs a fleet of three servers in one process, with an embedded NATS server. Bots join
// matches through the first server, the rooms spread over all three, and one server then leaves.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/farcall/farcall/fleet"
)

const (
	botCount  = 24
	matchSize = 4
)

func main() {
	ctx, cancel := context.WithTimeout(context.Background(), 25*time.Second)
	err := run(ctx, os.Stdout)
	cancel()
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, out io.Writer) (err error) {
	var servers []*server
	defer func() {
		for _, s := range slices.Backward(servers) {
			err = errors.Join(err, s.stop(ctx))
		}
	}()
	names, url := map[string]string{}, "" // the first server embeds NATS, and the others use that
	for _, name := range []string{"amber", "birch", "cedar"} {
		s, err := startServer(ctx, url)
		if err != nil {
			return err
		}
		servers, names[s.member.ID()], url = append(servers, s), name, s.member.URL()
	}
	first, last := servers[0], servers[2]
	show := func(title string, servers, players int) error {
		return showFleet(ctx, out, first.member, names, title, servers, players)
	}
	if err := show("Three servers have joined the fleet.", 3, 0); err != nil {
		return err
	}

	var bots []*bot
	defer func() {
		for _, b := range bots {
			err = errors.Join(err, b.stop())
		}
	}()
	for i := range botCount {
		b, err := startBot(ctx, fmt.Sprint("bot", i), first.peer.DialAddr())
		if err != nil {
			return err
		}
		bots = append(bots, b)
		time.Sleep(50 * time.Millisecond)
	}
	if err := show(fmt.Sprintf("%d bots have asked amber for a match.", botCount), 3, botCount); err != nil {
		return err
	}

	servers = servers[:2]
	if err := last.stop(ctx); err != nil {
		return err
	}
	return show("cedar has drained and left. Its bots have found new matches.", 2, botCount)
}

// showFleet waits until a member lists so many servers and players, and prints them.
func showFleet(ctx context.Context, out io.Writer, member *fleet.Member, names map[string]string, title string, servers, players int) error {
	for {
		var lines []string
		seated := 0
		for _, s := range member.Servers() {
			seated += s.Clients
			lines = append(lines, fmt.Sprintf("  %s  rooms %d  players %2d  %s", names[s.ID], s.Rooms, s.Clients, strings.Repeat("#", s.Clients)))
		}
		if len(lines) == servers && seated == players {
			slices.Sort(lines)
			_, err := fmt.Fprintf(out, "%s\n%s\n\n", title, strings.Join(lines, "\n"))
			return err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("the fleet has %d servers and %d players, not %d and %d", len(lines), seated, servers, players)
		case <-time.After(100 * time.Millisecond):
		}
	}
}
