package integration_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/rpc3"
)

func TestMethodsRunOnTheReceiversObject(t *testing.T) {
	type healer interface {
		netid.Networked
		Heal(int) int
	}
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		require.NoError(t, s.server.RegisterMethod("Heal", (*Entity).Heal))
		require.NoError(t, s.server.RegisterMethod("HealAny", healer.Heal))
		add(t, s.server, &Entity{HP: 10}, 1)
		add(t, s.server, &Player{Entity: Entity{HP: 20}}, 2)
		add(t, s.server, &Door{}, 3)
		mine := add(t, s.client, &Entity{}, 1)

		require.NoError(t, s.toServer.On(mine).Call("Heal", 1))
		assert.Equal(t, 12, invoke[int](t, s.toServer.OnID(1), "Heal", 1))
		assert.Zero(t, mine.HP)
		assert.Equal(t, 21, invoke[int](t, s.toServer.OnID(2), "Heal", 1), "the method of an embedded struct")
		assert.Equal(t, 22, invoke[int](t, s.toServer.OnID(2), "HealAny", 1))
		for _, name := range []string{"Heal", "HealAny"} {
			wrong := assertRemote(t, request(t.Context(), s.toServer.OnID(3), name, 1), errors.BadArguments, name)
			assert.Contains(t, wrong, "got *integration_test.Door")
		}
		for _, nothing := range []netid.Networked{nil, (*Entity)(nil), &Entity{}} {
			assert.ErrorIs(t, s.toServer.On(nothing).Call("Heal", 1), errors.ObjectDoesNotExist)
		}
	})
}

func TestObjectsTravelAsIDsAtAnyDepth(t *testing.T) {
	type party struct {
		List []*Player
		Keys map[*Player]*Door
		Any  any
		Copy Player
	}
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		parties := record[party](s.server, "Party")
		s.server.MustRegister("Same", func(p *Player) *Player { return p })
		theirs, theirDoor := add(t, s.server, &Player{}, 1), add(t, s.server, &Door{}, 2)
		mine, myDoor := add(t, s.client, &Player{Name: "ada"}, 1), add(t, s.client, &Door{}, 2)
		unknown := add(t, s.client, &Player{}, 3)

		require.NoError(t, s.toServer.Call("Party", party{
			List: []*Player{mine, unknown, {}, nil}, Keys: map[*Player]*Door{mine: myDoor}, Any: mine, Copy: Player{Name: "bob"},
		}))
		got := parties.await(s, 1)[0]
		assert.Same(t, theirs, got.List[0])
		assert.Equal(t, []*Player{nil, nil, nil}, got.List[1:])
		assert.Same(t, theirDoor, got.Keys[theirs])
		assert.Same(t, theirs, got.Any)
		assert.Equal(t, "bob", got.Copy.Name)
		assert.Empty(t, theirs.Name)

		assert.Same(t, mine, invoke[*Player](t, s.toServer, "Same", mine))
		assertRemote(t, request(t.Context(), s.toServer, "Same", myDoor), errors.BadArguments, "Same")
	})
}

func TestIDsAreResolvedWhenTheHandlerIsAboutToRun(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		door, doors := new(Door), record[*Door](s.server, "See")
		s.server.MustRegister("Add", func() error { return s.server.Objects().AddWithID(door, 1) })
		s.server.MustRegister("Remove", func(d *Door) { s.server.Objects().Remove(d) })
		s.server.Objects()
		mine := add(t, s.client, &Door{}, 1)
		s.client.Batch(func() {
			assert.NoError(t, errors.Join(
				s.toServer.Call("See", mine), s.toServer.Call("Add"), s.toServer.Call("See", mine),
				s.toServer.Call("Remove", mine), s.toServer.Call("See", mine),
			))
		})
		assert.Equal(t, []*Door{nil, door, nil}, doors.await(s, 3))
	})
}

func TestDerefOverwritesOnlyWhereAllowedAndOnlyOnceValid(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		isOpen := func(d *Door, _ int) bool { return d.Open }
		s.server.MustRegister("Look", isOpen)
		s.server.MustRegister("Save", isOpen, rpc3.AllowDeref())
		add(t, s.server, &Door{}, 1)
		mine := add(t, s.client, &Door{Open: true}, 1)

		assertRemote(t, request(t.Context(), s.toServer, "Look", rpc3.Deref(mine), 0), errors.Forbidden, "Look")
		assertRemote(t, request(t.Context(), s.toServer, "Save", rpc3.Deref(mine), "x"), errors.BadArguments, "Save")
		assert.False(t, invoke[bool](t, s.toServer, "Save", mine, 0))
		assert.True(t, invoke[bool](t, s.toServer, "Save", rpc3.Deref(mine), 0))
		assert.True(t, invoke[bool](t, s.toServer, "Look", mine, 0))
	})
}

func TestSlotsRunByPriorityAndGoAwayWithTheirObjects(t *testing.T) {
	everywhere(t, func(t *testing.T, s *scene) {
		s.connect(1)
		var ran tape[string]
		slot := func(r *rpc3.RPC, label string, opts ...rpc3.Option) (remove func()) {
			remove, err := r.Slot("Boom", func(stopAt string) error {
				if ran.add(label); label == stopAt {
					return rpc3.StopSignal
				}
				return nil
			}, opts...)
			require.NoError(t, err)
			return remove
		}
		signal := func(to rpc3.Target, stopAt string) []string {
			before := ran.len()
			require.NoError(t, to.Signal("Boom", stopAt))
			s.sync(to)
			return ran.all()[before:]
		}
		door := add(t, s.server, &Door{}, 1)
		removeLocal := slot(s.client, "local")
		slot(s.server, "low", rpc3.SlotPriority(-1))
		removeFirst := slot(s.server, "first")
		slot(s.server, "door", rpc3.BoundTo(door))
		slot(s.server, "high", rpc3.SlotPriority(1))

		assert.Equal(t, []string{"local", "high", "first", "door", "low"}, signal(s.toServer, ""))
		assert.Equal(t, []string{"local", "high", "first", "door", "low"}, signal(s.toServer, "local"))
		removeLocal()
		assert.Equal(t, []string{"high", "first"}, signal(s.toServer, "first"))

		require.NoError(t, s.toServer.OnID(1).Signal("Boom", ""))
		s.sync(s.toServer)
		assert.Equal(t, []string{"first", "door"}, ran.all()[ran.len()-2:])

		removeFirst()
		s.server.Objects().Remove(door)
		assert.Equal(t, []string{"high", "low"}, signal(s.toServer, ""))
		assert.Empty(t, s.log.String())
	})
}
