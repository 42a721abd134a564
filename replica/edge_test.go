package replica_test

import (
	"encoding/binary"
	"math/big"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/netsim"
	"github.com/farcall/farcall/replica"
)

type moody struct {
	netid.Object
	Open   int `rep:""`
	Secret int `rep:"if=Trusts"`
	upset  bool
}

func (m *moody) Trusts(*replica.Client) bool {
	if m.upset {
		panic("upset")
	}
	return true
}

func TestAPanickingConditionOrPredicateCountsAsFalse(t *testing.T) {
	play(t, cleanLink, only[moody](), func(t *testing.T, r *rig) {
		shown, hidden := &moody{Open: 1, Secret: 2}, &moody{}
		r.spawn(shown)
		r.spawn(hidden, replica.RelevantTo(hidden.Trusts))
		m := r.join()
		shown.upset, hidden.upset, shown.Open = true, true, 3
		require.NotPanics(t, r.converge)
		assert.Equal(t, []int{3, 0}, []int{copyOf(m, shown).Open, copyOf(m, shown).Secret})
		assert.Nil(t, copyOf(m, hidden))
		assert.Contains(t, r.server.logged(), "upset")
	})
}

type mourned struct{ netid.Object }

func (m *mourned) NodeDestroyed(n *replica.Node) { must(n.World().Broadcast("Died", m)) }

func TestAHiddenNodeIsNotNamedAsItIsDestroyed(t *testing.T) {
	play(t, cleanLink, only[mourned](), func(t *testing.T, r *rig) {
		m, deaths := r.join(), 0
		m.rpc.MustRegister("Died", func(*mourned) { deaths++ })
		n := r.spawn(&mourned{}, replica.OwnerOnly())
		id := binary.BigEndian.AppendUint64(nil, uint64(n.Head().NetworkID()))
		n.Despawn()
		r.until(func() bool { return deaths == 1 })
		assert.False(t, mentions(m.takeHeard(), id))
	})
}

func TestAnObjectHeldByValueCannotGiveAwayItsHiddenFields(t *testing.T) {
	type card struct {
		netid.Object
		Face int `rep:"owner"`
	}
	type pile struct {
		netid.Object
		Cards []card `rep:""`
	}
	type mark struct {
		Face int `rep:"owner"`
	}
	type tally struct {
		netid.Object
		Counts map[mark]int `rep:""`
	}
	play(t, cleanLink, nil, func(t *testing.T, r *rig) {
		assert.ErrorContains(t, replica.Register[pile](r.server.World, "Pile"), "card.Face")
		assert.ErrorContains(t, replica.Register[tally](r.server.World, "Tally"), "mark.Face")
	})
}

type Mover struct {
	netid.Object
	X int `rep:""`
}

func (m *Mover) Move(x int) { m.X = x }

type statue struct{ Mover }

func TestACallOfAnEmbeddedTypeIsRefusedUnlessTheOuterOneDeclaresIt(t *testing.T) {
	setUp := func(w *replica.World) {
		must(replica.Register[Mover](w, "Mover", replica.ServerCall("Move", (*Mover).Move)))
		must(replica.Register[statue](w, "Statue"))
	}
	play(t, cleanLink, setUp, func(t *testing.T, r *rig) {
		m, s := r.join(), &statue{}
		r.spawn(s, replica.OwnedBy(r.client(m)))
		require.NoError(t, m.rpc.To(m.conn).OnID(s.NetworkID()).Call("replica.Mover.Move", 9))
		r.steps(5)
		assert.Zero(t, s.X)
		require.Len(t, m.errors, 1)
		assert.ErrorIs(t, m.errors[0], errors.Forbidden)
	})
}

func TestDespawningAHierarchyKeepsTheCountOfNodes(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		r.stores(40)
		root := r.spawn(&store{})
		for range 59 {
			r.spawn(&store{}, replica.ChildOf(root))
		}
		m := r.join()
		root.Despawn()
		r.converge()
		assert.Equal(t, []int{40, 40}, []int{r.server.Stats().Nodes, m.Stats().Nodes})
	})
}

func TestAnObjectCanBeDespawnedTwice(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		s := r.stores(1)[0]
		require.NotPanics(t, func() {
			replica.NodeOf(s).Despawn()
			replica.NodeOf(s).Despawn()
			replica.NodeOf(s).MoveTo(1, 2)
			replica.NodeOf(s).SetPriority(2)
			assert.ErrorIs(t, replica.NodeOf(s).SetOwner(nil), errors.ObjectDoesNotExist)
			assert.True(t, replica.NodeOf(s).Despawned())
		})
	})
}

type sparse struct {
	A, B int `msgpack:",omitempty"`
}

type ledger struct {
	netid.Object
	Due     time.Time           `rep:"notify"`
	Sum     big.Int             `rep:"notify=OnSum"`
	Spot    *sparse             `rep:"notify=OnSpot"`
	Sums    map[string]big.Int  `rep:""`
	Spots   map[string]*sparse  `rep:""`
	Lists   map[string][]int    `rep:""`
	Tables  map[int]map[int]int `rep:""`
	heard   []string
	oldSum  string
	oldSpot *sparse
}

