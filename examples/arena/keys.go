package main

import (
	"bufio"
	"context"
	"io"
	"unicode"

	"github.com/farcall/farcall/examples/arena/internal/game"
)

const ctrlC, ctrlD, escape = 3, 4, 27

var (
	up, down, left, right = game.Vec{Y: -1}, game.Vec{Y: 1}, game.Vec{X: -1}, game.Vec{X: 1}

	runKeys  = map[rune]game.Vec{'w': up, 's': down, 'a': left, 'd': right, ' ': {}}
	fireKeys = map[rune]game.Vec{'i': up, 'k': down, 'j': left, 'l': right}
	arrows   = map[rune]rune{'A': 'i', 'B': 'k', 'D': 'j', 'C': 'l'}
)

// controls turn a person's keys into inputs, and into choices in the lobby.
type controls struct {
	input   game.Input
	problem string // why the last choice failed
}

func (c *controls) press(ctx context.Context, client *game.Client, key rune) {
	if client.Match == nil {
		c.problem = ""
		if err := pickMatch(ctx, client, key); err != nil {
			c.problem = err.Error()
		}
	} else if way, ok := runKeys[key]; ok {
		c.input.Run = way
	} else if aim, ok := fireKeys[key]; ok {
		c.input.Fire = aim
	} else if key == 'm' {
		c.input = game.Input{}
		client.Leave()
	}
}

// take returns the input for one step. A terminal does not say when a key is let
// go, so a player runs until stopped, and fires once for each press.
func (c *controls) take() game.Input {
	in := c.input
	c.input.Fire = game.Vec{}
	return in
}

func pickMatch(ctx context.Context, client *game.Client, key rune) error {
	switch matches := client.Lobby.Matches; {
	case key == '\r':
		return client.Join(ctx, "")
	case key == 'n':
		return client.Create(ctx)
	case key >= '1' && key <= '9' && int(key-'1') < len(matches):
		return client.Join(ctx, matches[key-'1'].ID)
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
