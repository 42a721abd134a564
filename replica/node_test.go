package replica_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
)

// A ship has every callback, and keeps a diary of them.
type ship struct {
	netid.Object
	Hull  int   `rep:"notify"`
	Cargo int   `rep:"owner"`
	Dock  *ship `rep:""`

	model string
	guns  []*gear
	diary []string
}

var _ replica.Callbacks = (*ship)(nil)

func (s *ship) note(event string) {
	n := replica.NodeOf(s)
	s.diary = append(s.diary, fmt.Sprintf("%s: %v, owner %d, hull %d", event, n.Role(), n.Owner().ID(), s.Hull))
}

func (s *ship) take() (diary []string) {
	diary, s.diary = s.diary, nil
	return diary
}

func (s *ship) SaveNode(*replica.Node, *replica.Client) []byte { return []byte(s.model) }
func (s *ship) LoadNode(_ *replica.Node, data []byte)          { s.model = string(data); s.note("load") }
func (s *ship) NodeSpawned(*replica.Node)                      { s.note("spawned") }
func (s *ship) NodeMoved(_, old *replica.Node)                 { s.note(fmt.Sprint("moved from top ", old == nil)) }
func (s *ship) NodeDestroyed(*replica.Node)                    { s.note("destroyed") }
func (s *ship) ReplicatedEvent(field string)                   { s.note(field) }
func (s *ship) Honk()                                          { s.note("honk") }

func (s *ship) NodeOwnerChanged(_ *replica.Node, old *replica.Client) {
	s.note(fmt.Sprint("taken from ", old.ID()))
}

func (s *ship) NodeItems(*replica.Node) (items []netid.Networked) {
	if s.model == "frigate" {
		s.guns = []*gear{{Wear: 99}}
		items = append(items, s.guns[0])
	}
	return items
}

func shipGame(w *replica.World) {
	must(replica.Register[gear](w, "Gear"))
	must(replica.Register[ship](w, "Ship", replica.ServerCall("Honk", (*ship).Honk)))
}

func count[T any](m *machine) int { return len(slices.Collect(replica.All[T](m.World))) }

func TestANodeHearsItsLifeOnEveryMachine(t *testing.T) {
	play(t, lossyLink, shipGame, func(t *testing.T, r *rig) {
		m, s, gun := r.connect(), &ship{Hull: 5, model: "frigate"}, &gear{}
		n := r.spawn(s, replica.WithItems(gun), replica.OwnedBy(r.client(m)))
		r.converge()
		got := copyOf(m, s)
		assert.Equal(t, []string{"load: autonomous proxy, owner 2, hull 0", "Hull: autonomous proxy, owner 2, hull 5", "spawned: autonomous proxy, owner 2, hull 5"}, got.take())
		assert.Same(t, got.guns[0], copyOf(m, gun))
		assert.Same(t, replica.NodeOf(got), replica.NodeOf(got.guns[0]))
		assert.Zero(t, got.guns[0].Wear)

		require.NoError(t, n.SetOwner(r.server.Host()))
		require.NoError(t, n.SetParent(r.spawn(&ship{})))
		r.converge()
		assert.Same(t, m.Host(), replica.NodeOf(got).Owner())
		s.Hull = 0
		n.Despawn()
		r.converge()
		assert.Equal(t, []string{
			"taken from 2: simulated proxy, owner 1, hull 5", "moved from top true: simulated proxy, owner 1, hull 5",
			"Hull: simulated proxy, owner 1, hull 0", "destroyed: simulated proxy, owner 1, hull 0",
		}, got.take())
		assert.Equal(t, []string{
			"spawned: authority, owner 2, hull 5", "taken from 2: authority, owner 1, hull 5",
			"moved from top true: authority, owner 1, hull 5", "destroyed: authority, owner 1, hull 0",
		}, s.take())
		assert.Equal(t, []netid.ID{0, 0, 0}, []netid.ID{s.NetworkID(), got.NetworkID(), got.guns[0].NetworkID()})
		assert.ErrorIs(t, n.SetOwner(nil), errors.ObjectDoesNotExist)
	})
}

func TestItemsThatDoNotMatchDisconnectWithTheReason(t *testing.T) {
	play(t, cleanLink, shipGame, func(t *testing.T, r *rig) {
		r.spawn(&ship{model: "frigate"})
		m := r.connect()
		assert.ErrorContains(t, r.refusal(m), "Ship.NodeItems made 1 items, and the server's node has 0")
		assert.Zero(t, count[ship](m))
	})
}

