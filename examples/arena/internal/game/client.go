package game

import (
	"cmp"
	"context"
	"errors"

	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

// A Client is one player's side of the game. It is always in the lobby, and may
// be in a match as well. Each of those rooms has its own RPC, world and connection.
type Client struct {
	Lobby Lobby
	Match *Match // nil between matches

	name       string
	lobbyRPC   *rpc3.RPC
	lobbyWorld *replica.World
	lobbyConn  *peer.Conn
	matchConn  *peer.Conn
	refusal    error // of a call to the server
}

// NewClient enters the lobby of the server at the other end of conn.
func NewClient(ctx context.Context, conn *peer.Conn, name string) (c *Client, err error) {
	c = &Client{name: name, lobbyRPC: rpc3.New(rpc3.Config{Polled: true})}
	if c.lobbyWorld, err = c.Lobby.open(c.lobbyRPC, replica.NewClient); err != nil {
		return nil, err
	}
	if c.lobbyConn, err = room.Join(ctx, conn, c.lobbyRPC, room.Query{Kind: lobbyKind}); err != nil {
		return nil, err
	}
	return c, nil
}

// Join enters the match with an ID. With none, it enters the fullest match that has a seat, or else a new one.
func (c *Client) Join(ctx context.Context, id string) error {
	return c.enter(func(rpc *rpc3.RPC) (*peer.Conn, error) {
		return room.Join(ctx, c.lobbyConn, rpc, room.Query{ID: id, Kind: matchKind, Create: true})
	})
}

// Create starts a new match, and enters it.
func (c *Client) Create(ctx context.Context) error {
	return c.enter(func(rpc *rpc3.RPC) (*peer.Conn, error) {
		return room.Create(ctx, c.lobbyConn, rpc, matchKind, nil)
	})
}

func (c *Client) enter(join func(*rpc3.RPC) (*peer.Conn, error)) error {
	c.Leave()
	m, err := newMatch(rpc3.New(rpc3.Config{Polled: true}), replica.NewClient)
	if err != nil {
		return err
	}
	conn, err := join(m.rpc)
	if err != nil {
		return err
	}
	// Nothing of the room reaches the world before its first Poll, so there is time to load the map.
	info, _ := room.Of(conn)
	if err := m.load(info.Labels[mapLabel]); err != nil {
		return errors.Join(err, conn.Close())
	}
	c.Match, c.matchConn = m, conn
	m.rpc.OnError(func(_ *peer.Conn, err error) { c.refusal = err })
	return m.rpc.Call("Enter", c.name)
}

// Leave goes back to the lobby.
func (c *Client) Leave() {
	if c.Match != nil {
		_ = c.matchConn.Close() // the seat is given up either way
		c.Match, c.matchConn = nil, nil
	}
}

// Step is the client's game loop: call it [Rate] times a second. When the server
// changes the map, it follows, and Match is a new one.
func (c *Client) Step(ctx context.Context, in Input) error {
	c.lobbyRPC.Poll()
	err := cmp.Or(context.Cause(c.lobbyConn.Context()), c.lobbyWorld.Tick())
	if err != nil || c.Match == nil {
		return err
	}

	c.Match.rpc.Poll()
	ended := context.Cause(c.matchConn.Context())
	if next, moved := room.Next(ended); moved {
		return c.Join(ctx, next.ID)
	}
	if err := cmp.Or(ended, c.refusal); err != nil {
		return err
	}
	if err := c.Match.steer(in); err != nil {
		return err
	}
	return c.Match.World.Tick()
}
