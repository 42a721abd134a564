// Package model is what a server's world and a client's have in common: nodes
// and their objects, the hierarchy, ownership, and the one order in which their
// events are heard. It knows nothing of the network.
//
// Exported fields are for reading, unless their comment says otherwise. All of
// it belongs to the goroutine that ticks.
package model

import (
	"context"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"golang.org/x/time/rate"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/guide"
	"github.com/farcall/farcall/internal/replicahook"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica/internal/schema"
	"github.com/farcall/farcall/replica/internal/shadow"
	"github.com/farcall/farcall/replica/internal/shape"
)

// A Game runs the program's own code. Its methods may panic.
type Game interface {
	// Hear runs the callback of an event.
	Hear(Event)
	// Condition runs the i-th condition method of o's type.
	Condition(o *Object, i int, c *Client) bool
	// Save returns what n's head has to say to a client that is sent it.
	Save(n *Node, to *Client) []byte
	// Load gives that to the client's copy of the head.
	Load(n *Node, data []byte)
	// Items returns the items that n's head makes, if it makes its own.
	Items(n *Node) (items []netid.Networked, made bool)
	// Synced says that c has all that was relevant when it joined.
	Synced(c *Client)
	// Presence says that c has come or gone. The cause is nil unless it has left.
	Presence(c *Client, step Presence, cause error)
	// Guide returns what a client that has no types of its own is told.
	Guide() ([]*schema.Type, *guide.World)
}

// A Journal follows the structure of a server's world.
type Journal interface {
	// Added says that n has been spawned. Its callback has yet to run.
	Added(n *Node, rule Rule)
	// Changed says that n has a new owner or parent.
	Changed(n *Node)
	// Removing says that the nodes, which come children first, are about to be despawned.
	Removing(nodes []*Node)
	// Record is told each event just before the server's game hears it.
	Record(Event)
}

type noJournal struct{}

func (noJournal) Added(*Node, Rule) {}
func (noJournal) Changed(*Node)     {}
func (noJournal) Removing([]*Node)  {}
func (noJournal) Record(Event)      {}

// Config is what a world is made of.
type Config struct {
	Game      Game
	Manager   *netid.Manager
	Limits    codec.Limits
	Dialect   *codec.Dialect
	Logger    *slog.Logger
	MaxMemory int64
}

// Counts are of what a server has sent or a client has received.
type Counts struct {
	Clients                           int
	Updates, UpdateBytes, UpdatesLost uint64
	ReliableBytes, OverBudget         uint64
	Encoded                           uint64 // bodies of updates, beside the one that all bystanders of the server's own build share
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Clients += other.Clients
	c.Updates += other.Updates
	c.UpdateBytes += other.UpdateBytes
	c.UpdatesLost += other.UpdatesLost
	c.ReliableBytes += other.ReliableBytes
	c.OverBudget += other.OverBudget
	c.Encoded += other.Encoded
}

// A Stamp says when an object had its values.
type Stamp struct {
	Tick uint64
	Time time.Duration
}

// A World holds nodes.
type World struct {
	Config
	Types      Registry
	References References
	Table      LoadTable
	Scanner    *shadow.Scanner
	Decoder    *shape.Decoder
	// Watcher is nil unless package motion has set it.
	Watcher replicahook.Watcher

	Host, Local *Client
	// Sealed is set, by the side that does so, once the other end has been told of the types and the load table.
	Sealed bool
	// Serial is that of the latest node.
	Serial uint64
	Nodes  Roster[*Node]

	objects map[netid.ID]*Object
	serves  bool
	journal Journal
	unheard [][]Event // the changes of owner and parent that are being announced
	logRate *rate.Limiter
}

// NewWorld returns an empty world, which is a client's until Serve is called.
func NewWorld(cfg Config) *World {
	w := &World{
		Config: cfg, journal: noJournal{}, objects: map[netid.ID]*Object{}, logRate: rate.NewLimiter(10, 100),
		Scanner: shadow.NewScanner(cfg.Limits, cfg.Dialect, cfg.Logger),
		Decoder: shape.NewDecoder(cfg.Manager, cfg.Limits, cfg.Dialect, cfg.MaxMemory),
	}
	w.Host, w.Local = w.NewClient(HostID), w.NewClient(0)
	return w
}

// Serve makes w a server's world.
func (w *World) Serve(j Journal) {
	w.serves, w.journal = true, j
	w.Local, w.Host.Synced = w.Host, true
}

// TakeScanErrors returns the fields that have become unfit to send since it was last called.
func (w *World) TakeScanErrors() error {
	err := errors.Join(w.Scanner.Errors...)
	w.Scanner.Errors = nil
	return err
}

// Protect runs a callback. Its panic is logged, so that it cannot leave a change half made.
func (w *World) Protect(callback func()) {
	defer func() {
		if p := recover(); p != nil {
			w.Log(slog.LevelError, "replica: a callback panicked", "panic", fmt.Sprint(p), "stack", string(debug.Stack()))
		}
	}()
	callback()
}

// Holds runs a condition or a relevance function. One that panics gives nothing away.
func (w *World) Holds(test func() bool) (ok bool) {
	w.Protect(func() { ok = test() })
	return ok
}

// Log keeps to a rate, as the other end can cause most lines.
func (w *World) Log(level slog.Level, message string, args ...any) {
	if w.logRate.Allow() {
		w.Logger.Log(context.Background(), level, message, args...)
	}
}
