package replication

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

func TestOnlyADespawnedNodeSendsItsLastValues(t *testing.T) {
	things(1).play(t, func(t *testing.T, g *game) {
		spy, victim, visible := &thing{Name: "spy"}, &thing{Name: "victim"}, true
		g.spawn(spy, replica.RelevantTo(func(*replica.Client) bool { return visible }))
		node := g.spawn(victim)
		g.forget()

		spy.Value, victim.Value, visible = 7, 7, false
		node.Despawn()
		g.Settle()
		assert.ElementsMatch(t, []string{"spy destroyed at 0", "victim destroyed at 7"}, takeDiary(g.Clients[0]))
	})
}

// A vault's private fields say whom they are for, so any machine can tell a leak.
type vault struct {
	netid.Object
	Round  int         `rep:""`
	Owner  uint64      `rep:"owner"`
	Owners []uint64    `rep:"owner"`
	Team   uint64      `rep:"if=OnTeam"`
	Next   *vault      `rep:""`
	Rounds map[int]int `rep:"skipowner"`
}

func (v *vault) OnTeam(c *replica.Client) bool { return c.ID()%2+1 == v.Team }

// So many clients are served by several goroutines, which share encoded entries among them.
func TestACrowdOnALossyLinkIsSentNoOtherClientsFields(t *testing.T) {
	needLong(t)
	s := setup{clients: 260, prepare: func(w *replica.World) error { return replica.Register[vault](w, "Vault") }}
	s.play(t, func(t *testing.T, g *game) {
		vaults := []*vault{{}, {}, {}, {}}
		for _, v := range vaults {
			g.spawn(v)
		}
		g.Settle()
		g.Cluster.Network.SetLink(rough)
		for round := range 40 {
			for i, v := range vaults {
				owner := g.player((round/(i+1)*37 + i) % len(g.Clients))
				require.NoError(t, replica.NodeOf(v).SetOwner(owner))
				v.Round, v.Owner, v.Team = round, owner.ID(), uint64(round/(2*i+1)%2+1)
				if i%2 == 1 { // the others have only fields whose bits all clients can share
					v.Owners, v.Next, v.Rounds = []uint64{owner.ID()}, vaults[round%len(vaults)], map[int]int{round % 3: round}
				}
			}
			g.Run(g.Step)
			for _, client := range g.Clients {
				id := client.Local().ID()
				for v := range replica.All[vault](client) {
					require.Subset(t, []uint64{0, id}, append([]uint64{v.Owner}, v.Owners...))
					require.Contains(t, []uint64{0, id%2 + 1}, v.Team)
				}
			}
		}
		g.Cluster.Network.SetLink(nearby)
		g.Settle()
	})
}

// A chest is wiped before it is shown to the next player.
type chest struct {
	netid.Object
	Code   string `rep:"owner,notify=OnSeen"`
	Plan   string `rep:"if=Open,notify=OnSeen"`
	Label  string `rep:"notify=OnSeen"`
	Next   *chest `rep:""`
	opened bool
}

func (c *chest) Open(*replica.Client) bool { return c.opened }

func (c *chest) OnSeen() {
	d := diaryOf(replica.NodeOf(c).World())
	d.lines = append(d.lines, c.Code, c.Plan, c.Label)
}

func (*chest) Knock() {}

func TestWhatIsWipedBeforeItIsShownIsNeverSent(t *testing.T) {
	s := things(2)
	prepareThings := s.prepare
	s.prepare = func(w *replica.World) error {
		return errors.Join(replica.Register[chest](w, "Chest", replica.Multicast("Knock", (*chest).Knock)), prepareThings(w))
	}
	// Each case hides the chest from the second client. What it returns wipes and shows it.
	cases := map[string]func(g *game, c, other *chest) (show func()){
		"new owner": func(g *game, c, _ *chest) func() {
			c.Code = "secret"
			node := g.spawn(c, replica.OwnedBy(g.player(0)))
			return func() {
				c.Code = "wiped"
				require.NoError(g.t, node.SetOwner(g.player(1)))
			}
		},
		"condition": func(g *game, c, _ *chest) func() {
			c.Plan = "secret"
			node := g.spawn(c)
			return func() {
				c.Plan, c.opened = "wiped", true
				require.NoError(g.t, node.SetOwner(g.player(0)))
			}
		},
		"relevance": func(g *game, c, other *chest) func() {
			c.Label, other.Next = "secret", c
			g.spawn(c, replica.RelevantTo(func(to *replica.Client) bool { return c.opened || to == g.player(0) }))
			return func() { c.Label, c.opened = "wiped", true }
		},
	}
	for name, hide := range cases {
		s.playCase(t, name, func(t *testing.T, g *game) {
			c, other := &chest{}, &chest{}
			show := hide(g, c, other)
			g.spawn(other)
			doomed := g.spawn(&thing{})
			g.forget()

			show()
			doomed.Despawn() // the call must come after this, and so after the change of owner too
			require.NoError(t, g.Server.Call(other, "Knock"))
			g.Settle()
			seen := takeDiary(g.Clients[1])
			assert.Contains(t, seen, "wiped")
			assert.NotContains(t, seen, "secret")
		})
	}
}
