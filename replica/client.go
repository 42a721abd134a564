package replica

import (
	"iter"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/model"
)

// A Client is a player: one behind a connection, or a listen server's own. In
// one world there is one *Client for each, so pointers can be compared.
type Client struct {
	model *model.Client
	world *World
	value any
}

// unwrap returns nil for nil.
func (c *Client) unwrap() *model.Client {
	if c == nil {
		return nil
	}
	return c.model
}

// Client returns the client behind conn, from OnConnect until the Tick after
// OnDisconnect, and while it is away. With a [Config.Linger], a connection has a
// client of its own until it asks to join, which is dropped if it then takes
// another's place. On a client it is [World.Local]. For a nil conn, which is what a
// handler's Caller has on a local call, it is [World.Local] too.
func (w *World) Client(conn *peer.Conn) *Client {
	if w.server == nil || conn == nil {
		return w.Local()
	}
	return clientOf(w.server.Client(conn))
}

// Clients yields a server's clients, connected or away, without the host. A client has none.
func (w *World) Clients() iter.Seq[*Client] {
	return func(yield func(*Client) bool) {
		if w.server == nil {
			return
		}
		for c := range w.server.Clients() {
			if !yield(clientOf(c)) {
				return
			}
		}
	}
}

// Host returns a listen server's own player, who has no connection. On a client
// it stands for the server's.
func (w *World) Host() *Client { return clientOf(w.model.Host) }

// Local returns this machine's player: the host on a server. So the same code
// can ask node.Owner() == world.Local() everywhere.
func (w *World) Local() *Client { return clientOf(w.model.Local) }

// ID returns the number by which every machine knows c. The server never uses
// one twice. It is 0 for nil, and for a client that has not joined.
func (c *Client) ID() uint64 { return model.IDOf(c.unwrap()) }

// Conn returns a server's connection to c, or the local client's connection to
// its server. It is nil for any other.
func (c *Client) Conn() *peer.Conn {
	if c == nil {
		return nil
	}
	return c.model.Conn
}

// Synced reports whether [World.OnSynced] has been heard for c.
func (c *Client) Synced() bool { return c != nil && c.model.Synced }

// Knows reports whether c's build and this one both have what the name stands for:
// a type ("Drone"), a field or call ("Player.Shield"), or a member of a struct in
// a field ("Player.Bag.Gems"). It is false until c has joined. A client world can
// ask it of [World.Host], for its server, and knows nothing of other players' builds.
func (c *Client) Knows(name string) bool {
	if c == nil {
		return false
	}
	w, edition := c.world.model, c.model.Edition
	if c.model == w.Host && c.world.server != nil {
		return model.Has(w.Types.Schemas(), name)
	}
	if c.model == w.Host {
		edition = w.Local.Edition
	}
	return edition != nil && edition.Has(name)
}

// SetValue attaches a value of the program's to c, such as a player's account.
// It stays on this machine. A client world knows another player only while that
// owns one of its nodes, and forgets the value with the player. It does nothing for nil.
func (c *Client) SetValue(v any) {
	if c != nil {
		c.value = v
	}
}

// Value returns what [Client.SetValue] attached. It is nil for nil.
func (c *Client) Value() any {
	if c == nil {
		return nil
	}
	return c.value
}

// Sees reports whether obj's node is relevant to c now. A client can name any
// object in a server call, even one that it was never sent, so ask this where
// that matters. [World.Local] sees all that is spawned in its world, and on a
// client nobody else sees anything.
func (c *Client) Sees(obj netid.Networked) bool {
	if c == nil || c.model.Gone {
		return false
	}
	w := c.world
	o, err := w.model.Find(obj)
	switch {
	case err != nil:
		return false
	case c.model == w.model.Local:
		return true
	default:
		return w.server != nil && w.server.AuditOf(c.model).Relevant(o.Node)
	}
}

// SetView makes the nodes on the grid (see [At]) relevant to c if they lie
// within the radius of a point. Until it is set, and with a negative radius, c
// sees only those of them that it owns. It matters only on a server.
func (c *Client) SetView(x, y, radius float64) {
	if c != nil && c.world.server != nil {
		c.world.server.Tuner().Look(c.model, x, y, radius)
	}
}
