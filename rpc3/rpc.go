package rpc3

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/inbound"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/names"
)

// Config holds an RPC's settings. The zero Config works, and a negative number
// counts as zero.
type Config struct {
	// Objects is needed for object arguments and method calls. The default is none.
	Objects *netid.Manager
	// Polled runs handlers, slots, listeners, receipts and reply callbacks only
	// inside [RPC.Poll]. By default they run on the library's goroutines.
	Polled bool
	// Logger hears of panics, and of errors that no listener takes. The default is [slog.Default].
	Logger *slog.Logger

	// Limits bound one call's arguments or result. To raise MaxSize, raise
	// peer.Config.MaxMessageSize too, at both ends.
	Limits codec.Limits
	// Dialect opts in to json tags, the refusal of unknown fields, and encodings
	// for other people's types. It covers replicated fields too. The default is none.
	Dialect *codec.Dialect
	// MaxRequests limits one connection's running requests. Further ones wait. As many
	// streams may be open besides, and further ones get errors.Busy. The default is 1,024.
	MaxRequests int
	// MaxTotalRequests limits those of all connections, and likewise their streams. Past
	// it, a connection that already has eight of the kind gets errors.Busy. The default is 32,768.
	MaxTotalRequests int
	// RequestTimeout is the deadline of a request whose context has none. The default is 30 s.
	RequestTimeout time.Duration
	// RateLimit limits all of one connection's calls together. The default is no limit.
	RateLimit RateLimit
}

// An RPC holds the functions that others may call, and makes calls to them. It
// is a [peer.Handler], and may serve several peers. It is safe for concurrent use.
type RPC struct {
	cfg   Config
	coder coder
	log   logger

	registry registry
	names    names.Table
	sessions sessionSet
	groups   groupSet
	executor *executor.Executor
	batch    batch

	listeners connListeners
	incoming  listeners[Interceptor]
	outgoing  listeners[Interceptor]

	// For sibling packages.
	afterPoll listeners[func()]
	rooms     rpchook.Rooms
	observers rpchook.Observers

	// What all connections share.
	inbound  inbound.Shared
	memory   memory.Budget
	blocking blockingRequests
}

// New returns an RPC with no functions.
func New(cfg Config) *RPC {
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default())
	cfg.MaxRequests = cmp.Or(max(cfg.MaxRequests, 0), 1024)
	cfg.MaxTotalRequests = cmp.Or(max(cfg.MaxTotalRequests, 0), 32<<10)
	cfg.RequestTimeout = cmp.Or(max(cfg.RequestTimeout, 0), 30*time.Second)
	cfg.Limits.MaxSize = cmp.Or(max(cfg.Limits.MaxSize, 0), 4<<20)
	cfg.Limits.MaxDecoded = cmp.Or(max(cfg.Limits.MaxDecoded, 0), 64<<20)
	cfg.Limits.MaxDepth = cmp.Or(max(cfg.Limits.MaxDepth, 0), 64)
	r := &RPC{
		cfg: cfg, log: newLogger(cfg.Logger), executor: executor.New(cfg.Polled),
		coder:    coder{limits: cfg.Limits, dialect: cfg.Dialect, logger: cfg.Logger},
		registry: registry{rules: rulesFor(cfg)},
		inbound:  inbound.Shared{MaxRequests: cfg.MaxRequests, MaxBytes: cfg.Limits.MaxDecoded, MaxTotalRequests: cfg.MaxTotalRequests},
		memory:   memory.Budget{Unit: int64(cfg.Limits.MaxDecoded)},
	}
	r.coder.objects.Store(cfg.Objects)
	return r
}

// Config returns the settings, with the defaults filled in.
func (r *RPC) Config() Config {
	cfg := r.cfg
	cfg.Objects = r.coder.objects.Load()
	return cfg
}

// Objects returns [Config.Objects]. If there is none, it makes one.
func (r *RPC) Objects() *netid.Manager {
	if r.coder.objects.Load() == nil {
		r.coder.objects.CompareAndSwap(nil, netid.NewManager())
	}
	return r.coder.objects.Load()
}

// Conns returns the open connections of all the peers that r serves, oldest first.
func (r *RPC) Conns() []*peer.Conn { return openConns(r.sessions.all()) }

func openConns(sessions []*session) []*peer.Conn {
	var conns []*peer.Conn
	for _, s := range sessions {
		if s.ctx.Err() == nil {
			conns = append(conns, s.conn)
		}
	}
	return conns
}

// Poll runs the calls, events, receipts and reply callbacks that were waiting
// when it was called, in the order in which they came, and returns how many. It
// never blocks. Without [Config.Polled], or while another Poll is running, it
// returns 0.
func (r *RPC) Poll() (ran int) {
	return r.executor.Poll(func() {
		for _, fn := range r.afterPoll.all() {
			(*fn)()
		}
	})
}

// Open makes r a [peer.Handler]. Only a peer calls it.
func (r *RPC) Open(conn *peer.Conn) peer.Receiver {
	s := newSession(r, conn)
	r.sessions.add(s)
	r.observers.Opened(conn)
	s.group.Start(s.events.connected())
	return s
}

// logOf returns the logger for a session, or for this process if that is nil.
func (r *RPC) logOf(s *session) *logger {
	if s == nil {
		return &r.log
	}
	return &s.log
}
