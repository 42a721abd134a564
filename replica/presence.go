package replica

import (
	"slices"

	"github.com/farcall/farcall/replica/internal/model"
)

// OnJoin adds a listener that hears of each new client, once its types have been
// accepted. It is the place to spawn a player. A client that returns to its place
// (see [Config.Linger]) is not new, and an observer is no player.
//
// On a client, this and the three listeners that follow hear of [World.Local].
func (w *World) OnJoin(listener func(*Client)) (remove func()) {
	return w.onPresence[model.Joined].addPlain(listener)
}

// OnLeave adds a listener that hears when a client that has joined leaves for
// good, and why its last connection ended. The client still has its nodes, so
// the listener can save them or give them to another. On a server it runs in Tick,
// and for all who are left when the world's room closes.
func (w *World) OnLeave(listener func(*Client, error)) (remove func()) {
	return w.onPresence[model.Left].add(listener)
}

// OnAway adds a listener that hears when a client has lost its connection, and
// keeps its place. [World.OnReturn] or [World.OnLeave] follows.
func (w *World) OnAway(listener func(*Client)) (remove func()) {
	return w.onPresence[model.WentAway].addPlain(listener)
}

// OnReturn adds a listener that hears when a client that was away has a new
// connection. [World.OnSynced] follows, once it has caught up.
func (w *World) OnReturn(listener func(*Client)) (remove func()) {
	return w.onPresence[model.Returned].addPlain(listener)
}

// OnSynced adds a listener that hears when a client has all the nodes that were
// relevant to it when it joined or returned: the client as it applies the last,
// and the server when it learns of that.
func (w *World) OnSynced(listener func(*Client)) (remove func()) {
	return w.onSynced.addPlain(listener)
}

// Away reports whether c has lost its connection, and keeps its place for
// [Config.Linger]. Its Conn is then the one that has ended, and it is sent no calls.
// A client world knows this only of [World.Local].
func (c *Client) Away() bool { return c != nil && c.model.Away }

// Evict makes c leave a server for good, and does not let it linger: its connection is
// closed, or its place is given up if it is away. [World.OnLeave] runs in the next Tick.
// It does nothing on a client, nor for the host.
func (c *Client) Evict() {
	if c != nil && c.world.server != nil {
		c.world.server.Evict(c.model)
	}
}

// listeners hear of a client, and perhaps of a cause. They may add and remove listeners.
type listeners []*func(*Client, error)

func (l *listeners) add(listener func(*Client, error)) (remove func()) {
	*l = append(*l, &listener)
	return func() {
		*l = slices.DeleteFunc(slices.Clone(*l), func(other *func(*Client, error)) bool { return other == &listener })
	}
}

func (l *listeners) addPlain(listener func(*Client)) (remove func()) {
	return l.add(func(c *Client, _ error) { listener(c) })
}

func (l *listeners) tell(c *model.Client, cause error) {
	for _, listener := range *l {
		c.World.Protect(func() { (*listener)(clientOf(c), cause) })
	}
}
