package motion

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/replicahook"
	"github.com/farcall/farcall/motion/internal/inputs"
	"github.com/farcall/farcall/motion/internal/interpolation"
	"github.com/farcall/farcall/motion/internal/prediction"
	"github.com/farcall/farcall/motion/internal/wire"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// A server is the side of a server's world. It runs its clients' inputs, and keeps the history for rewinds.
//
// It ignores the errors of its calls. They mean that the connection has ended or is about to, which the world reports.
type server struct {
	*core
	remotes   map[*peer.Conn]*remote
	vehicles  map[*replica.Node]*vehicle
	streams   []*stream // oldest first
	teleports teleports
	offers    offers
	counts    inputs.Counts
}

// A remote is a connection whose other end has a Motion.
type remote struct {
	wire.Link
	streams map[uint64]*stream
	// lag is how far behind the server the view was of the last input that ran or call that came. It is 0 before the first.
	lag time.Duration
	// announced is the view of a server call that has yet to come, perhaps in a later packet. It is 0 for none.
	announced time.Duration
	// called is the view of the last server call, if that has come since the last Step.
	called time.Duration
}

// expel closes the connection, and tells the client why.
func (r *remote) expel(format string, args ...any) {
	_ = r.Conn.CloseWithReason("motion: " + fmt.Sprintf(format, args...))
}

// end tells the client that a stream is not open. Replication does not always say so: a client
// that has fallen behind hears nothing of a node that was taken from it and given back.
func (r *remote) end(stream uint64) { _ = r.Ordered.Call(wire.CallEnded, stream) }

// A vehicle is a node that has been steered. Its credit outlasts its streams, so that a new one gains a client nothing.
type vehicle struct {
	node   *replica.Node
	body   *prediction.Body
	credit *inputs.Credit
	stream *stream // nil if no client is steering it
}

func newServer(shared *core) (*server, error) {
	s := &server{core: shared, remotes: map[*peer.Conn]*remote{}, vehicles: map[*replica.Node]*vehicle{}}
	if err := s.hooks.Watch(s); err != nil {
		return nil, err
	}
	r := s.hooks.RPC()
	r.OnDisconnect(func(conn *peer.Conn, _ error) { delete(s.remotes, conn) })
	return s, errors.Join(
		r.Register(wire.CallHello, s.onHello), r.Register(wire.CallSteer, s.onSteer), r.Register(wire.CallPredict, s.onPredict),
		r.Register(wire.CallInputs, s.onInputs), r.Register(wire.CallView, s.onView))
}

func (s *server) onHello(caller *rpc3.Caller, rate int) {
	conn := caller.Conn()
	if conn == nil || s.remotes[conn] != nil {
		return
	}
	r := &remote{Link: wire.NewLink(s.hooks.RPC(), conn), streams: map[uint64]*stream{}}
	if rate != s.cfg.Rate {
		r.expel("Config.Rate is %d on the server and %d on the client; make them the same", s.cfg.Rate, rate)
		return
	}
	s.remotes[conn] = r
}

// onSteer opens a stream. It is no fault if the node has gone or has another owner, as the client may not know yet.
func (s *server) onSteer(caller *rpc3.Caller, number uint64, id netid.ID, signature string) {
	r, node := s.remotes[caller.Conn()], s.nodeByID(id)
	if r == nil {
		return
	}
	if node == nil || node.Owner().Conn() != r.Conn || s.hooks.Object(node.Head()).Simulated() {
		r.end(number)
		return
	}
	switch with := s.movers[reflect.TypeOf(node.Head())]; {
	case with == nil:
		r.expel("the server has no Move for the node that the client steers; call Predict at both ends")
	case with.layout.Signature() != signature:
		r.expel("the input of %s is %.300q on the server and %.300q on the client", with.name, with.layout.Signature(), signature)
	case r.streams[number] != nil:
		r.expel("stream %d is open already", number)
	default:
		v := s.vehicleOf(node)
		if v.stream != nil {
			v.stream.close()
		}
		s.streams = slices.DeleteFunc(s.streams, func(st *stream) bool { return st.closed })
		s.streams = append(s.streams, openStream(s, r, number, v, with))
	}
}

func (s *server) vehicleOf(node *replica.Node) *vehicle {
	if s.vehicles[node] == nil {
		s.vehicles[node] = &vehicle{node: node, body: prediction.NewBody(s.hooks, objectsOf(node)), credit: inputs.NewCredit(s.step, s.now())}
	}
	return s.vehicles[node]
}

// streamOf returns an open stream of the caller's, or nil.
func (s *server) streamOf(caller *rpc3.Caller, number uint64) *stream {
	if r := s.remotes[caller.Conn()]; r != nil {
		return r.streams[number]
	}
	return nil
}

