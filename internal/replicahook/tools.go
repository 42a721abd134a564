package replicahook

import (
	"sync/atomic"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
)

// ToolsOf returns what tools may ask of world, which is a *replica.World. Package replica sets it.
var ToolsOf func(world any) Tools

// Tools is for goroutines other than the one that ticks the world, unless a method says otherwise.
type Tools interface {
	IsServer() bool
	// Motion holds the world's *motion.Motion, if it has one.
	Motion() *atomic.Value
	// AfterTick takes functions to run at the end of the next Tick, as World.Inspect does. It has room for a few.
	AfterTick() chan<- func()
	// UnmetConditions is for the goroutine that ticks. It returns the options of a
	// field's tag, such as "owner", that keep its value from the client behind conn.
	UnmetConditions(conn *peer.Conn, object netid.ID, field int) []string
}
