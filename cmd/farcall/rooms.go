package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

var roomsCommand = command{
	name: "rooms", params: "ADDR",
	summary: "show a server's rooms",
	details: `Rooms prints the ID, kind, seats and labels of a server's rooms, but for private
ones. --room, --kind and --label narrow the list. Give the same flags to list,
call, watch, types or load, and that command works inside a room.`,
	setup: func(flags *flag.FlagSet) action {
		d := newDialler(flags)
		return func(ctx context.Context, e *env, args []string) error { return listRooms(ctx, e, d, args[0]) }
	},
}

// declareQuery declares the flags that pick rooms.
func declareQuery(flags *flag.FlagSet, q *room.Query) {
	// An empty value, as from a variable that is not set, must not send a call to the host instead.
	name := func(field *string) func(string) error {
		return func(text string) error {
			if text == "" {
				return errors.New("it is empty")
			}
			*field = text
			return nil
		}
	}
	flags.Func("room", "pick the room with this `ID`", name(&q.ID))
	flags.Func("kind", "pick a room of this `KIND`", name(&q.Kind))
	q.Labels = map[string]string{}
	flags.Func("label", "pick a room with this label, as `KEY=VALUE`; may be repeated", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if !ok {
			return errors.New("want KEY=VALUE")
		}
		if _, given := q.Labels[key]; given {
			return fmt.Errorf("the key %q is given twice", key)
		}
		q.Labels[key] = value
		return nil
	})
}

// connect is like dial, but goes on into a room if the flags pick one.
func (d *dialler) connect(ctx context.Context, rpc *rpc3.RPC, addr string) (*peer.Conn, error) {
	if d.rooms.ID == "" && d.rooms.Kind == "" {
		if len(d.rooms.Labels) > 0 {
			return nil, usagef("--label needs --kind or --room")
		}
		return d.dial(ctx, rpc, addr)
	}
	host, err := d.dial(ctx, d.newRPC(false), addr)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	conn, err := room.Join(ctx, host, rpc, d.rooms)
	if errors.Is(err, room.ErrNotFound) || errors.Is(err, peer.ErrFull) {
		err = withHint(err, `"farcall rooms ADDR" shows the server's rooms.`)
	}
	if err != nil {
		return nil, errors.Join(err, host.Peer().Close())
	}
	return conn, nil
}

// explainEnd says where the server has sent a client on to, if it has.
func explainEnd(cause error) error {
	if next, moved := room.Next(cause); moved {
		return withHint(cause, "To follow, give --room "+word(next.ID)+".")
	}
	return cause
}

type roomRecord struct {
	ID         string            `json:"id"`
	Kind       string            `json:"kind"`
	Labels     map[string]string `json:"labels,omitempty"`
	Clients    int               `json:"clients"`
	MaxClients int               `json:"max_clients"`
	Locked     bool              `json:"locked"`
}

func listRooms(ctx context.Context, e *env, d *dialler, addr string) error {
	conn, err := d.dial(ctx, d.newRPC(false), addr)
	if err != nil {
		return err
	}
	defer conn.Peer().Close()
	ctx, cancel := context.WithTimeout(ctx, d.timeout)
	defer cancel()
	rooms, err := room.List(ctx, conn, d.rooms)
	switch {
	case err != nil:
		return err
	case len(rooms) == 0:
		e.log.Linef("there are no rooms to show")
	case e.json:
		for _, r := range rooms {
			e.out.JSON(roomRecord(r))
		}
	default:
		table := [][]string{{"ID", "KIND", "SEATS", "LABELS"}}
		for _, r := range rooms {
			table = append(table, roomRow(r))
		}
		e.out.Table(table)
	}
	return nil
}

func roomRow(r room.Info) []string {
	seats := strconv.Itoa(r.Clients)
	if r.MaxClients > 0 {
		seats += "/" + strconv.Itoa(r.MaxClients)
	}
	if r.Locked {
		seats += " locked"
	}
	var labels []string
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		labels = append(labels, word(key)+"="+word(r.Labels[key]))
	}
	return []string{word(r.ID), word(r.Kind), seats, strings.Join(labels, " ")}
}

var plainWord = regexp.MustCompile(`^[\pL\pN_.:/-]+$`)

// word quotes text from a server that could pass for several columns or labels.
func word(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}