func TestChildrenFollowTheirParent(t *testing.T) {
	play(t, lossyLink, shipGame, func(t *testing.T, r *rig) {
		a, b := r.connect(), r.connect()
		child, pilot := r.spawn(&ship{}), r.spawn(&ship{}, replica.OwnedBy(r.client(b)))
		parent := r.spawn(&ship{}, replica.OwnedBy(r.client(a)), replica.OwnerOnly())
		require.NoError(t, child.SetParent(parent))
		require.NoError(t, pilot.SetParent(child))
		require.ErrorContains(t, parent.SetParent(pilot), "cycle")
		require.ErrorContains(t, parent.SetParent(parent), "cycle")
		r.converge()
		assert.Equal(t, []int{3, 0}, []int{count[ship](a), count[ship](b)})
		assert.Equal(t, []*replica.Client{r.client(a), r.client(b)}, []*replica.Client{child.Owner(), pilot.Owner()})

		require.NoError(t, parent.SetOwner(r.client(b)))
		r.converge()
		assert.Equal(t, []int{0, 3}, []int{count[ship](a), count[ship](b)})
		assert.Same(t, r.client(b), child.Owner())

		require.NoError(t, pilot.SetParent(nil))
		parent.Despawn()
		r.converge()
		assert.True(t, child.Despawned())
		assert.Equal(t, []int{1, 1}, []int{count[ship](a), count[ship](b)})
	})
}

func TestAHierarchyHasALimit(t *testing.T) {
	w := offline(t)
	shipGame(w)
	var n *replica.Node
	var err error
	for range 256 {
		n, err = w.Spawn(&gear{}, replica.ChildOf(n))
		require.NoError(t, err)
	}
	_, err = w.Spawn(&gear{}, replica.ChildOf(n))
	assert.ErrorContains(t, err, "more than 256 deep")
}

func TestAClientHearsNothingOfANodeItNeverSaw(t *testing.T) {
	play(t, cleanLink, shipGame, func(t *testing.T, r *rig) {
		m := r.join()
		r.steps(5)
		m.takeHeard()
		r.spawn(&ship{}).Despawn()
		hidden := r.spawn(&ship{}, replica.OwnerOnly())
		r.steps(5)
		hidden.Despawn()
		r.steps(5)
		assert.Empty(t, m.takeHeard())
	})
}

func TestAnOwnersNodesGoWithItUnlessKept(t *testing.T) {
	play(t, cleanLink, shipGame, func(t *testing.T, r *rig) {
		stays, leaves := r.connect(), r.connect()
		owner := r.client(leaves)
		doomed, kept, inherited := r.spawn(&ship{}, replica.OwnedBy(owner)), r.spawn(&ship{}, replica.OwnedBy(owner), replica.OutliveOwner()), r.spawn(&ship{}, replica.OwnedBy(owner))
		cargo := r.spawn(&ship{}, replica.ChildOf(kept))
		r.server.rpc.OnDisconnect(func(conn *peer.Conn, _ error) {
			assert.Same(t, owner, r.server.Client(conn))
			assert.NoError(t, inherited.SetOwner(r.client(stays)))
		})
		r.settle()
		require.NoError(t, leaves.conn.Close())
		require.Error(t, r.refusal(leaves))
		r.clients = r.clients[:1]
		r.converge()
		assert.Equal(t, []bool{true, false, false, false}, []bool{doomed.Despawned(), kept.Despawned(), cargo.Despawned(), inherited.Despawned()})
		assert.Equal(t, []*replica.Client{r.client(stays)}, slices.Collect(r.server.Clients()))
		assert.Nil(t, kept.Owner())
		assert.Nil(t, cargo.Owner())
		assert.ErrorContains(t, kept.SetOwner(owner), "has disconnected")
	})
}

func TestALocalNodeRunsTheSameCodeAndStaysLocal(t *testing.T) {
	play(t, cleanLink, shipGame, func(t *testing.T, r *rig) {
		s := &ship{}
		served := r.spawn(s)
		m := r.join()
		r.steps(5)
		r.server.takeHeard()
		copied, local := replica.NodeOf(copyOf(m, s)), &ship{}
		n, err := m.Spawn(local, replica.ChildOf(copied), replica.At(1, 2))
		require.NoError(t, err)
		n.SetDormant(true)
		require.NoError(t, m.Call(local, "Honk"))
		r.steps(5)
		assert.Empty(t, r.server.takeHeard())
		assert.Equal(t, replica.LocalNode, n.Kind())

		require.ErrorIs(t, copied.SetOwner(m.Local()), errors.Forbidden)
		require.ErrorIs(t, copied.SetParent(nil), errors.Forbidden)
		copied.Despawn()
		require.False(t, copied.Despawned())
		served.Despawn()
		r.converge()
		assert.Equal(t, []string{"spawned: authority, owner 0, hull 0", "honk: authority, owner 0, hull 0", "destroyed: authority, owner 0, hull 0"}, local.take())
	})
}

func TestAllMayBeUsedToSpawnAndDespawn(t *testing.T) {
	w := offline(t)
	shipGame(w)
	var met []int
	for i := range 6 {
		_, err := w.Spawn(&gear{Wear: i})
		require.NoError(t, err)
	}
	for g := range replica.All[gear](w) {
		met = append(met, g.Wear)
		for other := range replica.All[gear](w) {
			if other.Wear <= g.Wear+1 {
				replica.NodeOf(other).Despawn()
			}
		}
		_, err := w.Spawn(&gear{Wear: 100})
		require.NoError(t, err)
	}
	assert.Equal(t, []int{0, 2, 4}, met)
	assert.Empty(t, slices.Collect(replica.All[unit](w)))
}

