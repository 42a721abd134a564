// Package sender is the server's side of replication.
//
// State is pulled, never queued. A change only sets a dirty bit for each client
// that has the object. What a client is sent is built from the values of the
// moment, when its link has room. [Server.Tick] lists the phases.
//
// A client is told of structure, such as spawns and owners, in reliable batches
// (plan.go, batch.go, stream.go), and of values in unreliable updates
// (updates.go, packer.go). docs/architecture.md explains the versions,
// baselines and fences that tie the two together.
package sender

import (
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/interest"
	"github.com/farcall/farcall/replica/internal/model"
	"github.com/farcall/farcall/replica/internal/protocol"
	"github.com/farcall/farcall/rpc3"
)

// Config tunes a server. All of it must be set.
type Config struct {
	Budget               int
	CellSize, Hysteresis float64
	Heartbeat            bool
	Linger               time.Duration
	MaxAway              int
}

// A hub is what the parts of a server share.
type hub struct {
	cfg       Config
	world     *model.World
	rpc       *rpc3.RPC
	hooks     rpchook.RPC
	clock     clock
	relevance *interest.Relevance
	watchers  interest.Watchers
	scanner   scanner
	batches   batchWriter
	counts    model.Counts
	hushes    atomic.Int32 // how many callers of Hush have yet to resume

	feeds    slots[feed] // by the slot of their client
	busy     []*feed     // those whose plan the next Tick must look at
	newborn  []*model.Node
	gone     []*model.Node // the load-time nodes that have been despawned
	joinRoom int           // how many more nodes this Tick may bring to clients that are joining
}

// beating reports whether clients are told of every tick.
func (h *hub) beating() bool { return h.cfg.Heartbeat && h.hushes.Load() == 0 }

// maxJoinWork is how many nodes one Tick looks at, and how many it sends, for
// all the clients that are joining. A crowd is spread over as many ticks as it needs.
const maxJoinWork = 4096

// A Server sends a world to its clients.
type Server struct {
	hub
	door    door
	journal journal
	packers packers
	send    func() // s.sendAll, bound once
}

// New makes w the authoritative world of r.
func New(w *model.World, r *rpc3.RPC, cfg Config) (*Server, error) {
	if r.Registered(protocol.CallJoin) {
		return nil, errors.New("replica: this RPC already has a server world")
	}
	s := &Server{hub: hub{cfg: cfg, world: w, rpc: r, hooks: rpchook.Of(r), clock: newClock()}}
	s.relevance = interest.NewRelevance(w, cfg.CellSize, cfg.Hysteresis)
	s.scanner.hub, s.journal.hub, s.packers.hub = &s.hub, &s.hub, &s.hub
	s.send = s.sendAll
	w.Serve(&s.journal)
	return s, s.door.open(&s.hub)
}

// Tick finds what has changed, and sends what each client has room for.
func (s *Server) Tick() {
	s.clock.advance()
	s.door.dismiss()
	s.clock.Tick++
	s.clock.Version++

	// These run the program's own code, and so stay on its goroutine.
	s.scanner.scanAwake()
	s.relevance.Review()
	s.door.start()
	s.journal.checkConditions()

	s.rpc.Batch(s.send)
	s.journal.bury()
}

func (s *Server) sendAll() {
	if s.world.Watcher != nil {
		s.world.Watcher.Ticking()
	}
	s.joinRoom = maxJoinWork
	s.sendBatches()
	// Only here do several goroutines work. They read the world, and each changes only its own clients.
	unfit := s.packers.run()
	if len(unfit) == 0 {
		return
	}
	// What no update could carry goes in a second batch.
	s.clock.Version++
	for _, f := range unfit {
		f.backlog.takeUnfit()
	}
}

// sendBatches gives each client that needs one its batch for this tick.
func (s *Server) sendBatches() {
	served := 0
	for _, f := range s.busy {
		if s.joinRoom > 0 {
			served++
		}
		f.backlog.step()
	}
	if served < len(s.busy) {
		s.busy = slices.Concat(s.busy[served:], s.busy[:served]) // those who found no room to join go first next time
	}
	s.busy = slices.DeleteFunc(s.busy, func(f *feed) bool {
		f.isBusy = f.hasWork()
		return !f.isBusy
	})
}

// CurrentTick returns how many times the server has ticked.
func (s *Server) CurrentTick() uint64 { return s.clock.Tick }

// Time returns how long the world has run.
func (s *Server) Time() time.Duration { return s.clock.read() }

// Stamps returns that of the latest tick twice, as a server's objects are never out of date.
func (s *Server) Stamps(*model.Object) (from, through model.Stamp) {
	now := model.Stamp{Tick: s.clock.Tick, Time: s.clock.now}
	return now, now
}

// Loaded takes in a load-time node whose loading has ended.
func (s *Server) Loaded(n *model.Node) error {
	s.clock.Version++
	s.scanner.scan(n)
	s.world.Seal(n, s.clock.Version)
	return nil
}

// Counts returns what the server has sent.
func (s *Server) Counts() model.Counts { return s.counts }

// Client returns the client behind conn.
func (s *Server) Client(conn *peer.Conn) *model.Client { return s.door.feedOf(conn).client }

// Evict ends a client's connection, if it has one, and has the next Tick dismiss it.
func (s *Server) Evict(c *model.Client) {
	if f := s.feedOf(c); f != nil && !f.departed {
		f.updates.transport.CloseWith(&peer.CloseError{Err: peer.ErrClosed})
		s.door.depart(f)
	}
}

// DismissAll has every client leave now, as no Tick will follow.
func (s *Server) DismissAll() {
	for _, f := range s.feeds.list {
		if f != nil {
			s.door.depart(f)
		}
	}
	s.door.dismiss()
}

// Clients yields those that are connected or away.
func (s *Server) Clients() iter.Seq[*model.Client] {
	return func(yield func(*model.Client) bool) {
		for _, f := range s.feeds.list {
			if f != nil && (f.state != stopped || f.client.Away) && !yield(f.client) {
				return
			}
		}
	}
}

// feedOf returns c's feed, or nil if it has no connection.
func (h *hub) feedOf(c *model.Client) *feed {
	if c == nil || c.Slot < 0 {
		return nil
	}
	return h.feeds.list[c.Slot]
}

// slots gives each thing a small number, for use in tables and bit sets.
type slots[T any] struct {
	list []*T
	free []int
}

func (s *slots[T]) add(x *T) int {
	last := len(s.free) - 1
	if last < 0 {
		s.list = append(s.list, x)
		return len(s.list) - 1
	}
	slot := s.free[last]
	s.free, s.list[slot] = s.free[:last], x
	return slot
}

func (s *slots[T]) remove(slot int) {
	s.list[slot] = nil
	s.free = append(s.free, slot)
}
