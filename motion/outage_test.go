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
		pause      time.Duration
		gain, lost int // steps
	}{
		"a player who never stops loses the time gained": {0, 3, 3},
		"also when it is more than the buffer's slack":   {0, 8, 8},
		"a player who has paused loses nothing":          {250 * time.Millisecond, 8, 0},
	} {
		t.Run(name, func(t *testing.T) {
			setup{link: clean}.play(t, func(t *testing.T, g *game) {
				client := g.clients[0]
				served, mine := g.pawn()
				g.hold(client, mine, Keys{DX: 1})
				g.run(time.Second)
				g.outage(3*time.Second, netsim.Link{Delay: clean.Delay + time.Duration(test.gain)*g.step})
				g.run(2 * time.Second)
				lost, corrections := g.server.Stats().LostInputs, client.Stats().Corrections

				client.stall(test.pause)
				g.run(time.Second)
				g.cluster.Network.SetLink(clean)
				g.run(15 * time.Second)
				assert.EqualValues(t, test.lost, g.server.Stats().LostInputs-lost)
				assert.EqualValues(t, test.lost, client.Stats().Corrections-corrections)
				g.rest()
				assert.Equal(t, served.Pos, mine.Pos)
			})
		})
	}
}
