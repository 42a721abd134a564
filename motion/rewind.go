package motion

import (
	"iter"

	"github.com/farcall/farcall/motion/internal/interpolation"
	"github.com/farcall/farcall/motion/internal/rewind"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

// Rewind runs fn while smooth fields hold what c was shown when it acted, except
// on the nodes that c steers. They are restored afterwards, even if fn panics, so
// what fn writes to them is lost. It goes back no farther than Config.MaxRewind.
//
// Call it on the server, in Move or a server call of c's. Elsewhere it goes back as
// far as it did for c's latest input. It does the same in the owner's own Move, so
// both ends see the same hit. For the server's own player, or nil, it just runs fn.
func (m *Motion) Rewind(c *replica.Client, fn func()) { m.rewind(c, m.scene.All(), fn) }

// RewindOnly is [Motion.Rewind] for the nodes of the objects alone, which costs less in a large world.
func (m *Motion) RewindOnly(c *replica.Client, objects []netid.Networked, fn func()) {
	m.rewind(c, func(yield func(*interpolation.Figure) bool) {
		for _, obj := range objects {
			node := replica.NodeOf(obj)
			if node == nil {
				continue
			}
			for _, f := range m.figuresOf(node) {
				if !yield(f) {
					return
				}
			}
		}
	}, fn)
}

func (m *Motion) rewind(c *replica.Client, figures iter.Seq[*interpolation.Figure], fn func()) {
	at, now, ok := m.side.viewOf(c)
	if !ok {
		fn()
		return
	}
	if at < now {
		m.stats.Rewinds++
	}
	m.rewinds.Run(figures, rewind.View{Client: c.ID(), At: at, Known: m.scene.Known}, fn)
}
