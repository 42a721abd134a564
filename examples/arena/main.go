// Arena is a shooter to play in a browser or a terminal, against bots and other people.
//
//	go run ./examples/arena web [-addr 127.0.0.1:8080] [-bots 4] [-delay 75ms] [-loss 5%] [-kills 10]
//
// That prints an address to open. Give it -addr :8080 for a phone or another machine to
// join. -delay and -loss spoil every player's link in each direction, and the page has
// switches for what hides that. Its lobby shows the command that joins from a terminal.
//
// With no browser:
//
//	go run ./examples/arena server [-addr 127.0.0.1:7777] [-inspect 6060] [-kills 10]
//	go run ./examples/arena bots [-n 4] [-for 10m] ADDR#FINGERPRINT
//	go run ./examples/arena play [-name NAME] ADDR#FINGERPRINT
//
// The server prints the other two commands, and the address of its inspector.
// Give it -addr :7777 for other machines to join.
//
// A player goes straight into a match that has a free seat, and M shows the lobby's
// list of them. When somebody has won, the match moves on to the next map.
//
// Read package game first: it has the rules, the rooms and all that is replicated.
// This package adds the command line and the terminal. The browser's client is in
// the directory page, and starts in main.js.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

const usage = `usage: arena web [-addr 127.0.0.1:8080] [-bots 4] [-delay 75ms] [-loss 5%] [-kills 10]
       arena server [-addr 127.0.0.1:7777] [-inspect 6060] [-kills 10]
       arena bots [-n 4] [-for 10m] ADDR#FINGERPRINT
       arena play [-name NAME] ADDR#FINGERPRINT`

// hangUp is SIGHUP, which package syscall does not name under GOOS=js.
const hangUp = syscall.Signal(1)

func main() {
	// These signals end a command by returning, so that play restores the terminal.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, hangUp, syscall.SIGQUIT)
	defer stop()

	if len(os.Args) < 2 {
		exitWithUsage()
	}
	flags := flag.NewFlagSet("arena "+os.Args[1], flag.ExitOnError)
	parse := func(operands int) {
		if flags.Parse(os.Args[2:]) != nil || flags.NArg() != operands {
			exitWithUsage()
		}
	}
	var err error
	switch os.Args[1] {
	case "web":
		var cfg webConfig
		flags.StringVar(&cfg.addr, "addr", "127.0.0.1:8080", "the `address` to listen on, for both TCP and UDP")
		flags.IntVar(&cfg.bots, "bots", 4, "how many bots play, for the first hour")
		flags.DurationVar(&cfg.link.Delay, "delay", 0, "delay each packet by this `time`; a round trip takes twice that")
		flags.Var(&cfg.link.Loss, "loss", "lose this `share` of packets, such as 5% or 0.05")
		flags.IntVar(&cfg.game.KillsToWin, "kills", 10, "how many kills win a match")
		parse(0)
		err = serveWeb(ctx, cfg, os.Stdout)
	case "server":
		addr := flags.String("addr", "127.0.0.1:7777", "the UDP `address` to listen on")
		port := flags.Int("inspect", 6060, "the inspector's `port` on 127.0.0.1; 0 picks a free one")
		kills := flags.Int("kills", 10, "how many kills win a match")
		parse(0)
		err = serve(ctx, *addr, *port, *kills)
	case "bots":
		count := flags.Int("n", 4, "how many bots")
		length := flags.Duration("for", 10*time.Minute, "how long they play")
		parse(1)
		err = runBots(ctx, flags.Arg(0), *count, *length)
	case "play":
		name := flags.String("name", "player", "what others call you")
		parse(1)
		err = play(ctx, os.Stdin, os.Stdout, flags.Arg(0), *name)
	default:
		exitWithUsage()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "arena:", plain(err.Error()))
		os.Exit(1)
	}
}

func exitWithUsage() {
	fmt.Fprintln(os.Stderr, usage)
	os.Exit(2)
}
