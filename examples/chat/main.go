// Chat is a chat room, with its server and each client in a process of their own.
//
//	go run ./examples/chat serve [ADDR]
//	go run ./examples/chat join ADDR#FINGERPRINT NAME
//
// The server prints the command that joins it. It listens on 127.0.0.1:7777
// unless it is given an address, such as :7777 for other machines. In a client,
// /who lists the members, and /quit or Ctrl-D leaves.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"unicode"
)

const usage = `usage: chat serve [ADDR]
       chat join ADDR#FINGERPRINT NAME`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == "serve":
		err = serve(ctx, "127.0.0.1:7777")
	case len(args) == 2 && args[0] == "serve":
		err = serve(ctx, args[1])
	case len(args) == 3 && args[0] == "join":
		err = join(ctx, args[1], args[2])
	default:
		fmt.Fprintln(os.Stderr, usage)
		os.Exit(2)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chat:", err)
		os.Exit(1)
	}
}

// show prints one line. Other people's text could hold line breaks, or escape
// sequences that take over the terminal, so such characters are replaced.
func show(format string, args ...any) {
	fmt.Println(strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, fmt.Sprintf(format, args...)))
}
