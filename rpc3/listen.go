package rpc3

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
)

// OnConnect adds a listener for new connections, dialled or accepted. A
// connection's calls wait until its listeners have returned. (So that a
// listener can use [Invoke], that call lets in the ones that may answer it.)
func (r *RPC) OnConnect(fn func(*peer.Conn)) (remove func()) { return r.listeners.onConnect.add(fn) }

// OnDisconnect adds a listener for the end of a connection, and its cause. It
// runs after the calls that had arrived, unless one of those takes over a
// second. If this end closed the connection, those that had not begun are dropped.
func (r *RPC) OnDisconnect(fn func(*peer.Conn, error)) (remove func()) {
	return r.listeners.onDisconnect.add(fn)
}

// OnDraining adds a listener that hears that the other end of a connection has
// begun [peer.Peer.Shutdown]. Running requests will finish there, and new ones
// should go elsewhere. A [Pool] sees to that by itself.
func (r *RPC) OnDraining(fn func(*peer.Conn)) (remove func()) { return r.listeners.onDraining.add(fn) }

// OnError adds a listener that hears, as an [*errors.Remote], that the other end
// refused or failed a one-way call or a signal of ours. With no listener the
// error is logged. The connection is nil for a local call that waited for Poll.
func (r *RPC) OnError(fn func(*peer.Conn, error)) (remove func()) { return r.listeners.onError.add(fn) }

// connListeners hear what happens to any of an RPC's connections. They are safe for concurrent use.
type connListeners struct {
	onConnect    listeners[func(*peer.Conn)]
	onDisconnect listeners[func(*peer.Conn, error)]
	onDraining   listeners[func(*peer.Conn)]
	onError      listeners[func(*peer.Conn, error)]
	// claimFailure is for sibling packages. One that returns true keeps a failure from onError and the log.
	claimFailure listeners[func(*peer.Conn, *errors.Remote) bool]

	failures atomic.Int64 // reports that wait for onError
}

// report passes on the failure of a one-way call to log's connection, or of a
// local one. It runs listeners, so only the executor may call it.
func (l *connListeners) report(log *logger, failure *errors.Remote) {
	for _, claim := range l.claimFailure.all() {
		if log.conn != nil && (*claim)(log.conn, failure) {
			return
		}
	}
	heard := l.onError.all()
	if len(heard) == 0 {
		log.warn("farcall: call failed", "error", failure.Error())
	}
	for _, fn := range heard {
		log.protect("an OnError listener", func() { (*fn)(log.conn, failure) })
	}
}

// listeners is a list that is cheap to read. It is safe for concurrent use.
type listeners[F any] struct {
	mu   sync.Mutex
	list atomic.Pointer[[]*F]
}

// all returns a slice that nobody may change.
func (l *listeners[F]) all() []*F {
	if list := l.list.Load(); list != nil {
		return *list
	}
	return nil
}

func (l *listeners[F]) any() bool { return len(l.all()) > 0 }

func (l *listeners[F]) add(fn F) (remove func()) {
	return l.insert(&fn, func(*F) bool { return false })
}

// insert puts item ahead of the first one that it precedes, or last.
func (l *listeners[F]) insert(item *F, precedes func(other *F) bool) (remove func()) {
	l.change(func(list []*F) []*F {
		if i := slices.IndexFunc(list, precedes); i >= 0 {
			return slices.Insert(list, i, item)
		}
		return append(list, item)
	})
	return func() {
		l.change(func(list []*F) []*F { return slices.DeleteFunc(list, func(other *F) bool { return other == item }) })
	}
}

func (l *listeners[F]) change(edit func([]*F) []*F) {
	l.mu.Lock()
	defer l.mu.Unlock()
	list := edit(slices.Clone(l.all()))
	l.list.Store(&list)
}
