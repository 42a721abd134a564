// Package observe is what the inspector and otelfarcall know of a program beyond
// the public API, so that both tell the same story.
//
// Module otelfarcall may be built against a later version of this one than it was
// written for. So this package, and the types that it aliases, may gain names and
// fields, but must keep those that they have.
package observe

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/farcall/farcall/internal/replicahook"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

type (
	// An Observer hears of what interceptors and listeners miss.
	Observer = rpchook.Observer
	// A Failure is a call that failed.
	Failure = rpchook.Failure
	// A Refusal is a client that was turned away.
	Refusal = transport.Refusal
	// A Stream is a snapshot of a streaming call.
	Stream = rpchook.Stream
	// A Flow is one direction of a Stream.
	Flow = rpchook.Flow
)

// Watch has o hear of r's events until remove is called.
func Watch(r *rpc3.RPC, o Observer) (remove func()) { return rpchook.Of(r).Observers().Add(&o) }

// Streams returns the open streaming calls of one of r's connections.
func Streams(r *rpc3.RPC, conn *peer.Conn) []Stream { return rpchook.Of(r).Streams(conn) }

// HostOf returns the latest host of r's rooms, or nil.
func HostOf(r *rpc3.RPC) *room.Host {
	host, _ := rpchook.Of(r).Rooms().Owner.Load().(*room.Host)
	return host
}

// RPCOf returns the RPC whose connections host serves.
func RPCOf(host *room.Host) *rpc3.RPC { return rpchook.OfHost(host).(*rpc3.RPC) }

// WorldOf returns the server's world that has been made on a room's RPC, or nil.
func WorldOf(r *room.Room) *replica.World {
	world, _ := rpchook.Of(r.RPC()).Rooms().World.Load().(*replica.World)
	return world
}

// MotionOf returns w's Motion, or nil.
func MotionOf(w *replica.World) *motion.Motion {
	m, _ := replicahook.ToolsOf(w).Motion().Load().(*motion.Motion)
	return m
}

// IsServer reports whether w is a server's world.
func IsServer(w *replica.World) bool { return replicahook.ToolsOf(w).IsServer() }

// AfterTick has fn run at the end of w's next Tick. It never waits, and reports
// false if too many functions are queued for that Tick already.
func AfterTick(w *replica.World, fn func()) bool {
	select {
	case replicahook.ToolsOf(w).AfterTick() <- fn:
		return true
	default:
		return false
	}
}

// Parting reports whether err only means that one of the library's own calls has
// met the end of its connection. That happens whenever a client leaves, and is no failure.
func Parting(name string, err error) bool {
	own := err != nil && (strings.HasPrefix(name, "replica.") || strings.HasPrefix(name, "motion."))
	return own && errors.Is(err, peer.ErrClosed)
}

var errOverdue = fmt.Errorf("the handler returned after its caller's deadline: %w", context.DeadlineExceeded)

// Outcome returns the error that an incoming call counts with, given the one that its
// handler has just returned. A request that is answered too late has failed for its caller.
func Outcome(ctx context.Context, call *rpc3.CallInfo, err error) error {
	if err == nil && call.Request && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errOverdue
	}
	return err
}

// An idle connection hears from the other end about once a second, so longSilence
// means an outage. So does an acknowledgement that is longOwed, and far later than normal.
const (
	longSilence = 2 * time.Second
	longOwed    = time.Second
)

// Vitals are a connection's figures, and which of them can be believed.
type Vitals struct {
	peer.Stats
	// Silent says that the other end has stopped answering. The round trip, the
	// jitter and the loss are measured by its answers, and so stand still meanwhile.
	Silent bool
	// HasRTT is for the jitter too. HasLoss is false over WebSocket, as TCP hides its losses.
	HasRTT, HasLoss bool
}

// VitalsOf returns conn's.
func VitalsOf(conn *peer.Conn) Vitals {
	v := Vitals{Stats: conn.Stats()}
	owed, normal := transport.Of(conn).Unanswered()
	v.Silent = v.Silence >= longSilence || owed >= max(longOwed, 2*normal)
	v.HasRTT = !v.Silent && v.RTT > 0
	v.HasLoss = v.HasRTT && conn.Carrier() != peer.WebSocket
	return v
}