func (l *ledger) ReplicatedEvent(field string) { l.heard = append(l.heard, field) }
func (l *ledger) OnSum(old big.Int)            { l.oldSum = old.String() }
func (l *ledger) OnSpot(old *sparse)           { l.oldSpot = old }

func TestAValueWithAMarshalerIsNewsOnlyIfItsEncodingDiffers(t *testing.T) {
	play(t, cleanLink, only[ledger](), func(t *testing.T, r *rig) {
		l := &ledger{}
		r.spawn(l)
		got := copyOf(r.join(), l)
		assert.Empty(t, got.heard, "zero values")
		l.Due = time.Unix(1e9, 0).In(time.FixedZone("east", 3600))
		got.Due = l.Due
		r.converge()
		assert.Empty(t, got.heard, "a value that the client predicted")
	})
}

func TestDecodedValuesShareNoMemory(t *testing.T) {
	play(t, cleanLink, only[ledger](), func(t *testing.T, r *rig) {
		l := &ledger{
			Sum: *big.NewInt(5), Spot: &sparse{A: 1}, Sums: map[string]big.Int{"a": *big.NewInt(1), "b": *big.NewInt(2)},
			Spots: map[string]*sparse{"a": {A: 1}, "b": {B: 2}}, Lists: map[string][]int{"a": {1}, "b": {2}}, Tables: map[int]map[int]int{1: {1: 1}, 2: {2: 2}},
		}
		r.spawn(l)
		got := copyOf(r.join(), l)
		got.Lists["a"][0], got.Tables[1][7] = 7, 7
		l.Sum.SetInt64(6)
		*l.Spot, l.Lists["c"], l.Tables[2][3] = sparse{B: 3}, nil, 3
		r.converge()
		assert.Equal(t, []any{"5", &sparse{A: 1}, l.Spot, l.Spots, l.Lists, l.Tables}, []any{got.oldSum, got.oldSpot, got.Spot, got.Spots, got.Lists, got.Tables})
	})
}

func TestAServerCanAskWhatAClientSees(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		owner, other, secret := r.client(r.join()), r.client(r.join()), &store{}
		n := r.spawn(secret, replica.OwnerOnly(), replica.OwnedBy(owner))
		assert.Equal(t, []bool{true, false, true}, []bool{owner.Sees(secret), other.Sees(secret), r.server.Host().Sees(secret)})
		n.Despawn()
		assert.Equal(t, []bool{false, false}, []bool{owner.Sees(secret), owner.Sees((*store)(nil))})
	})
}

func TestAnInitialCollectionsPointersAreFilledInAfterOneOfItsObjectsHasGone(t *testing.T) {
	type squad struct {
		netid.Object
		List  []*squad       `rep:"initial"`
		Table map[int]*squad `rep:"initial"`
	}
	play(t, lossyLink, only[squad](), func(t *testing.T, r *rig) {
		fallen, scout, spare := &squad{}, &squad{}, &squad{}
		s := &squad{List: []*squad{fallen, scout, nil}, Table: map[int]*squad{1: fallen, 2: scout}}
		r.spawn(s)
		r.spawn(fallen)
		r.spawn(scout, replica.OwnerOnly())
		m := r.join()
		replica.NodeOf(fallen).Despawn()
		r.settle()

		r.spawn(spare)
		s.List[2], s.Table[3] = spare, spare
		require.NoError(t, replica.NodeOf(scout).SetOwner(r.client(m)))
		r.settle()
		got, found := copyOf(m, s), copyOf(m, scout)
		require.NotNil(t, found)
		assert.Equal(t, []*squad{nil, found, nil}, got.List)
		assert.Equal(t, map[int]*squad{1: nil, 2: found}, got.Table)
	})
}

type heir struct {
	netid.Object
	First  *heir   `rep:"initial,notify=OnFirst"`
	List   []*heir `rep:"initial"`
	Sticky *heir   `rep:"initialorowner"`
	Late   *heir   `rep:"initial,owner"`

	notified int
}

func (h *heir) OnFirst() { h.notified++ }

func (h *heir) pointTo(target *heir) {
	h.First, h.List, h.Sticky, h.Late = target, []*heir{target}, target, target
}

func (h *heir) targets() []*heir { return append([]*heir{h.First, h.Sticky, h.Late}, h.List...) }

func TestAnInitialPointerIsFilledInAsEachClientWasSentIt(t *testing.T) {
	play(t, lossyLink, only[heir](), func(t *testing.T, r *rig) {
		shown, h, olds := false, &heir{}, []*heir{{}, {}}
		n := r.spawn(h)
		for _, old := range olds {
			r.spawn(old, replica.RelevantTo(func(*replica.Client) bool { return shown }))
			h.pointTo(old)
			r.join()
		}
		owner := r.join()
		h.pointTo(olds[0])
		require.NoError(t, n.SetOwner(r.client(owner)))
		r.settle()
		h.Late, h.Sticky = h, olds[1]
		r.settle()
		require.NoError(t, n.SetOwner(nil))
		r.settle()
		h.pointTo(h)
		h.List = nil

		for _, shown = range []bool{false, true, false, true} {
			r.converge()
			for i, old := range olds {
				want := copyOf(r.clients[i], old)
				require.Equal(t, shown, want != nil)
				assert.True(t, slices.Equal([]*heir{want, want, nil, want}, copyOf(r.clients[i], h).targets()), "client %d", i)
			}
			want := copyOf(owner, olds[1])
			assert.True(t, slices.Equal([]*heir{want, want, nil, want}, copyOf(owner, h).targets()), "the former owner")
		}
		assert.Equal(t, 3, copyOf(r.clients[0], h).notified)
	})
}

