package replication

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

// Most of a herd is stirred in every frame, which is several times what client 0's link carries.
func TestNothingStarvesWhateverElseChanges(t *testing.T) {
	const size, calm = 200, 20
	quick := []string{"owners, the slow client among them", "spawns and despawns"}
	for name, c := range map[string]struct {
		stir    func(h *herd, number int) error
		watched int // how many sheep client 0 always has
	}{
		"nothing": {func(*herd, int) error { return nil }, size},
		"owners among others": {func(h *herd, i int) error {
			return h.node(i).SetOwner([]*replica.Client{h.game.player(1), h.game.Server.Host()}[h.frame%2])
		}, size},
		"owners, the slow client among them": {func(h *herd, i int) error { return h.node(i).SetOwner(h.game.player(h.frame % 2)) }, size},
		"parents":                            {func(h *herd, i int) error { return h.node(i).SetParent(h.node(h.frame % 2)) }, size},
		"conditions": {func(h *herd, i int) error {
			h.sheep[i].hidden = h.frame%2 == 0
			return nil
		}, size},
		"dormancy": {func(h *herd, i int) error {
			h.node(i).SetDormant(h.frame%2 == 0)
			return nil
		}, size},
		"relevance": {func(h *herd, i int) error {
			relevant := h.frame%2 == 0
			h.node(i).SetRelevance(func(*replica.Client) bool { return relevant })
			return nil
		}, calm},
		"places on the grid": {func(h *herd, i int) error {
			h.node(i).MoveTo(float64(h.frame%2)*1000, 0)
			return nil
		}, calm},
		"spawns and despawns": {func(h *herd, i int) error {
			if (h.frame+i)%4 != 0 {
				return nil
			}
			h.node(i).Despawn()
			h.sheep[i] = &sheep{Number: i}
			_, err := h.game.Server.Spawn(h.sheep[i])
			return err
		}, calm},
	} {
		if !*long && !slices.Contains(quick, name) {
			continue
		}
		pasture(2, nearby).playCase(t, name, func(t *testing.T, g *game) {
			g.player(0).SetView(0, 0, 10)
			h := newHerd(g, size)
			g.throttle(0, 256_000)
			g.Simulate = func() {
				h.move()
				for i := calm; i < size; i++ {
					require.NoError(t, c.stir(h, i))
				}
			}
			assert.Less(t, slices.Max(h.watch(5*time.Second, c.watched)), 2*time.Second)
			g.requireConnected()
			for i := range size {
				h.node(i).SetDormant(false)
			}
			h.rest()
		})
	}
}

type canvas struct {
	netid.Object
	Pixels []byte `rep:""`
}

// Each change of the canvas takes more than all the room that a tick ever has.
func TestALargeValueThatKeepsChangingStarvesNoSpawn(t *testing.T) {
	s := setup{clients: 1, prepare: func(w *replica.World) error { return replica.Register[canvas](w, "Canvas") }}
	s.Link = nearby
	s.play(t, func(t *testing.T, g *game) {
		large := &canvas{Pixels: make([]byte, 80_000)}
		g.spawn(large)
		g.Settle()
		g.throttle(0, 4_000_000)
		g.Simulate = func() {
			for i := range large.Pixels {
				large.Pixels[i]++
			}
		}
		g.Run(200 * time.Millisecond)
		for range 5 {
			g.spawn(&canvas{})
		}
		g.Run(1500 * time.Millisecond)
		assert.Len(t, slices.Collect(replica.All[canvas](g.Clients[0])), 6)
	})
}