func (s *server) onPredict(caller *rpc3.Caller, number uint64, id netid.ID, field string) {
	if st := s.streamOf(caller, number); st != nil && !st.reporter.Add(st.body.Find(id, field)) {
		st.expel("the client predicts a field of %s twice, or more than 1,024 of them", st.mover.name)
	}
}

func (s *server) onInputs(caller *rpc3.Caller, data []byte) {
	st := s.streamOf(caller, wire.StreamOf(data))
	if st == nil {
		return // the inputs have overtaken their stream's opening, or have outlived it
	}
	message, err := wire.ReadInputs(slices.Clone(data), st.mover.layout)
	if err != nil {
		st.expel("the inputs for %s cannot be read: %v", st.mover.name, err)
		return
	}
	st.buffer.Put(message)
}

func (s *server) onView(caller *rpc3.Caller, millis int64) {
	if r := s.remotes[caller.Conn()]; r != nil {
		r.announced = wire.Time(millis)
	}
}

func (s *server) steer(node *replica.Node, with *mover, fields [][]byte) error {
	if owner := node.Owner(); owner != nil && owner != s.world.Host() {
		return fmt.Errorf("the node is client %d's to steer; give it to world.Host() or to nobody first: %w", owner.ID(), errors.Forbidden)
	}
	return s.runHere(node, s.vehicleOf(node).body, with, fields)
}

func (s *server) advance() {
	now := s.now()
	s.stats.WaitingInputs = 0
	for _, st := range s.streams {
		st.advance(now)
		s.stats.WaitingInputs = max(s.stats.WaitingInputs, st.buffer.Len())
	}
	s.streams = slices.DeleteFunc(s.streams, func(st *stream) bool { return st.closed })
	for _, r := range s.remotes {
		r.called = 0
	}
	s.stats.Inputs, s.stats.LateInputs, s.stats.LostInputs = s.counts.Run, s.counts.Late, s.counts.Lost
}

func (s *server) viewOf(player *replica.Client) (at, now time.Duration, ok bool) {
	if player.Conn() == nil {
		return 0, 0, false
	}
	now = s.world.ServerTime()
	switch r := s.remotes[player.Conn()]; {
	case s.acting != nil && s.acting.player == player:
		at = s.acting.view
	case r == nil: // it shows each update as it comes
		at = now - player.Conn().RTT()
	case r.called != 0:
		at = r.called
	case r.lag != 0:
		at = now - r.lag
	default:
		at = now - player.Conn().RTT() - 2*s.step
	}
	if at < now-s.cfg.MaxRewind {
		s.stats.ClampedRewinds++
	}
	return min(max(at, now-s.cfg.MaxRewind), now), now, true
}

func (s *server) teleport(node *replica.Node) { s.teleports.add(node) }

// Hear implements [replicahook.Watcher].
func (s *server) Hear(e replicahook.Event, head netid.Networked) (mute bool) {
	switch node := replica.NodeOf(head); e {
	case replicahook.Spawned:
		for _, obj := range objectsOf(node) {
			s.scene.Enter(obj, 0)
		}
		return s.acting != nil && s.acting.spawned != nil && s.acting.spawned(node)
	case replicahook.Destroyed:
		for _, f := range s.figuresOf(node) {
			s.scene.Leave(f, 0)
		}
		delete(s.vehicles, node)
	}
	return false
}

// Ticking implements [replicahook.Watcher].
func (s *server) Ticking() {
	at := s.hooks.Progress().Heard.Truncate(time.Millisecond) // as clients are told it
	s.scene.Sweep(interpolation.Forever)
	for f := range s.scene.All() {
		f.Sample(at, s.scene.Known)
	}
	s.scene.Known = interpolation.Known{Heard: at, Through: at}
	s.teleports.announce(s, at)
	s.offers.settle()
	now := s.now()
	for _, st := range s.streams {
		st.report(now)
	}
}

// Motion implements [replicahook.Watcher].
func (s *server) Motion(t reflect.Type) replicahook.Motion { return s.describe(t) }

// Rewound implements [replicahook.Watcher].
func (s *server) Rewound() bool { return s.rewinds.Active() }

// Publishing implements [replicahook.Watcher]. A call that is made inside Rewind must not send clients the past.
func (s *server) Publishing(obj netid.Networked) (done func()) {
	if !s.rewinds.Active() {
		return nil
	}
	return s.rewinds.Lift(s.scene.Of(obj))
}

// Serving implements [replicahook.Watcher].
func (s *server) Serving(conn *peer.Conn) {
	if r := s.remotes[conn]; r != nil && r.announced != 0 {
		r.called, r.announced = r.announced, 0
		r.lag = s.world.ServerTime() - r.called
	}
}

// The rest of [replicahook.Watcher] is for clients.

func (s *server) Stored(netid.Networked, time.Duration)                      {}
func (s *server) Adopt(netid.ID, func(netid.Networked) bool) netid.Networked { return nil }
func (s *server) Calling(rpc3.Target)                                        {}
