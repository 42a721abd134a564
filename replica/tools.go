package replica

import (
	"sync/atomic"

	"github.com/farcall/farcall/internal/replicahook"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
)

func init() { replicahook.ToolsOf = func(world any) replicahook.Tools { return tools{world.(*World)} } }

// tools implements [replicahook.Tools].
type tools struct{ world *World }

func (t tools) IsServer() bool { return t.world.server != nil }

func (t tools) Motion() *atomic.Value { return &t.world.motion }

func (t tools) AfterTick() chan<- func() { return t.world.inspections }

func (t tools) UnmetConditions(conn *peer.Conn, id netid.ID, field int) []string {
	o := t.world.model.Object(id)
	if o == nil || t.world.server == nil {
		return nil
	}
	audit := t.world.server.AuditOfConn(conn)
	if audit == nil {
		return nil
	}
	return o.Type.Unmet(field, audit.Audience(o))
}
