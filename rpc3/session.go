package rpc3

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/answers"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/inbound"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/message"
	"github.com/farcall/farcall/rpc3/internal/names"
	"github.com/farcall/farcall/rpc3/internal/outbound"
	"github.com/farcall/farcall/rpc3/internal/stream"
)

// A session is an RPC's part in one connection, and its peer.Receiver. It joins
// the parts that do the work, and hands each message to the right one.
type session struct {
	rpc       *RPC
	conn      *peer.Conn
	transport transport.Conn
	ctx       context.Context // that of one-way handlers
	log       logger
	group     *executor.Group
	events    events
	answers   answers.Sender
	farewell  farewell
	streams   stream.Mux

	// Calls from this end.
	known    names.Known
	outbound *outbound.Requests
	batched  atomic.Bool // the RPC's batch lists it as having held calls

	// Calls from the other end.
	bindings bindings
	channels *inbound.Channels
	inbound  *inbound.Requests
	memory   memory.Account
}

func newSession(r *RPC, conn *peer.Conn) *session {
	s := &session{rpc: r, conn: conn, transport: transport.Of(conn), log: r.log.about(conn)}
	s.ctx = withScope(conn.Context(), r.executor.Scope(true))
	s.group = r.executor.NewGroup(s.transport)
	s.events = events{listeners: &r.listeners, observers: &r.observers, conn: conn, log: &s.log, group: s.group}
	s.answers.Conn, s.answers.Version1 = conn, s.transport.WireVersion() < 2
	s.outbound = outbound.New(s.transport, &s.answers)
	s.bindings.session = s
	s.memory.Budget = &r.memory
	s.memory.Overdrawn = func() {
		conn.Abort(&peer.CloseError{Err: peer.ErrOverLimit, Reason: "its running calls hold too much memory"})
	}
	s.inbound = inbound.NewRequests(inbound.Config{
		Shared: &r.inbound, Conn: conn, Group: s.group, Answers: &s.answers, Memory: &s.memory, Mark: inbound.MarkOf(conn.Peer()),
	})
	s.channels = inbound.NewChannels(s.inbound)
	s.streams.Init(conn, &s.memory, r.cfg.Limits.MaxSize)
	s.streams.Observers = &r.observers
	s.farewell.init(s)
	s.transport.Lend()
	return s
}

// connOrNil is for where a nil session stands for this process.
func (s *session) connOrNil() *peer.Conn {
	if s == nil {
		return nil
	}
	return s.conn
}

// Host implements transport.Hosted.
func (s *session) Host() transport.Host {
	if host := s.rpc.rooms.Host.Load(); host != nil {
		return *host
	}
	return nil
}

// Receive implements peer.Receiver.
func (s *session) Receive(messages []peer.Message) {
	if len(messages) > 1 { // the goroutine that the first wakes should not send before the rest are awake
		s.transport.Cork()
		defer s.transport.Uncork()
	}
	for len(messages) > 0 {
		var err error
		if messages[0].Control {
			err = s.receiveControl(&messages[0])
			messages = messages[1:]
		} else {
			messages, err = s.receiveCalls(messages)
		}
		if err != nil {
			s.conn.Abort(&peer.CloseError{Err: peer.ErrProtocol, Reason: err.Error()})
			return
		}
	}
}

// A callRun is space for calls that a channel takes under one lock. It is pooled,
// as it would double the stack of every connection's receiving goroutine.
type callRun [64]inbound.Call

var callRuns = sync.Pool{New: func() any { return new(callRun) }}

// receiveCalls queues some of the leading messages that share a channel, and returns the rest.
func (s *session) receiveCalls(messages []peer.Message) (rest []peer.Message, err error) {
	calls, _ := callRuns.Get().(*callRun)
	var now time.Duration
	count := 0
	for ; err == nil && count < min(len(calls), len(messages)); count++ {
		m := &messages[count]
		if m.Control || m.Channel != messages[0].Channel {
			break
		}
		err = s.parseCall(m, &calls[count], &now)
	}
	if err == nil {
		s.channels.Push(calls[:count])
	}
	clear(calls[:count])
	callRuns.Put(calls)
	return messages[count:], err
}

