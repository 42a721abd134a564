package rpc3

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// A pool's requests are still served after GoingAway, until it closes the
// connection, or for minGrace or graceRoundTrips, whichever is longer.
const (
	minGrace        = time.Second
	maxGrace        = 5 * time.Second
	graceRoundTrips = 8
)

// A farewell is what the two ends of a connection tell each other about a
// shutdown. It is safe for concurrent use.
type farewell struct {
	session *session

	announced atomic.Bool // this end has sent GoingAway
	// draining ends when the other end has.
	draining     context.Context
	markDraining context.CancelFunc
}

func (f *farewell) init(s *session) {
	f.session = s
	f.draining, f.markDraining = context.WithCancel(context.Background())
	s.transport.BeforeClose(func() {
		if f.announced.Load() || s.inbound.MayHaveUnstarted() {
			f.seal()
		}
	})
}

// announce tells the other end, once, that this one is shutting down.
func (f *farewell) announce() {
	if already := f.announced.Swap(true); !already {
		f.session.answers.Notify(&message.Answer{Kind: message.KindGoingAway})
	}
}

// drain returns when the requests of all of the peer's connections have finished, or ctx has ended.
func (f *farewell) drain(ctx context.Context) {
	s := f.session
	f.announce()
	drain, caller := s.rpc.sessions.drain(s), handlerOf(ctx)
	caller.request.Exempt()
	if caller.scope == executor.InPoll { // no other request can run until this handler returns
		return
	}
	if s.inbound.InGrace() {
		grace, cancel := context.WithTimeout(ctx, min(max(graceRoundTrips*s.conn.RTT(), minGrace), maxGrace))
		defer cancel()
		select {
		case <-grace.Done():
		case <-s.ctx.Done():
		}
	}
	admitted := s.inbound.StopAdmitting()
	select {
	case <-drain.Idle():
		return
	default:
	}
	// The process may be killed, or the connection aborted, before it can say more.
	s.answers.Notify(&message.Answer{Kind: message.KindClosing, Started: admitted})
	select {
	case <-drain.Idle():
	case <-ctx.Done():
	}
}

// seal starts no more requests, and tells the other end which have started.
func (f *farewell) seal() {
	s := f.session
	if s.answers.Version1 {
		return
	}
	if started, first := s.inbound.Seal(); first {
		s.answers.Notify(&message.Answer{Kind: message.KindClosing, Started: started})
	}
}

// receive takes the other end's GoingAway, Pooled or Closing. Calls must not overlap.
func (f *farewell) receive(a *message.Answer) {
	s := f.session
	switch {
	case a.Kind == message.KindPooled:
		s.inbound.SetPooled()
	case a.Kind == message.KindClosing:
		s.outbound.SetStarted(a.Started)
	case f.draining.Err() == nil:
		f.markDraining()
		s.group.Post(s.events.draining())
	}
}

// failUnsent fails the requests that are still in the send queue of a connection that has been lost.
func (f *farewell) failUnsent(err error) {
	var ids []uint64
	f.session.transport.TakeUnsent(func(data []byte) {
		var call message.Call
		if message.IsCall(data) && call.Parse(data) && call.Has(message.Request) {
			ids = append(ids, call.ID)
		}
	})
	f.session.outbound.FailUnsent(ids, err)
}
