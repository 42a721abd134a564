package inspect

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/farcall/farcall/peer"
)

const maxClosed = 10

// A linkPoint is in seconds, a fraction, and bytes a second.
type linkPoint struct{ RTT, Loss, Sent, Received float32 }

// A totalPoint has the median round trip, the mean loss, and the sums of the rates.
type totalPoint struct {
	linkPoint
	SlowRTT float32 // the 95th percentile
}

// A connection is a sample of one. It never changes.
type connection struct {
	ID             uint64 `json:",string"`
	Addr, Identity string
	Carrier        peer.Carrier
	Dialled        bool
	Stats          peer.Stats
	History        history[linkPoint]
	Cause          string `json:",omitempty"` // why it ended

	conn *peer.Conn // nil once it has ended
}

type connections struct {
	mu     sync.Mutex
	open   []*connection
	closed []*connection // newest first
	total  history[totalPoint]
}

func (c *connections) sample(conns []*peer.Conn, elapsed float64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before := make(map[*peer.Conn]*connection, len(c.open))
	for _, old := range c.open {
		before[old.conn] = old
	}
	open := make([]*connection, len(conns))
	for i, conn := range conns {
		open[i] = sampleConnection(conn, before[conn], elapsed)
		delete(before, conn)
	}
	for _, old := range c.open {
		if before[old.conn] != nil {
			ended := *old
			ended.conn, ended.Cause = nil, printable(fmt.Sprint(context.Cause(old.conn.Context())), maxMessage)
			c.closed = append([]*connection{&ended}, c.closed[:min(len(c.closed), maxClosed-1)]...)
		}
	}
	c.open = open
	if elapsed > 0 {
		c.total.add(totalOf(open))
	}
}

// sampleConnection takes a nil old for a connection that is new, and so has no rates yet.
func sampleConnection(conn *peer.Conn, old *connection, elapsed float64) *connection {
	now := &connection{
		ID: conn.ID(), Addr: conn.String(), Identity: identityOf(conn), Dialled: conn.Dialled(), Carrier: conn.Carrier(),
		Stats: conn.Stats(), conn: conn,
	}
	if old != nil {
		now.History = old.History
		now.History.add(linkPoint{
			RTT: seconds(now.Stats.RTT), Loss: float32(now.Stats.Loss),
			Sent:     ratio(now.Stats.BytesSent-old.Stats.BytesSent, elapsed),
			Received: ratio(now.Stats.BytesReceived-old.Stats.BytesReceived, elapsed),
		})
	}
	return now
}

// identityOf shows only a string or an integer. To read anything else, even
// through its String method, could race with the game.
func identityOf(conn *peer.Conn) string {
	switch v := reflect.ValueOf(conn.Identity()); {
	case !v.IsValid():
		return ""
	case v.Kind() == reflect.String:
		return printable(v.String(), maxLabel)
	case v.CanInt():
		return strconv.FormatInt(v.Int(), 10)
	case v.CanUint():
		return strconv.FormatUint(v.Uint(), 10)
	default:
		return printable("("+v.Type().String()+")", maxLabel)
	}
}

func totalOf(open []*connection) (total totalPoint) {
	if len(open) == 0 {
		return total
	}
	trips := make([]float32, len(open))
	for i, c := range open {
		trips[i] = seconds(c.Stats.RTT)
		total.Loss += float32(c.Stats.Loss) / float32(len(open))
		total.Sent += c.History.last().Sent
		total.Received += c.History.last().Received
	}
	slices.Sort(trips)
	total.RTT, total.SlowRTT = trips[len(trips)/2], trips[len(trips)*95/100]
	return total
}

// latest returns the last sample, which the caller must not change.
func (c *connections) latest() (open, closed []*connection, total history[totalPoint]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open, c.closed, c.total
}

func findConnection(among []*connection, id uint64) *connection {
	if i := slices.IndexFunc(among, func(c *connection) bool { return c.ID == id }); i >= 0 {
		return among[i]
	}
	return nil
}

var connectionColumns = columns[connection]{
	"id":       by(func(c *connection) uint64 { return c.ID }),
	"address":  by(func(c *connection) string { return c.Addr }),
	"identity": by(func(c *connection) string { return c.Identity }),
	"rtt":      by(func(c *connection) int64 { return int64(c.Stats.RTT) }),
	"loss":     by(func(c *connection) float64 { return c.Stats.Loss }),
	"sent":     by(func(c *connection) float32 { return c.History.last().Sent }),
	"received": by(func(c *connection) float32 { return c.History.last().Received }),
	"queued":   by(func(c *connection) int { return c.Stats.SendQueue }),
}

type connectionsView struct {
	table[*connection]
	Open     int
	History  history[totalPoint]
	Closed   []*connection
	Selected *connection
	HasWorld bool
}

func (w *watch) connectionsView(_ context.Context, q query) (any, error) {
	order, err := connectionColumns.order(q, "id")
	if err != nil {
		return nil, err
	}
	open, closed, total := w.connections.latest()
	rows := slices.DeleteFunc(slices.Clone(open), func(c *connection) bool {
		return !q.matches("#"+strconv.FormatUint(c.ID, 10), c.Addr, c.Identity)
	})
	slices.SortFunc(rows, order)
	return connectionsView{
		table: pageOf(rows, q), Open: len(open), History: total, Closed: closed,
		Selected: findConnection(slices.Concat(open, closed), q.conn), HasWorld: w.world != nil,
	}, nil
}