// parseCall fills in call. now is the time of arrival, which it sets if it is needed and 0.
func (s *session) parseCall(m *peer.Message, call *inbound.Call, now *time.Duration) error {
	var head message.Call
	if !head.Parse(m.Data) || m.Control && !head.Has(message.Request) || head.Has(message.Streaming) && s.answers.Version1 {
		return malformed(m.Data)
	}
	b, err := s.bindings.of(&head)
	if err != nil {
		return err
	}
	call.Message, call.Callee = *m, b
	if head.Has(message.Request) {
		if *now == 0 {
			*now = s.inbound.Now()
		}
		call.Deadline = *now + head.Timeout
	}
	return nil
}

// receiveControl takes an answer, a part of a stream, or a nested request.
func (s *session) receiveControl(m *peer.Message) error {
	if message.IsCall(m.Data) {
		var call inbound.Call
		if err := s.parseCall(m, &call, new(time.Duration)); err != nil {
			return err
		}
		s.channels.PushNested(&call)
		return nil
	}
	if !message.IsStreamPart(m.Data) || s.answers.Version1 {
		return s.receiveAnswer(m.Data)
	}
	answer, err := s.streams.Receive(m.Data)
	if err != nil || answer == nil {
		return err
	}
	return s.receiveAnswer(answer)
}

func (s *session) receiveAnswer(data []byte) error {
	var a message.Answer
	if !a.Parse(data) {
		return malformed(data)
	}
	switch a.Kind {
	case message.KindReply:
		s.outbound.Complete(a.ID, outbound.Outcome{Result: a.Result, Headers: a.Headers})
	case message.KindFailure:
		failure := s.rpc.coder.failureIn(&a)
		if a.ID == 0 {
			s.events.failed(failure)
		} else {
			s.outbound.Complete(a.ID, outbound.Outcome{Err: failure, Headers: a.Headers})
		}
	case message.KindCancel:
		s.channels.Cancel(a.ID, a.Expired)
	case message.KindBound:
		s.known.Add(a.ID, names.Confirmed)
	case message.KindGoingAway, message.KindPooled, message.KindClosing:
		s.farewell.receive(&a)
	}
	return nil
}

func malformed(data []byte) error {
	switch {
	case len(data) == 0:
		return errors.New("an empty message")
	case message.IsCall(data):
		return errors.New("a malformed call")
	}
	return errors.New("a malformed answer")
}

// ShuttingDown implements transport.ShutdownListener.
func (s *session) ShuttingDown() { s.farewell.announce() }

// Drain implements peer.Receiver.
func (s *session) Drain(ctx context.Context) { s.farewell.drain(ctx) }

// Closed implements peer.Receiver.
func (s *session) Closed(cause error) {
	s.rpc.sessions.remove(s)
	s.rpc.observers.Closed(s.conn, cause)
	s.rpc.groups.forget(s)
	s.farewell.failUnsent(closedBy(cause))
	s.outbound.Close(closedBy(cause))
	s.streams.Close(closedBy(cause))
	s.channels.Close()
	ending := executor.Ending{Last: s.events.disconnected(cause), Abandon: s.channels.Discard}
	if inbound.Abandoned(s.conn.Context()) {
		s.channels.Discard()
	} else {
		ending.Cleared = s.holdBacklog()
	}
	s.group.Close(ending)
}

// holdBacklog counts the calls that have not begun against the budget for closed
// connections, until release. If they do not fit, it drops them and returns nil.
func (s *session) holdBacklog() (release func()) {
	bytes := s.conn.Stats().ReceiveQueue
	release, fits := s.rpc.memory.HoldBacklog(bytes)
	if !fits {
		s.log.warn("farcall: a closed connection's last calls were dropped, as too many such wait to run", "bytes", bytes)
		s.channels.Discard()
	}
	return release
}
