package rpc3

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/values"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/inbound"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/names"
	"github.com/farcall/farcall/rpc3/internal/outbound"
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
	cfg     Config
	objects atomic.Pointer[netid.Manager]
	log     logger

	registry registry
	names    names.Table
	sessions sessionSet
	groups   groupSet
	executor *executor.Executor
	batch    batch

	onConnect    listeners[func(*peer.Conn)]
	onDisconnect listeners[func(*peer.Conn, error)]
	onDraining   listeners[func(*peer.Conn)]
	onError      listeners[func(*peer.Conn, error)]
	incoming     listeners[Interceptor]
	outgoing     listeners[Interceptor]

	// For sibling packages. A claimFailure that returns true keeps a failure from OnError and the log.
	afterPoll    listeners[func()]
	claimFailure listeners[func(*peer.Conn, *errors.Remote) bool]
	rooms        rpchook.Rooms
	observers    rpchook.Observers

	// What all connections share.
	inbound  inbound.Shared
	memory   memory.Budget
	failures atomic.Int64 // reports that wait for OnError
	// blockingRequests is not global, as a channel made in a synctest bubble must stay there.
	blockingRequests sync.Pool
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
		inbound: inbound.Shared{MaxRequests: cfg.MaxRequests, MaxBytes: cfg.Limits.MaxDecoded, MaxTotalRequests: cfg.MaxTotalRequests},
		memory:  memory.Budget{Unit: int64(cfg.Limits.MaxDecoded)},
	}
	r.objects.Store(cfg.Objects)
	return r
}

// Config returns the settings, with the defaults filled in.
func (r *RPC) Config() Config {
	cfg := r.cfg
	cfg.Objects = r.objects.Load()
	return cfg
}

// Objects returns [Config.Objects]. If there is none, it makes one.
func (r *RPC) Objects() *netid.Manager {
	if r.objects.Load() == nil {
		r.objects.CompareAndSwap(nil, netid.NewManager())
	}
	return r.objects.Load()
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

// Open makes r a [peer.Handler]. Only a peer calls it.
func (r *RPC) Open(conn *peer.Conn) peer.Receiver {
	s := newSession(r, conn)
	r.sessions.add(s)
	r.observers.Opened(conn)
	s.group.Start(s.events.connected())
	return s
}

// blockingRequest returns a request to wait for, which can be put back in blockingRequests after that.
func (r *RPC) blockingRequest() *outbound.Request {
	if pending, ok := r.blockingRequests.Get().(*outbound.Request); ok {
		pending.Interruptible = false
		return pending
	}
	return outbound.Blocking()
}

// logOf returns the logger for a session, or for this process if that is nil.
func (r *RPC) logOf(s *session) *logger {
	if s == nil {
		return &r.log
	}
	return &s.log
}

// encoder readies e for r's messages. It adds to the settings those that all of them share.
func (r *RPC) encoder(e *codec.Encoder, s values.Settings) {
	e.Limits, e.Dialect = r.cfg.Limits, r.cfg.Dialect
	s.Logger, s.ForPeers = r.cfg.Logger, true
	values.Configure(e, s)
}

// decoder readies d for r's messages.
func (r *RPC) decoder(d *codec.Decoder) {
	d.Limits, d.Dialect, d.Objects = r.cfg.Limits, r.cfg.Dialect, nil
	if objects := r.objects.Load(); objects != nil {
		d.Objects = objects
	}
}
