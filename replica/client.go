package replica

import (
	"iter"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
)

// A Client is a player: one behind a connection, or a listen server's own. In
// one world there is one *Client for each, so pointers can be compared.
type Client struct {
	world  *World
	id     uint64
	conn   *peer.Conn
	feed   *feed // on a server, unless it is the host
	gone   bool
	synced bool
	owns   int // on a client: how many nodes name it as their owner
}

// Client returns the client behind conn, from OnConnect until the Tick after
// OnDisconnect. On a client it is [World.Local]. For a nil conn, which is what a
// handler's Caller has on a local call, it is [World.Local] too.
func (w *World) Client(conn *peer.Conn) *Client {
	if w.server == nil || conn == nil {
		return w.local
	}
	return w.server.feedOf(conn).client
}

// Clients yields a server's connected clients, without the host. A client has none.
func (w *World) Clients() iter.Seq[*Client] {
	return func(yield func(*Client) bool) {
		if w.server == nil {
			return
		}
		for _, f := range w.server.feeds.list {
			if f != nil && f.state != stopped && !yield(f.client) {
				return
			}
		}
	}
}

// Host returns a listen server's own player, who has no connection. On a client
// it stands for the server's.
func (w *World) Host() *Client { return w.host }

// Local returns this machine's player: the host on a server. So the same code
// can ask node.Owner() == world.Local() everywhere.
func (w *World) Local() *Client { return w.local }

// ID returns the number by which every machine knows c. The server never uses
// one twice. It is 0 for nil, and for a client that has not joined.
func (c *Client) ID() uint64 {
	if c == nil {
		return 0
	}
	return c.id
}

// Conn returns a server's connection to c, or the local client's connection to
// its server. It is nil for any other.
func (c *Client) Conn() *peer.Conn {
	if c == nil {
		return nil
	}
	return c.conn
}

// Synced reports whether [World.OnSynced] has been heard for c.
func (c *Client) Synced() bool { return c != nil && c.synced }

// Sees reports whether obj's node is relevant to c now. A client can name any
// object in a server call, even one that it was never sent, so ask this where
// that matters. [World.Local] sees all that is spawned in its world, and on a
// client nobody else sees anything.
func (c *Client) Sees(obj netid.Networked) bool {
	if c == nil || c.gone {
		return false
	}
	o, err := c.world.find(obj)
	return err == nil && (c == c.world.local || c.feed != nil && c.feed.isRelevant(o.node))
}

// SetView makes the nodes on the grid (see [At]) relevant to c if they lie
// within the radius of a point. Until it is set, and with a negative radius, c
// sees only those of them that it owns. It matters only on a server.
func (c *Client) SetView(x, y, radius float64) {
	if c != nil && c.feed != nil && !c.gone {
		c.world.server.grid.Look(c.feed.slot, x, y, radius)
	}
}