// harbour loads ships with the hulls, each docked to the first, and one more that is streamed.
func harbour(hulls ...int) func(*replica.World) {
	return func(w *replica.World) {
		shipGame(w)
		must(w.Load(func() error {
			var first *ship
			for _, hull := range hulls {
				s := &ship{Hull: hull, Cargo: 1, Dock: first}
				if _, err := w.Spawn(s); err != nil {
					return err
				}
				if first == nil {
					first = s
				}
			}
			_, err := w.Spawn(&gear{Wear: 1}, replica.RunTime())
			return err
		}))
	}
}

func TestLoadTimeNodesCostOnlyWhatHasChanged(t *testing.T) {
	play(t, cleanLink, harbour(slices.Repeat([]int{10}, 500)...), func(t *testing.T, r *rig) {
		ships := slices.Collect(replica.All[ship](r.server.World))
		ships[1].Hull = 3
		replica.NodeOf(ships[2]).Despawn()
		require.NoError(t, replica.NodeOf(ships[3]).SetParent(replica.NodeOf(ships[4])))
		m := r.connect()
		loaded := slices.Collect(replica.All[ship](m.World))
		assert.Zero(t, count[gear](m), "the client's stand-in for a run-time node is gone")
		r.converge()
		assert.Less(t, m.takeBytes(), 200)
		assert.Same(t, loaded[1], copyOf(m, ships[1]))
		assert.Equal(t, []string{"spawned: simulated proxy, owner 0, hull 10", "Hull: simulated proxy, owner 0, hull 3"}, loaded[1].take())
		assert.Equal(t, []int{499, 1}, []int{count[ship](m), count[gear](m)})
		assert.ErrorContains(t, m.Load(func() error { return nil }), "call Load before")
	})
}

func TestALoadTimeNodeThatIsNotRelevantStaysAndStops(t *testing.T) {
	play(t, lossyLink, harbour(1), func(t *testing.T, r *rig) {
		m, s, shown := r.connect(), slices.Collect(replica.All[ship](r.server.World))[0], true
		n, got := replica.NodeOf(s), copyOf(m, s)
		n.SetRelevance(func(*replica.Client) bool { return shown })
		require.NoError(t, n.SetOwner(r.client(m)))
		r.converge()

		shown, s.Hull = false, 2
		r.converge()
		assert.Equal(t, []int{1, 1}, []int{got.Hull, got.Cargo})
		require.NoError(t, n.SetOwner(nil))
		r.converge()
		assert.Equal(t, []any{1, 0, replica.SimulatedProxy}, []any{got.Hull, got.Cargo, replica.NodeOf(got).Role()})

		shown = true
		r.converge()
		assert.Same(t, got, copyOf(m, s))
		assert.Equal(t, 2, got.Hull)
	})
}

func TestALoadTableThatDiffersRefusesTheClient(t *testing.T) {
	play(t, cleanLink, harbour(1, 2), func(t *testing.T, r *rig) {
		assert.ErrorContains(t, r.refusal(r.connectWith(harbour(1))), "load-time node 1 is a Ship on the server and missing on the client")
		assert.ErrorContains(t, r.refusal(r.connectWith(harbour(1, 2, 3))), "load-time node 2 is missing on the server and a Ship on the client")
		assert.ErrorContains(t, r.refusal(r.connectWith(harbour(1, 5))), "load-time node 1, a Ship, was loaded with other values")
	})
}

func TestAFailedLoadLeavesNothing(t *testing.T) {
	w, failure := offline(t), errors.New("no such map")
	shipGame(w)
	assert.Same(t, failure, w.Load(func() error {
		_, err := w.Spawn(&ship{})
		require.NoError(t, err)
		return failure
	}))
	assert.Empty(t, w.Snapshot(replica.Query{}).Nodes)
}

func TestAClientThatLosesItsServerCanJoinAnother(t *testing.T) {
	play(t, cleanLink, harbour(1, 2), func(t *testing.T, r *rig) {
		ships, streamed := slices.Collect(replica.All[ship](r.server.World)), &ship{}
		r.spawn(streamed)
		ships[0].Hull, ships[0].Dock = 7, streamed
		replica.NodeOf(ships[1]).Despawn()
		m := r.join()
		got := copyOf(m, streamed)
		require.NoError(t, r.server.peer.Close())
		require.Error(t, r.refusal(m))
		assert.Contains(t, got.take(), "destroyed: simulated proxy, owner 0, hull 0")
		assert.Nil(t, copyOf(m, ships[0]).Dock)
		assert.Equal(t, []any{1, 0, false}, []any{count[ship](m), count[gear](m), m.Local().Synced()})

		r.hosts = 0
		r.server = r.machine()
		r.serve(replica.Config{})
		r.dial(m)
		r.converge()
		assert.Equal(t, 2, count[ship](m))
	})
}
