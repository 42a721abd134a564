package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3"
)

// A streamRow is a sample of an open streaming call. It never changes.
type streamRow struct {
	Key             string
	Name, Direction string
	Conn            uint64 `json:",string"`
	Client          string
	Age             figure // seconds
	Sent, Received  *flow  // nil if the call has no stream that way
}

// A flow is one direction of a stream. Its rates are for a second, and unknown in its first.
type flow struct {
	observe.Flow
	ItemRate, ByteRate figure
}

func sampleFlow(now *observe.Flow, old *flow, elapsed float64) *flow {
	switch {
	case now == nil:
		return nil
	case old == nil:
		return &flow{*now, unknown, unknown}
	}
	return &flow{*now, ratio(now.Items-old.Items, elapsed), ratio(now.Bytes-old.Bytes, elapsed)}
}

// blocked reports whether the writer waits for the reader.
func (f *flow) blocked() bool { return f != nil && f.Credit == 0 }

func (f *flow) buffered() int {
	if f == nil {
		return 0
	}
	return f.Buffered
}

func (f *flow) byteRate() figure {
	if f == nil {
		return unknown
	}
	return f.ByteRate
}

func (s *streamRow) buffered() int { return s.Sent.buffered() + s.Received.buffered() }

func (s *streamRow) blocked() bool { return s.Sent.blocked() || s.Received.blocked() }

func (s *streamRow) matches(q query) bool {
	texts := []string{s.Name, hashed(s.Conn), s.Client}
	if s.blocked() {
		texts = append(texts, "blocked")
	}
	return q.matches(texts...)
}

type streamTotalPoint struct{ Open, Blocked, Buffered int }

// streams samples the open streaming calls of an RPC.
type streams struct {
	mu    sync.Mutex
	open  []*streamRow
	total history[streamTotalPoint]
}

func (s *streams) sample(r *rpc3.RPC, conns []*peer.Conn, elapsed float64) {
	before := make(map[string]streamRow, len(s.open))
	for _, old := range s.open {
		before[old.Key] = *old
	}
	var open []*streamRow
	var total streamTotalPoint
	for _, conn := range conns {
		for _, stream := range observe.Streams(r, conn) {
			row := &streamRow{
				Name: printable(stream.Name, maxLabel), Direction: directionOf(stream.Outgoing),
				Conn: conn.ID(), Client: nameOf(conn), Age: seconds(time.Since(stream.Opened)),
			}
			row.Key = fmt.Sprint(row.Conn, " ", row.Direction, " ", stream.ID)
			old := before[row.Key]
			row.Sent, row.Received = sampleFlow(stream.Sent, old.Sent, elapsed), sampleFlow(stream.Received, old.Received, elapsed)
			open = append(open, row)

			total.Open++
			total.Buffered += row.buffered()
			if row.blocked() {
				total.Blocked++
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = open
	if elapsed > 0 {
		s.total.add(total)
	}
}

func (s *streams) latest() ([]*streamRow, history[streamTotalPoint]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open, s.total
}

var streamColumns = columns[streamRow]{
	"conn":      func(a, b *streamRow) int { return cmp.Or(cmp.Compare(a.Conn, b.Conn), cmp.Compare(a.Key, b.Key)) },
	"name":      by(func(s *streamRow) string { return s.Name }),
	"direction": by(func(s *streamRow) string { return s.Direction }),
	"age":       by(func(s *streamRow) figure { return s.Age }),
	"sent":      by(func(s *streamRow) figure { return s.Sent.byteRate() }),
	"received":  by(func(s *streamRow) figure { return s.Received.byteRate() }),
	"buffered":  by((*streamRow).buffered),
}

type streamsView struct {
	table[*streamRow]
	Open     int
	History  history[streamTotalPoint]
	Selected *streamRow
}

func (w *watch) streamsView(_ context.Context, q query) (any, error) {
	order, err := streamColumns.order(q, "conn")
	if err != nil {
		return nil, err
	}
	open, total := w.streams.latest()
	rows := slices.DeleteFunc(slices.Clone(open), func(s *streamRow) bool { return !s.matches(q) })
	slices.SortFunc(rows, order)
	return streamsView{
		table: pageOf(rows, q), Open: len(open), History: total,
		Selected: find(open, func(s *streamRow) bool { return s.Key == q.stream }),
	}, nil
}