func TestAnInitialPointerIsFilledInAsItWasWhenItsConditionWasMet(t *testing.T) {
	play(t, lossyLink, only[heir](), func(t *testing.T, r *rig) {
		h, target := &heir{}, &heir{}
		n, hidden, m := r.spawn(h), r.spawn(target, replica.OwnerOnly()), r.join()
		h.Late = target
		require.NoError(t, n.SetOwner(r.client(m)))
		r.settle()
		h.Late = h
		require.NoError(t, hidden.SetOwner(r.client(m)))
		r.converge()
		require.NotNil(t, copyOf(m, target))
		assert.Same(t, copyOf(m, target), copyOf(m, h).Late)
	})
}

func TestSpawningAnObjectChangesThePointersToIt(t *testing.T) {
	play(t, lossyLink, only[noisy](), func(t *testing.T, r *rig) {
		pooled := &noisy{}
		awake, asleep := &noisy{Foe: pooled}, &noisy{Foe: pooled}
		r.spawn(awake)
		sleeper, m := r.spawn(asleep), r.join()
		for range 2 {
			sleeper.SetDormant(true)
			r.settle()
			n := r.spawn(pooled)
			r.settle()
			require.NotNil(t, copyOf(m, pooled))
			assert.Same(t, copyOf(m, pooled), copyOf(m, awake).Foe)
			assert.Equal(t, replica.Dormant, r.server.Explain(m.remote, asleep, "Foe").Reason)

			sleeper.SetDormant(false)
			r.converge()
			assert.Same(t, copyOf(m, pooled), copyOf(m, asleep).Foe)
			n.Despawn()
		}
	})
}

// narrowLink takes seconds to carry what a send queue holds.
var narrowLink = netsim.Link{Delay: 5 * time.Millisecond, Bandwidth: 64 << 20}

type slab struct {
	netid.Object
	Data string `rep:""`
}

func (s *slab) Check() { s.Data = s.Data[:1] }

func TestManyLargeChangesWaitForASlowClient(t *testing.T) {
	play(t, narrowLink, only[slab](), func(t *testing.T, r *rig) {
		slabs := make([]slab, 12)
		for i := range slabs {
			r.spawn(&slabs[i])
		}
		m := r.join()
		for i := range slabs {
			slabs[i].Data = strings.Repeat("x", 512<<10)
		}
		r.until(func() bool {
			require.Less(t, m.remote.Stats().SendQueue, 2<<20)
			return replica.Settled(r.server.World, m.World)
		})
		assert.Len(t, copyOf(m, &slabs[11]).Data, 512<<10)
	})
}

func TestANodeLargerThanTheSendQueueArrivesBeforeItsCall(t *testing.T) {
	play(t, narrowLink, only[slab](replica.ClientCall("Check", (*slab).Check)), func(t *testing.T, r *rig) {
		m, data := r.join(), strings.Repeat("x", 3<<20)
		head, items := &slab{Data: "head"}, make([]netid.Networked, 6)
		for i := range items {
			items[i] = &slab{Data: data}
		}
		r.spawn(head, replica.WithItems(items...), replica.OwnedBy(r.client(m)))
		require.NoError(t, r.server.Call(head, "Check"))
		r.until(func() bool {
			require.NoError(t, m.remote.Context().Err(), r.server.logged())
			return copyOf(m, head) != nil && copyOf(m, head).Data == "h"
		})
		assert.Len(t, copyOf(m, items[5].(*slab)).Data, len(data))
	})
}

func TestAClientThatFallsTooFarBehindIsDisconnected(t *testing.T) {
	play(t, narrowLink, only[slab](replica.Multicast("Check", (*slab).Check)), func(t *testing.T, r *rig) {
		m, s := r.join(), &slab{}
		r.spawn(s)
		for i := range 12 {
			s.Data = strings.Repeat("x", 3<<20+i)
			require.NoError(t, r.server.Call(s, "Check"))
		}
		assert.ErrorContains(t, r.refusal(m), "32 MiB behind")
	})
}

func TestAValueThatAClientCannotDecodeDisconnectsItWithTheField(t *testing.T) {
	type odd struct {
		netid.Object
		Table map[any]int `rep:""`
	}
	play(t, cleanLink, only[odd](), func(t *testing.T, r *rig) {
		r.spawn(&odd{Table: map[any]int{vec{1, 2}: 3}})
		assert.ErrorContains(t, r.refusal(r.connect()), "T.Table")
	})
}
