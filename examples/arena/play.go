package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/farcall/farcall/examples/arena/internal/game"
)

// The other screen, with no cursor and no wrapping; and back.
const (
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l"
)

// play is a person's client.
func play(ctx context.Context, in, out *os.File, addr, name string) (err error) {
	keyboard, terminal := int(in.Fd()), int(out.Fd())
	if !term.IsTerminal(keyboard) || !term.IsTerminal(terminal) {
		return errors.New("play needs a terminal")
	}
	saved, err := term.MakeRaw(keyboard)
	if err != nil {
		return err
	}
	defer func() {
		fmt.Fprint(out, leaveScreen)
		err = errors.Join(err, term.Restore(keyboard, saved))
	}()
	fmt.Fprint(out, enterScreen, "\x1b[HConnecting. Q quits.")

	ctx, quit := context.WithCancel(ctx)
	defer quit()
	keys := make(chan rune, 16)
	go func() {
		defer quit()
		readKeys(in, keys)
	}()

	var person controls
	var shown string
	return join(ctx, addr, name, func(client *game.Client) error {
		for range len(keys) {
			person.press(ctx, client, <-keys)
		}
		if err := client.Step(ctx, person.take()); err != nil {
			return err
		}
		columns, rows, err := term.GetSize(terminal)
		if err != nil {
			return err
		}
		picture := drawLobby(&client.Lobby, person.problem)
		if client.Match != nil {
			picture = drawMatch(client.Match, &client.Lobby, columns, rows)
		}
		if picture != shown {
			shown = picture
			_, err = io.WriteString(out, picture)
		}
		return err
	})
}
