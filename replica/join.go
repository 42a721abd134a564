package replica

import (
	"fmt"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/replica/internal/flight"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/rpc3"
)

const (
	// maxHeld bounds the bytes that are kept for a connection that has not joined.
	maxHeld = 4 << 20
	// A client is disconnected once it has confirmed nothing for maxSilence, if
	// it owes an answer for more than maxOwed batches and handles.
	maxSilence = 30 * time.Second
	maxOwed    = 4096
)

// A heldCall waits for its recipient to join.
type heldCall struct {
	function string
	args     []any
}

// mayJoin spares the server from decoding one schema after another. A client
// asks twice if it is invited after asking.
func (s *server) mayJoin(caller *rpc3.Caller) error {
	if caller.Conn() == nil {
		return errors.New("only a connection can join")
	}
	f := s.feedOf(caller.Conn())
	if f.joins++; f.joins > 2 {
		return errors.New("this connection has asked to join already")
	}
	return nil
}

func (s *server) onJoin(caller *rpc3.Caller, version int, observer bool, types []*schema.Type, table []loadEntry) {
	w, f := s.world, s.feedOf(caller.Conn())
	if f.state == welcomed || f.state == streaming || f.departed {
		return
	}
	if err := s.admits(f, version, observer, types, table); err != nil {
		f.stop(err.Error())
		return
	}
	w.sealed = true
	described := w.schemas()
	if observer {
		f.clear()
	} else {
		for i, t := range described {
			described[i] = &schema.Type{Name: t.Name}
		}
	}
	f.state, f.observer = welcomed, observer
	f.check(f.ordered.Call(callWelcome, f.client.id, s.tick, s.start.UnixNano(), described))
	for _, held := range f.held {
		f.check(f.ordered.Call(held.function, held.args...))
	}
	f.held, f.heldBytes = nil, 0
}

func (s *server) admits(f *feed, version int, observer bool, types []*schema.Type, table []loadEntry) error {
	switch {
	case version != protocolVersion:
		return fmt.Errorf("the server speaks version %d of replication, and the client version %d", protocolVersion, version)
	case observer:
		return nil
	case f.state == stopped:
		return fmt.Errorf("more than %d MiB of calls were made before the client joined", maxHeld>>20)
	}
	if err := validateSchemas(types); err != nil {
		return err
	}
	if err := schema.Match(s.world.schemas(), types); err != nil {
		return err
	}
	return s.world.matchLoadTable(table, types)
}

// begin starts the stream to a client that has joined.
func (f *feed) begin() {
	w := f.server.world
	f.state = streaming
	for n := range w.nodes.all() {
		f.review(n)
	}
	for i := range f.views {
		if o := f.views[i].object; o != nil {
			f.sync(o.node)
		}
	}
	for _, n := range w.loaded {
		if n.gone {
			f.destroy(n)
		}
	}
	for i := range f.arrivals {
		f.arrivals[i].initial = true
	}
	f.initial = len(f.arrivals)
}

// call makes a reliable ordered call, after the batches so far. Its arguments
// take about size bytes, and are not changed afterwards.
func (f *feed) call(function string, args []any, size int) {
	f.flush()
	f.post(function, args, size)
}

func (f *feed) post(function string, args []any, size int) {
	switch f.state {
	case stopped:
	case waiting:
		f.held = append(f.held, heldCall{function, args})
		if f.heldBytes += size + 128; f.heldBytes > maxHeld {
			f.state = stopped // it may well be no client at all, so it keeps its connection
			f.clear()
		}
	default:
		f.check(f.ordered.Call(function, args...))
	}
}

// flush sends the batches that have been committed.
func (f *feed) flush() {
	if len(f.out) == 0 {
		return
	}
	out := f.out
	f.out = nil
	if f.state != waiting && cap(out) <= maxChunk {
		f.out = out[:0]
	}
	limit := max(min(maxChunk, f.conn.MaxMessageSize()-64, f.server.world.limits.MaxSize-64), 1)
	for len(out) > 0 {
		n := min(len(out), limit)
		f.post(callSync, []any{out[:n], n < len(out)}, n)
		out = out[n:]
	}
}

func (s *server) onAck(caller *rpc3.Caller, batch, latest, missing uint64) {
	f := s.byConn[caller.Conn()]
	switch {
	case f == nil || f.state == waiting || f.state == stopped:
	case batch > f.lastBatch || latest > f.log.Last():
		f.stop("the client acknowledged what it was never sent")
	default:
		f.log.Acknowledge(flight.Window{Latest: latest, Earlier: ^missing}, time.Now(), f)
		f.confirm(batch)
	}
}

func (f *feed) confirm(batch uint64) {
	if batch <= f.confirmed {
		return
	}
	f.confirmed = batch
	for len(f.unconfirmed) > 0 && f.unconfirmed[0].version <= batch {
		b := f.unconfirmed[0]
		f.free, f.retired = append(f.free, f.retired[:b.retired]...), f.retired[b.retired:]
		f.inTransit -= b.bytes
		f.unconfirmed = f.unconfirmed[1:]
	}
	if !f.client.synced && f.syncedAt != 0 && batch >= f.syncedAt {
		f.server.world.announceSynced(f.client)
	}
}

// silent reports whether the client's failure to confirm batches has come to cost too much.
func (f *feed) silent() bool {
	return len(f.unconfirmed)+len(f.retired) > maxOwed && f.server.now.Sub(f.unconfirmed[0].at) > maxSilence
}
