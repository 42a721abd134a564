package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"unicode"

	"golang.org/x/term"
)

const (
	help = "You are @@. WASD run, space stops, arrows or IJKL shoot, ++ heals, Q quits."

	// The other screen, with no cursor and no wrapping; and back.
	enterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l"
	leaveScreen = "\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l"

	ctrlC, ctrlD, escape = 3, 4, 27
)

var (
	// A terminal does not say when a key is let go, so a player runs until stopped.
	steerKeys = map[rune]vec{'w': up, 's': down, 'a': left, 'd': right, ' ': still}
	fireKeys  = map[rune]vec{'i': up, 'k': down, 'j': left, 'l': right}
	arrows    = map[rune]rune{'A': 'i', 'B': 'k', 'D': 'j', 'C': 'l'}
)

// play is a person's client.
func play(ctx context.Context, in, out *os.File, addr, name string) (err error) {
	keyboard, screen := int(in.Fd()), int(out.Fd())
	if !term.IsTerminal(keyboard) || !term.IsTerminal(screen) {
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

	var shown string
	return join(ctx, addr, name, func(g *game, me *Player) error {
		for range len(keys) {
			if err := g.press(me, <-keys); err != nil {
				return err
			}
		}
		columns, rows, err := term.GetSize(screen)
		if err != nil {
			return err
		}
		if picture := g.draw(me, columns, rows); picture != shown {
			shown = picture
			_, err = io.WriteString(out, picture)
		}
		return err
	})
}

func (g *game) press(me *Player, key rune) error {
	if heading, ok := steerKeys[key]; ok {
		return g.world.Call(me, "Steer", heading)
	}
	if aim, ok := fireKeys[key]; ok {
		return g.world.Call(&me.gun, "Fire", aim)
	}
	return nil
}

// readKeys passes keys on until one quits or the input ends. An arrow becomes its letter.
func readKeys(in io.Reader, keys chan<- rune) {
	input := bufio.NewReader(in)
	for inSequence := false; ; {
		key, _, err := input.ReadRune()
		switch {
		case err != nil, key == ctrlC, key == ctrlD, !inSequence && unicode.ToLower(key) == 'q':
			return
		case key == escape: // an arrow is ESC [ A or ESC O A, which arrives all at once
			inSequence = input.Buffered() > 0
			continue
		case inSequence && (key == 'O' || !unicode.IsLetter(key) && key != '~'):
			continue
		case inSequence:
			key, inSequence = arrows[key], false
		}
		select {
		case keys <- unicode.ToLower(key):
		default: // the game is not listening yet
		}
	}
}
