package e2e_test

import (
	"time"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
)

// A resident is the player of the scenario "reload".
type resident struct {
	netid.Object
	Score int `rep:""`
}

func (r *resident) earn(points int) int {
	r.Score += points
	return r.Score
}

// home is a kind of room whose one seat, and the player in it, wait for a client that was lost.
var home = room.Kind{MaxClients: 1, Rate: 60, Open: func(r *room.Room) (func() error, error) {
	world, err := replica.NewServer(r.RPC(), replica.Config{Linger: time.Minute})
	if err != nil {
		return nil, err
	}
	world.OnJoin(func(c *replica.Client) {
		if _, err := world.Spawn(&resident{}, replica.OwnedBy(c)); err != nil {
			r.Close()
		}
	})
	return world.Tick, replica.Register[resident](world, "Resident", replica.ServerCall("Earn", (*resident).earn))
}}
