package room

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room/internal/protocol"
	"github.com/farcall/farcall/rpc3"
)

// Config holds a host's settings. The zero Config works, and a negative number is
// an error. In its limits, a client is one dialled connection.
type Config struct {
	// MaxRooms limits the open rooms. The default is 10,000.
	MaxRooms int
	// MaxJoined limits the rooms that one client is in. The default is 16, and the most 256.
	MaxJoined int
	// MaxCreated limits the open rooms that one client has created. The default is 16.
	// An address that creates a room keeps no more than this of the empty ones that
	// its earlier connections left behind: the oldest close.
	MaxCreated int
	// JoinRate limits one client's joins and lists, in a second. It may use three
	// seconds' worth at once. The default is 20.
	JoinRate int
	// MaxLabelSize limits the labels of a room or a query, in bytes. A label counts
	// as two more than its key and value. The default is 512, and the most 768.
	MaxLabelSize int
	// MaxListed limits the rooms that one [List] returns. The default is 1,000, and the most 65,536.
	MaxListed int
	// ReserveTimeout is how long a reserved seat waits for its client, and how long a
	// ticket for a client of another server is good. The default is 15 s.
	ReserveTimeout time.Duration
}

// A Kind says how to make and run rooms of one sort. Only Open is required.
type Kind struct {
	// Open sets a new room up, on its goroutine, before any client is in it. tick, unless
	// it is nil, then runs there Rate times a second, each time after the room's RPC has
	// been polled. An error from either closes the room, and its text goes to the clients.
	Open func(r *Room) (tick func() error, err error)
	// MaxClients limits a room's seats, reserved and held ones included. The default is no limit.
	MaxClients int
	// Rate is the ticks a second. The default is 30, and the most 10,000,
	// though an idle process wakes only about once a millisecond.
	Rate int
	// ServerOnly keeps clients from creating such rooms. [Host.Create] still can.
	ServerOnly bool
	// EmptyTimeout closes a room that has had no seat taken for so long, and never if
	// it is negative. The default is 30 s if a client created the room, and otherwise never.
	EmptyTimeout time.Duration
	// StallTimeout fails a room whose Open, or one of whose ticks, takes so long. The default is 10 s.
	StallTimeout time.Duration
	// RPC is the settings of each room's RPC, which is always polled and has its
	// own Objects. The default is those of the host's RPC.
	RPC *rpc3.Config
}

const (
	joinBurstSeconds    = 3
	defaultEmptyTimeout = 30 * time.Second
	mostListed          = 1 << 16
)

func (c Config) withDefaults() (Config, error) {
	err := cmp.Or(
		setCount("Config.MaxRooms", &c.MaxRooms, 10_000, math.MaxInt),
		setCount("Config.MaxJoined", &c.MaxJoined, 16, 256),
		setCount("Config.MaxCreated", &c.MaxCreated, 16, math.MaxInt),
		setCount("Config.JoinRate", &c.JoinRate, 20, math.MaxInt),
		setCount("Config.MaxLabelSize", &c.MaxLabelSize, 512, protocol.MaxLabels),
		setCount("Config.MaxListed", &c.MaxListed, 1000, mostListed),
		setDuration("Config.ReserveTimeout", &c.ReserveTimeout, 15*time.Second),
	)
	return c, err
}

// withDefaults takes the settings of the host's RPC.
func (k Kind) withDefaults(rpc rpc3.Config) (Kind, error) {
	if k.Open == nil {
		return k, errors.New("room: Kind.Open is nil")
	}
	if k.RPC != nil {
		if k.RPC.Objects != nil {
			return k, errors.New("room: Kind.RPC.Objects is set, but each room has its own; use Room.RPC().Objects()")
		}
		rpc = *k.RPC
	}
	rpc.Polled, rpc.Objects = true, nil
	k.RPC = &rpc
	err := cmp.Or(
		setCount("Kind.MaxClients", &k.MaxClients, 0, math.MaxInt32),
		setCount("Kind.Rate", &k.Rate, 30, 10_000),
		setDuration("Kind.StallTimeout", &k.StallTimeout, 10*time.Second),
	)
	if err == nil && k.EmptyTimeout > 0 {
		err = setDuration("Kind.EmptyTimeout", &k.EmptyTimeout, 0)
	}
	return k, err
}

func setCount(name string, field *int, value, most int) error {
	switch {
	case *field < 0:
		return fmt.Errorf("room: %s is %d; want a positive value, or 0 for the default", name, *field)
	case *field > most:
		return fmt.Errorf("room: %s is %d; want at most %d", name, *field, most)
	}
	*field = cmp.Or(*field, value)
	return nil
}

func setDuration(name string, field *time.Duration, value time.Duration) error {
	if *field != 0 && *field < time.Millisecond {
		return fmt.Errorf("room: %s is %v; want at least 1ms, or 0 for the default", name, *field)
	}
	*field = cmp.Or(*field, value)
	return nil
}

func checkLabels(labels map[string]string, limit int) error {
	if size := protocol.LabelSize(labels); size > limit {
		return refusal(peer.ErrOverLimit, "the labels take %d bytes, and the limit is %d", size, limit)
	}
	return nil
}

// refusal returns an error whose kind and reason can both be told to a client.
func refusal(kind error, format string, args ...any) *peer.CloseError {
	return &peer.CloseError{Err: kind, Reason: fmt.Sprintf(format, args...)}
}
