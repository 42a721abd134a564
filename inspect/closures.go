package inspect

import (
	"sync"
	"time"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
)

// A closure is a connection that has ended, or a client that was refused. It never changes.
type closure struct {
	connection        // with no ID, for a dialler that got no connection
	At         int64  // Unix milliseconds
	Lasted     figure // seconds; unknown if it is older than the watch
	Cause      string
	RefusedBy  transport.Stage `json:",omitempty"`
	Refusal    string          `json:",omitempty"` // RefusedBy, in words
	Times      int             // how often in a row it was refused alike
}

// closures follows connections to their end. It is told of each as it happens, as a sample would miss a short one.
type closures struct {
	mu   sync.Mutex // taken under the library's locks, so nothing is called while it is held
	open map[*peer.Conn]lifetime
	list recent[*closure]
}

type lifetime struct {
	openedAt  time.Time
	refusedBy transport.Stage
}

func (c *closures) opened(conn *peer.Conn) {
	c.change(conn, func(l *lifetime) { l.openedAt = time.Now() })
}

func (c *closures) change(conn *peer.Conn, edit func(*lifetime)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.open == nil {
		c.open = map[*peer.Conn]lifetime{}
	}
	l := c.open[conn]
	edit(&l)
	c.open[conn] = l
}

// closed takes a connection's last sample.
func (c *closures) closed(last *connection, cause error) {
	row := newClosure(last, cause)
	row.conn = nil

	c.mu.Lock()
	defer c.mu.Unlock()
	life := c.open[last.conn]
	delete(c.open, last.conn)
	row.Lasted = seconds(time.Since(life.openedAt)).when(!life.openedAt.IsZero())
	row.refuse(life.refusedBy)
	c.list.add(row)
}

func (c *closures) refused(r observe.Refusal) {
	client := &connection{Addr: r.From.String()}
	if conn, ok := r.Conn.(*peer.Conn); ok {
		if r.Stage == transport.AtWorld && conn.Context().Err() == nil { // the connection is about to be closed, and gets its row then
			c.change(conn, func(l *lifetime) { l.refusedBy = r.Stage })
			return
		}
		client = describe(conn)
	}
	row := newClosure(client, r.Cause)
	row.refuse(r.Stage)

	c.mu.Lock()
	defer c.mu.Unlock()
	if last := c.list.newest(); last != nil && (*last).repeatedBy(row) {
		row.Times += (*last).Times
		*last = row
		return
	}
	c.list.add(row)
}

func newClosure(of *connection, cause error) *closure {
	return &closure{connection: *of, At: time.Now().UnixMilli(), Lasted: unknown, Cause: errorText(cause), Times: 1}
}

var refusals = map[transport.Stage]string{
	transport.AtPeer: "refused", transport.AtRoom: "refused a room", transport.AtWorld: "refused by the world",
}

func (c *closure) refuse(stage transport.Stage) { c.RefusedBy, c.Refusal = stage, refusals[stage] }

func (c *closure) repeatedBy(next *closure) bool {
	return c.RefusedBy == next.RefusedBy && c.ID == next.ID && c.Addr == next.Addr && c.Cause == next.Cause
}

// isOf reports whether the connection with the ID ended here. One that a room has refused goes on.
func (c *closure) isOf(id uint64) bool {
	return id != 0 && c.ID == id && c.RefusedBy != transport.AtRoom
}

func (c *closure) matches(q query) bool {
	return q.matches(append(c.texts(), c.Cause, c.Refusal)...)
}

func (c *closures) latest() recent[*closure] {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.list.clone()
}
