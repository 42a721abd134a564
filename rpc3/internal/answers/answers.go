// Package answers sends the messages that are not calls: replies, failures,
// cancellations, and word of a name or of a shutdown. They bypass channels and credit.
package answers

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/message"
)

// A Conn is what a [Sender] needs of a *peer.Conn.
type Conn interface {
	Send([]byte, peer.Delivery) error
	WaitRoom(ctx context.Context, size int, d peer.Delivery) error
	Abort(cause error)
}

var (
	control = peer.Delivery{Control: true, Priority: peer.Medium}
	buffers = sync.Pool{New: func() any { return new([]byte) }}
)

// A Sender sends one connection's answers. It is safe for concurrent use.
type Sender struct {
	Conn Conn
	// Version1 says that the other end speaks wire version 1.
	Version1 bool

	unreported atomic.Int64 // failures of one-way calls that had no room in the queue
	refusals   backlog
}

// Append encodes an answer, without what the other end could not read.
func (s *Sender) Append(b []byte, a *message.Answer) []byte {
	if !s.Version1 {
		return a.Append(b)
	}
	plain := *a
	plain.NotRun, plain.Headers, plain.Details = false, nil, nil
	return plain.Append(b)
}

// Send queues a small answer, and never blocks.
func (s *Sender) Send(a *message.Answer) error {
	buf, _ := buffers.Get().(*[]byte)
	defer buffers.Put(buf)
	*buf = s.Append((*buf)[:0], a)
	return s.Conn.Send(*buf, control)
}

// Notify sends at once an answer that only version 2 has and that must not be dropped. It never blocks.
func (s *Sender) Notify(a *message.Answer) {
	if s.Version1 {
		return
	}
	encoded := a.Append(nil)
	if errors.Is(s.SendEncoded(encoded, true), peer.ErrQueueFull) {
		go s.SendWhenRoom(encoded)
	}
}

// SendEncoded is like Send, for an answer of any size. last says that nothing is about to follow it.
func (s *Sender) SendEncoded(answer []byte, last bool) error {
	d := control
	d.Now = last
	return s.Conn.Send(answer, d)
}

// SendWhenRoom waits until the answer has been queued, or the connection has ended.
func (s *Sender) SendWhenRoom(answer []byte) {
	for errors.Is(s.Conn.Send(answer, control), peer.ErrQueueFull) {
		_ = s.Conn.WaitRoom(context.Background(), len(answer), control) // fails only with its context
	}
}

// Report tells the caller that a one-way call has failed, and never blocks.
// Failures that have no room are counted, and the count is sent when there is
// some. Report returns false if the connection has ended.
func (s *Sender) Report(failure *message.Answer) bool {
	err := s.Send(failure)
	if errors.Is(err, peer.ErrTooLarge) {
		failure.Details = nil
		err = s.Send(failure)
	}
	if errors.Is(err, peer.ErrQueueFull) {
		if count := s.unreported.Add(1); count == 1 {
			go s.sendCount(failure.Failure)
		}
	}
	return !errors.Is(err, peer.ErrClosed)
}

func (s *Sender) sendCount(first errors.Remote) {
	_ = s.Conn.WaitRoom(context.Background(), peer.MaxDatagram, control) // fails only with its context
	first.Message = fmt.Sprintf("one of %d failures that came too fast to report each", s.unreported.Swap(0))
	summary := message.Answer{Kind: message.KindFailure, Failure: first}
	s.SendWhenRoom(summary.Append(nil))
}
