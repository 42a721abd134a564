package peer

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer/internal/share"
)

// A nest holds the inner connections that an outer one carries, one for each room
// that it is in. It is safe for concurrent use.
type nest struct {
	mux  share.Mux
	used atomic.Bool // it has held a connection

	mu    sync.Mutex
	conns map[*Conn]struct{} // until they have been torn down
	shut  bool               // the outer connection is ending
}

// A nesting is what only an inner connection has.
type nesting struct {
	outer *Conn
	gone  chan struct{} // closes once the connection has been torn down

	// Set before the connection's opened closes.
	reply []byte
	seat  transport.Seat
}

// outer returns the connection that carries c, or else c.
func (c *Conn) outer() *Conn {
	if c.inner != nil {
		return c.inner.outer
	}
	return c
}

// add reports whether there is still an outer connection to carry c.
func (n *nest) add(c *Conn) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.shut {
		return false
	}
	if n.conns == nil {
		n.conns = map[*Conn]struct{}{}
	}
	n.conns[c] = struct{}{}
	n.used.Store(true)
	return true
}

func (n *nest) remove(c *Conn) {
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.conns, c)
}

func (n *nest) all() []*Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(n.conns) == 0 {
		return nil
	}
	return slices.Collect(maps.Keys(n.conns))
}

// opened returns those that have a handler.
func (n *nest) opened() []*Conn {
	return slices.DeleteFunc(n.all(), func(c *Conn) bool {
		select {
		case <-c.opened:
			return false
		default:
			return true
		}
	})
}

// close takes no more connections, and returns those that there are.
func (n *nest) close() []*Conn {
	n.mu.Lock()
	n.shut = true
	n.mu.Unlock()
	return n.all()
}

// end ends the inner connections as the outer one has ended.
func (n *nest) end(cause error, mode closeMode) {
	for _, c := range n.close() {
		c.closer.end(cause, mode)
	}
}

// awaitRooms tells the rooms that the connections are in of a shutdown, and waits
// until those clients have left them, or ctx has ended.
func awaitRooms(ctx context.Context, conns []*Conn) {
	var seated []*Conn
	for _, outer := range conns {
		for _, c := range outer.nest.opened() {
			if c.inner.seat != nil {
				c.inner.seat.Drain()
				seated = append(seated, c)
			}
		}
	}
	for _, c := range seated {
		select {
		case <-c.closer.ended:
		case <-ctx.Done():
			return
		}
	}
}
