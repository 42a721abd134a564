package rpchook

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
)

// An Observer hears of what interceptors and listeners miss, at once, even on an
// RPC that is not being polled. Any of its functions may be nil. They run on any
// goroutine, with the library's locks held: they must not block, nor send or close.
type Observer struct {
	Opened  func(*peer.Conn)
	Closed  func(conn *peer.Conn, cause error)
	Refused func(transport.Refusal)
	// NotRun hears of an incoming call that has ended without reaching the interceptors.
	NotRun func(Failure)
	// FailedLater hears of a call that failed after the interceptors had seen it succeed.
	FailedLater func(Failure)
	// StreamEnded gets the last figures of a streaming call.
	StreamEnded func(Stream)
	// RoomOpening gets each new *room.Room of the RPC's host, on its goroutine, before its Open.
	RoomOpening func(room any)
}

// A Failure is a call that failed.
type Failure struct {
	Name     string
	Outgoing bool
	// NotRun alone sets these. Unknown says that the name was never registered, and so may be anything.
	Request, Unknown bool
	Err              error
}

// Observers holds an RPC's observers. The zero value has none, and all methods are safe for concurrent use.
type Observers struct {
	mu   sync.Mutex // held to change list
	list atomic.Pointer[[]*Observer]
}

// Add has observer hear of events until remove is called.
func (o *Observers) Add(observer *Observer) (remove func()) {
	o.change(func(list []*Observer) []*Observer { return append(list, observer) })
	return func() {
		o.change(func(list []*Observer) []*Observer {
			return slices.DeleteFunc(list, func(other *Observer) bool { return other == observer })
		})
	}
}

func (o *Observers) change(edit func([]*Observer) []*Observer) {
	o.mu.Lock()
	defer o.mu.Unlock()
	list := edit(slices.Clone(o.all()))
	o.list.Store(&list)
}

func (o *Observers) all() []*Observer {
	if list := o.list.Load(); list != nil {
		return *list
	}
	return nil
}

// Any reports whether there is an observer, and so whether an event is worth describing. It is false on nil.
func (o *Observers) Any() bool { return o != nil && len(o.all()) > 0 }

// tell passes an event to the function that pick chooses of each observer.
func tell[E any](o *Observers, event E, pick func(*Observer) func(E)) {
	for _, observer := range o.all() {
		if hear := pick(observer); hear != nil {
			hear(event)
		}
	}
}

// Opened calls each [Observer.Opened].
func (o *Observers) Opened(conn *peer.Conn) {
	tell(o, conn, func(o *Observer) func(*peer.Conn) { return o.Opened })
}

// Closed calls each [Observer.Closed].
func (o *Observers) Closed(conn *peer.Conn, cause error) {
	for _, observer := range o.all() {
		if observer.Closed != nil {
			observer.Closed(conn, cause)
		}
	}
}

// Refused calls each [Observer.Refused].
func (o *Observers) Refused(r transport.Refusal) {
	tell(o, r, func(o *Observer) func(transport.Refusal) { return o.Refused })
}

// NotRun calls each [Observer.NotRun].
func (o *Observers) NotRun(f Failure) {
	tell(o, f, func(o *Observer) func(Failure) { return o.NotRun })
}

// FailedLater calls each [Observer.FailedLater].
func (o *Observers) FailedLater(f Failure) {
	tell(o, f, func(o *Observer) func(Failure) { return o.FailedLater })
}

// StreamEnded calls each [Observer.StreamEnded].
func (o *Observers) StreamEnded(s Stream) {
	tell(o, s, func(o *Observer) func(Stream) { return o.StreamEnded })
}

// RoomOpening calls each [Observer.RoomOpening].
func (o *Observers) RoomOpening(room any) {
	tell(o, room, func(o *Observer) func(any) { return o.RoomOpening })
}
