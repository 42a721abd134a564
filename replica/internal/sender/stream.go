package sender

import (
	"fmt"
	"slices"
	"sync"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica/internal/protocol"
)

const (
	// maxHeld bounds the bytes that are kept for a connection that has not joined.
	maxHeld = 4 << 20
	// heldCost is about the memory that a held call takes, beside its arguments.
	heldCost = 128
)

// A stream sends one client its batches and reliable calls, in order. Once the
// client has joined they wait nowhere but in the connection's own queue, so
// closing the connection delivers them.
type stream struct {
	protocol.Link
	feed    *feed
	maxCall int    // the most bytes of arguments that both ends take
	batches []byte // written and not yet sent
	lobby   lobby
}

// add queues a batch for the next flush.
func (s *stream) add(batch []byte) { s.batches = append(s.batches, batch...) }

// flush sends the batches so far.
func (s *stream) flush() {
	if len(s.batches) == 0 {
		return
	}
	batches := s.batches
	s.batches = nil
	if s.feed.state == waiting {
		s.hold(heldCall{batches: batches}, len(batches))
		return
	}
	s.check(s.sendBatches(batches, s.maxCall))
	if cap(batches) <= protocol.MaxChunk {
		s.batches = batches[:0]
	}
}

func (s *stream) sendBatches(batches []byte, maxCall int) error {
	limit := max(min(protocol.MaxChunk, maxCall-protocol.CallOverhead), 1)
	for len(batches) > 0 {
		n := min(len(batches), limit)
		if err := s.Ordered.Call(protocol.CallSync, batches[:n], n < len(batches)); err != nil {
			return err
		}
		batches = batches[n:]
	}
	return nil
}

// call makes a reliable call, after the batches so far. The arguments are as
// this client is to get them, and are not changed afterwards.
func (s *stream) call(c Call, args []any) {
	s.flush()
	s.feed.bypass.calls += c.Size
	switch s.feed.state {
	case stopped:
	case waiting:
		c.Message = c.Detached()
		s.hold(heldCall{Call: c, args: args}, c.Size)
	default:
		s.check(s.Ordered.Call(c.Function, args...))
	}
}

// check disconnects the client if a reliable call to it has failed, as the stream would have a hole.
func (s *stream) check(err error) {
	switch f := s.feed; {
	case err == nil || f.state == stopped:
	case s.Ended() || errors.Is(err, peer.ErrClosed): // sends fail a moment before the context ends
		f.state = stopped
		f.updates.transport.CloseWith(&peer.CloseError{Err: peer.ErrClosed}) // in case only an interceptor said so
	case errors.Is(err, peer.ErrQueueFull):
		f.stop(fmt.Sprintf("the client is more than %d MiB behind", protocol.MaxBacklog>>20))
	default:
		f.stop("the client cannot be sent the world: " + err.Error())
	}
}

// discard drops what has not been sent.
func (s *stream) discard() {
	s.batches = nil
	s.lobby.take(func([]heldCall, []any) {})
}

func (s *stream) hold(c heldCall, size int) {
	f := s.feed
	if s.lobby.add(c, size+heldCost, f.unaskedWelcome) > maxHeld {
		f.state = stopped // it may well be no client at all, so it keeps its connection
		f.forget()
	}
}

// open sends the welcome of a client that has joined, and then what was held for it.
func (s *stream) open(welcome []any) {
	var err error
	s.lobby.take(func(held []heldCall, _ []any) { err = s.sendHeld(welcome, held, s.maxCall) })
	s.check(err)
}

// beforeClose sends what was held for a connection that is being closed before
// it has joined. It may run on any goroutine.
func (s *stream) beforeClose() {
	s.lobby.take(func(held []heldCall, welcome []any) {
		if welcome == nil || !slices.ContainsFunc(held, heldCall.needsWorld) {
			// A broadcast can do without a world. A version 1 client could not tell whether it has the right one.
			held, welcome = slices.DeleteFunc(held, heldCall.needsWorld), nil
		}
		_ = s.sendHeld(welcome, held, s.Conn.MaxMessageSize()) // nothing is left to do about a failure
	})
}

func (s *stream) sendHeld(welcome []any, held []heldCall, maxCall int) (err error) {
	if welcome != nil {
		err = s.Ordered.Call(protocol.CallWelcome, welcome...)
	}
	for _, c := range held {
		switch {
		case err != nil:
			return err
		case c.Message == nil:
			err = s.sendBatches(c.batches, maxCall)
		default:
			err = s.Ordered.Call(c.Function, c.args...)
		}
	}
	return err
}

// A heldCall is a reliable call, or some batches.
type heldCall struct {
	Call
	args    []any
	batches []byte
}

func (c heldCall) needsWorld() bool { return c.Message == nil || c.Receiver != nil }

// A lobby holds calls for a connection that has not joined. It is safe for concurrent use.
type lobby struct {
	mu      sync.Mutex
	held    []heldCall
	bytes   int
	welcome []any // the arguments of one that the client has not asked for, or nil
}

// add holds a call, and returns the bytes that are held.
func (l *lobby) add(c heldCall, size int, welcome func() []any) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.held) == 0 {
		l.welcome = welcome()
	}
	l.held = append(l.held, c)
	l.bytes += size
	return l.bytes
}

// calls returns those that are held, without the batches.
func (l *lobby) calls() (calls []Call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.held {
		if c.Message != nil {
			calls = append(calls, c.Call)
		}
	}
	return calls
}

// take empties the lobby. No other goroutine can get between the calls that send makes.
func (l *lobby) take(send func(held []heldCall, welcome []any)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	send(l.held, l.welcome)
	l.held, l.bytes, l.welcome = nil, 0, nil
}
