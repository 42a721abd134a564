package game

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

const chatLines, maxChatLength = 6, 100

// The Lobby is the one object of the room that every client stays in, also while it plays.
type Lobby struct {
	netid.Object
	Online  int       `rep:""`
	Matches []Listing `rep:""` // oldest first
	News    string    `rep:""`
	Chat    []Remark  `rep:""` // the latest, oldest first
}

// A Remark is a line of the lobby's chat. Its text is whatever a player has typed.
type Remark struct{ Name, Text string }

// A Listing is a match as the lobby shows it.
type Listing struct {
	ID, Map string
	Players int
}

// open makes the world that replicates the lobby.
func (l *Lobby) open(rpc *rpc3.RPC, newWorld side) (*replica.World, error) {
	// With a Linger, a page that is reloaded takes its old place, and is not counted twice.
	world, err := newWorld(rpc, replica.Config{Linger: time.Second})
	if err != nil {
		return nil, err
	}
	if err := replica.Register[Lobby](world, "Lobby"); err != nil {
		return nil, err
	}
	return world, world.Load(func() error {
		_, err := world.Spawn(l)
		return err
	})
}

// say runs on the server.
func (l *Lobby) say(name, text string) error {
	if !validName.MatchString(name) {
		return errBadName
	}
	if text == "" || utf8.RuneCountInString(text) > maxChatLength {
		return fmt.Errorf("a remark has 1 to %d characters", maxChatLength)
	}
	l.Chat = append(l.Chat, Remark{name, text})
	l.Chat = l.Chat[max(len(l.Chat)-chatLines, 0):]
	return nil
}
