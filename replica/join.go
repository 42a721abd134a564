package replica

import (
	"fmt"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/replica/internal/flight"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/rpc3"
)

// A client is disconnected once it has confirmed nothing for maxSilence, if it
// owes an answer for more than maxOwed batches and handles.
const (
	maxSilence = 30 * time.Second
	maxOwed    = 4096
)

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
	f.release()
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
