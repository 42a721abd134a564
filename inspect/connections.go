package inspect

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"slices"
	"strconv"
	"sync"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/room"
)

// A linkPoint is in seconds, a fraction, and bytes a second.
type linkPoint struct{ RTT, Loss, Sent, Received figure }

// A totalPoint has the median round trip and the mean loss of the connections
// for which they are known, and the bandwidth of all.
type totalPoint struct {
	linkPoint
	SlowRTT      figure // the 95th percentile
	Open, Silent int
}

// A connection is a sample of one. It never changes.
type connection struct {
	ID             uint64 `json:",string,omitempty"`
	Via            uint64 `json:",string,omitempty"` // the connection that carries one to a room
	Addr, Identity string
	Carrier        peer.Carrier
	Dialled        bool
	Stats          observe.Vitals `json:",omitzero"`
	Now            linkPoint      `json:",omitzero"`
	History        history[linkPoint]

	conn *peer.Conn // nil once it has ended
}

// describe returns what is known of a connection without measuring it.
func describe(conn *peer.Conn) *connection {
	c := &connection{ID: conn.ID(), Addr: conn.String(), Identity: identityOf(conn), Carrier: conn.Carrier(), Dialled: conn.Dialled()}
	if via := room.Via(conn); via != conn {
		c.Via = via.ID()
	}
	return c
}

// sampleConnection takes a nil old for a connection that is new, and so has no rates yet.
func sampleConnection(conn *peer.Conn, old *connection, elapsed float64) *connection {
	c, v := describe(conn), observe.VitalsOf(conn)
	c.conn, c.Stats = conn, v
	c.Now = linkPoint{RTT: seconds(v.RTT).when(v.HasRTT), Loss: figure(v.Loss).when(v.HasLoss), Sent: unknown, Received: unknown}
	if old != nil {
		c.Now.Sent = ratio(v.BytesSent-old.Stats.BytesSent, elapsed)
		c.Now.Received = ratio(v.BytesReceived-old.Stats.BytesReceived, elapsed)
		c.History = old.History
		c.History.add(c.Now)
	}
	return c
}

// texts returns what the filter searches.
func (c *connection) texts() []string {
	texts := []string{c.Addr, c.Identity, string(c.Carrier)}
	if c.ID != 0 {
		texts = append(texts, hashed(c.ID))
	}
	if c.Stats.Silent {
		texts = append(texts, "silent")
	}
	return texts
}

// orWorst sorts a silent connection with the worst, though its figure is unknown.
func (c *connection) orWorst(f figure) figure {
	if c.Stats.Silent {
		return math.MaxFloat32
	}
	return f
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

// nameOf returns what the page calls the other end.
func nameOf(conn *peer.Conn) string { return cmp.Or(identityOf(conn), conn.String()) }

// connections samples an RPC's open connections.
type connections struct {
	bandwidth bandwidth

	mu           sync.Mutex    // taken under the library's locks, so nothing is called while it is held
	open, before []*connection // the last two samples, by ID
	total        history[totalPoint]
}

func (c *connections) sample(conns []*peer.Conn, elapsed float64) {
	open := make([]*connection, len(conns))
	for i, conn := range conns {
		open[i] = sampleConnection(conn, findConnection(c.open, conn.ID()), elapsed)
	}
	total := totalOf(open)
	total.Sent, total.Received = c.bandwidth.sample(open, elapsed)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.open, c.before = open, c.open
	if elapsed > 0 {
		c.total.add(total)
	}
}

func totalOf(open []*connection) totalPoint {
	total := totalPoint{Open: len(open)}
	var trips []figure
	var loss, measured float64
	for _, c := range open {
		if c.Stats.Silent {
			total.Silent++
		}
		if c.Now.RTT.known() {
			trips = append(trips, c.Now.RTT)
		}
		if c.Now.Loss.known() {
			loss += float64(c.Now.Loss)
			measured++
		}
	}
	total.Loss, total.RTT, total.SlowRTT = ratio(loss, measured), unknown, unknown
	if len(trips) > 0 {
		slices.Sort(trips)
		total.RTT, total.SlowRTT = trips[len(trips)/2], trips[len(trips)*95/100]
	}
	return total
}

// latest returns the last sample, which the caller must not change.
func (c *connections) latest() (open []*connection, total history[totalPoint]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.open, c.total
}

// historyOf is for a connection that has just ended, which the last sample may lack already.
func (c *connections) historyOf(conn *peer.Conn) history[linkPoint] {
	c.mu.Lock()
	defer c.mu.Unlock()
	if last := cmp.Or(findConnection(c.open, conn.ID()), findConnection(c.before, conn.ID())); last != nil {
		return last.History
	}
	return nil
}

func findConnection(sample []*connection, id uint64) *connection {
	if i, found := slices.BinarySearchFunc(sample, id, func(c *connection, id uint64) int { return cmp.Compare(c.ID, id) }); found {
		return sample[i]
	}
	return nil
}

var connectionColumns = columns[connection]{
	"id":       by(func(c *connection) uint64 { return c.ID }),
	"address":  by(func(c *connection) string { return c.Addr }),
	"identity": by(func(c *connection) string { return c.Identity }),
	"carrier":  by(func(c *connection) peer.Carrier { return c.Carrier }),
	"rtt":      by(func(c *connection) figure { return c.orWorst(c.Now.RTT) }),
	"loss":     by(func(c *connection) figure { return c.orWorst(c.Now.Loss) }),
	"sent":     by(func(c *connection) figure { return c.Now.Sent }),
	"received": by(func(c *connection) figure { return c.Now.Received }),
	"queued":   by(func(c *connection) int { return c.Stats.SendQueue }),
}

type connectionsView struct {
	table[*connection]
	Carriers map[peer.Carrier]int // how many are open over each
	History  history[totalPoint]
	Closed   recentTable[*closure]
	Selected *closure // with no Cause while it is open
}

func (w *watch) connectionsView(_ context.Context, q query) (any, error) {
	order, err := connectionColumns.order(q, "id")
	if err != nil {
		return nil, err
	}
	open, total := w.connections.latest()
	closed := w.closures.latest()
	view := connectionsView{
		Carriers: map[peer.Carrier]int{}, History: total, Closed: closed.page(q, (*closure).matches),
		Selected: find(closed.rows, func(c *closure) bool { return c.isOf(q.conn) }),
	}
	if c := findConnection(open, q.conn); c != nil && view.Selected == nil {
		view.Selected = &closure{connection: *c}
	}
	var rows []*connection
	for _, c := range open {
		if c.conn != nil && c.conn.Context().Err() != nil {
			continue // it has ended since the sample
		}
		view.Carriers[c.Carrier]++
		if q.matches(c.texts()...) {
			rows = append(rows, c)
		}
	}
	slices.SortFunc(rows, order)
	view.table = pageOf(rows, q)
	return view, nil
}
