package motion_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/farcall/farcall/netsim"
)

// The backlog of an outage uses up the lead that a client may have, and only a pause earns that back.
// So when the link then gets quicker, the server cannot run the inputs that come early.
func TestWhatAQuickerLinkCostsAfterAnOutage(t *testing.T) {
	for name, test := range map[string]struct {
		pause time.Duration
		lost  uint64
	}{
		"a player who never stops loses the time gained": {0, 3},
		"a player who has paused loses nothing":          {250 * time.Millisecond, 0},
	} {
		t.Run(name, func(t *testing.T) {
			setup{link: clean}.play(t, func(t *testing.T, g *game) {
				client := g.clients[0]
				served, mine := g.pawn()
				g.hold(client, mine, Keys{DX: 1})
				g.run(time.Second)
				g.cluster.Network.SetLink(netsim.Link{Loss: 1})
				g.run(3 * time.Second)
				g.cluster.Network.SetLink(netsim.Link{Delay: clean.Delay + 3*g.step})
				g.run(2 * time.Second)
				lostInOutage := g.server.Stats().LostInputs

				client.stall(test.pause)
				g.run(time.Second)
				g.cluster.Network.SetLink(clean)
				g.run(15 * time.Second)
				assert.Equal(t, test.lost, g.server.Stats().LostInputs-lostInOutage)
				g.rest()
				assert.Equal(t, served.Pos, mine.Pos)
			})
		})
	}
}
