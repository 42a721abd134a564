// Package inbound takes one connection's incoming calls from their arrival to
// their handlers, and the replies back.
//
// [Channels] keeps calls in order, and holds them to their rate limits. [Requests]
// decides which requests may run, and keeps them until they have been answered.
// A [Drain] waits for the requests of a peer that is shutting down.
//
// Locks are taken in this order: a channel's strand, a Requests, a Drain. The
// executor's others and the connection's may be taken under any of them.
package inbound

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/fifo"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/rpc3/internal/answers"
	"github.com/farcall/farcall/rpc3/internal/executor"
	"github.com/farcall/farcall/rpc3/internal/memory"
	"github.com/farcall/farcall/rpc3/internal/ratelimit"
)

// A Conn is what this package needs of a *peer.Conn.
type Conn interface {
	Context() context.Context
	Dialled() bool
	Release(peer.Message)
	Abort(cause error)
}

// A Callee is what a call names.
type Callee interface {
	Name() string
	// AppendLimits appends the rate limits that apply to a call, or to a signal.
	AppendLimits(limits []*ratelimit.Limit, signal bool) []*ratelimit.Limit
	// Run runs a one-way call. It must not keep call, nor the data of one that is Pooled.
	Run(call *Call)
	// Serve runs a request, and ends with its Reply or Fail.
	Serve(*Request)
	// NotRun hears of a call that gets neither Run nor Serve. why may be empty. Locks are held.
	NotRun(request bool, kind error, why string)
	// NotAnswered hears of a request whose result has been replaced by a failure.
	NotAnswered(err error)
}

// Shared is what all of an RPC's connections have in common.
type Shared struct {
	// MaxRequests and MaxBytes limit one connection's running requests, and their
	// messages. MaxTotalRequests limits the running requests of all connections.
	// Both counts apply once to requests that have a stream, and once to the rest.
	MaxRequests, MaxBytes, MaxTotalRequests int

	running atomic.Int64 // requests that have no stream
	streams atomic.Int64 // those that have one
	nested  atomic.Int64 // see Handle.BeginNested
}

// Config holds what a connection's [Requests] and [Channels] work with.
type Config struct {
	Shared  *Shared
	Conn    Conn
	Group   *executor.Group
	Answers *answers.Sender
	Memory  *memory.Account
	Mark    Mark // that of the connection's peer
}

// A Call is a one-way call or a request that has arrived, and has not begun.
type Call struct {
	peer.Message
	Callee Callee
	// Deadline is a request's, by [Requests.Now]. It is 0 for a one-way call.
	Deadline time.Duration

	buffer *[]byte // the pooled buffer that holds Data, if one does
}

var callPool fifo.Pool[Call]

func (c *Call) isRequest() bool { return c.Deadline != 0 }

// Abandoned reports whether this end has closed the connection, and so wants no more of its calls.
func Abandoned(conn context.Context) bool {
	if conn.Err() == nil {
		return false
	}
	cause := context.Cause(conn)
	return !errors.Is(cause, peer.ErrClosedByRemote) && !errors.Is(cause, peer.ErrTimeout) && !errors.Is(cause, peer.ErrReset)
}
