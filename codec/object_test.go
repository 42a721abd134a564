package codec_test

import (
	"fmt"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/codec"
	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/internal/identity"
	"github.com/farcall/farcall/netid"
)

func TestObjectsArriveAsTheReceiversOwnAtAnyDepth(t *testing.T) {
	type named *Player
	type party struct {
		*Item
		List  []*Player
		Table map[*Player]*Marker
		Any   any
		Iface netid.Networked
		Other fmt.Stringer
		Deep  **Player
		Named named
		Base  *Entity
	}
	of := func(w *world) party {
		return party{
			w.sword, []*Player{w.bob, nil}, map[*Player]*Marker{w.ada: w.flag},
			[]any{map[string]any{"k": w.bob}}, w.sword, w.ada, &w.bob, w.ada, &w.bob.Entity,
		}
	}
	from, to := newWorld(t), newWorld(t)
	var got party
	require.NoError(t, to.receive(t, of(from), &got))
	assert.Same(t, to.sword, got.Item)
	assert.Same(t, to.bob, got.List[0])
	assert.Nil(t, got.List[1])
	assert.Same(t, to.flag, got.Table[to.ada])
	assert.Same(t, to.bob, got.Any.([]any)[0].(map[string]any)["k"])
	assert.Same(t, to.sword, got.Iface)
	assert.Same(t, to.ada, got.Other)
	assert.Same(t, to.bob, *got.Deep)
	assert.Same(t, &to.ada.Name, &got.Named.Name)
	assert.Same(t, &to.bob.Entity, got.Base)
}

func TestAnObjectByValueIsAPlainCopy(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	from.ada.Name, from.ada.Friend = "ada", from.ada
	var got Player
	require.NoError(t, to.receive(t, *from.ada, &got))
	assert.Equal(t, "ada", got.Name)
	assert.Zero(t, got.NetworkID())
	assert.Same(t, to.ada, got.Friend)
	assert.Empty(t, to.ada.Name)
}

func TestAbsentObjectsArriveAsNil(t *testing.T) {
	to := newWorld(t)
	removed := withID(t, &Player{}, 2)
	to.Objects.(*netid.Manager).Remove(to.bob)
	for _, obj := range []*Player{nil, {}, withID(t, &Player{}, 99), removed} {
		for _, sent := range []any{obj, codec.Deref(obj)} {
			got := struct {
				P *Player
				A any
				N netid.Networked
			}{to.ada, to.ada, to.ada}
			require.NoError(t, to.receive(t, map[string]any{"P": sent, "A": sent, "N": sent}, &got))
			assert.True(t, got.P == nil && got.A == nil && got.N == nil)
		}
	}
}

func TestEntriesKeyedByAbsentObjectsAreDropped(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	unknown := withID(t, &Player{}, 99)
	var typed map[*Player]int
	require.NoError(t, to.receive(t, map[*Player]int{from.ada: 1, unknown: 2, {}: 3}, &typed))
	assert.Equal(t, map[*Player]int{to.ada: 1}, typed)
	var untyped any
	require.NoError(t, to.receive(t, map[any]bool{unknown: true, nil: false}, &untyped))
	assert.Equal(t, map[any]any{nil: false}, untyped)
}

func TestObjectsAndPlainValuesDoNotMix(t *testing.T) {
	w := newWorld(t)
	for _, c := range []struct {
		sent, into any
		want       string
	}{
		{w.sword, new(*Player), "expected *codec_test.Player, got a reference to a *codec_test.Item"},
		{w.ada, new(*Item), "expected *codec_test.Item, got a reference to a *codec_test.Player"},
		{w.sword, new(fmt.Stringer), "expected fmt.Stringer, got a reference to a *codec_test.Item"},
		{codec.Deref(w.sword), new(*Player), "got a reference to a *codec_test.Item"},
		{w.ada, new(Player), "expected codec_test.Player, got a reference to a networked object"},
		{codec.Deref(w.ada), new(Player), "got a reference to a networked object"},
		{w.ada, new(*Vec), "got a reference to a networked object"},
		{Item{}, new(*Item), "must be sent as a pointer"},
		{1, new(*Item), "expected *codec_test.Item, got integer 1"},
		{Item{}, new(netid.Networked), "only a networked object can fill"},
		{w.ada, new(codec.Contents), "only for sending"},
	} {
		assert.ErrorContains(t, w.receive(t, c.sent, c.into), c.want)
	}
	_, err := codec.Marshal(&struct{ *Item }{})
	assert.ErrorContains(t, err, "NetworkID of *struct { *codec_test.Item } panicked")
}

func TestAReferenceNeedsAManager(t *testing.T) {
	data := marshal(t, newWorld(t).ada)
	assert.ErrorIs(t, codec.Unmarshal(data, new(*Player)), errors.NetworkIDManagerUnavailable)
	assert.ErrorIs(t, decode(&codec.Decoder{Objects: (*netid.Manager)(nil)}, data, new(any)), errors.NetworkIDManagerUnavailable)
	assert.NoError(t, codec.Unmarshal(marshal(t, &Player{}), new(*Player)))
}

func TestRefPicksTheID(t *testing.T) {
	w := newWorld(t)
	enc := codec.Encoder{Ref: func(obj netid.Networked) netid.ID {
		if obj == w.ada {
			return 0
		}
		return 9
	}}
	got, err := enc.Append(nil, []any{w.ada, w.bob, codec.Deref(w.ada)})
	require.NoError(t, err)
	assert.Equal(t, unhex(t, "93 c0 d44f09 c0"), got)
}

func TestDerefOverwritesOnlyWhatTravelsAndOnlyAtCommit(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	from.ada.Name, from.ada.Vec, from.ada.Friend, from.bob.Friend = "ada", &Vec{1, 2}, from.bob, from.ada
	from.ada.Stats, from.ada.History[1], from.ada.Weapon.Uses = Stats{5, -1}, Stats{6, -1}, 7
	from.ada.Bag, from.sword.Uses = []any{codec.Deref(from.sword)}, 8
	ada := to.ada
	ada.HP, ada.Local, ada.secret, ada.Stats.cache, ada.History[1].cache = 100, 1, 2, 3, 4
	to.bob.Vec = &Vec{9, 9}

	var got map[string][]*Player
	require.NoError(t, to.receive(t, map[string][]codec.Contents{"k": {codec.Deref(from.ada), codec.Deref(from.bob)}}, &got))
	assert.Same(t, ada, got["k"][0])
	assert.Equal(t, []any{100, "", (*Vec)(nil), 0, 0}, []any{ada.HP, ada.Name, ada.Vec, ada.Stats.Kills, to.sword.Uses})

	to.Commit()
	assert.Equal(t, []any{0, "ada", &Vec{1, 2}, 7, 8}, []any{ada.HP, ada.Name, ada.Vec, ada.Weapon.Uses, to.sword.Uses})
	assert.Equal(t, []any{1, 2, Stats{5, 3}, Stats{6, 4}}, []any{ada.Local, ada.secret, ada.Stats, ada.History[1]})
	assert.Equal(t, []netid.ID{1, 5}, []netid.ID{ada.NetworkID(), ada.Weapon.NetworkID()})
	assert.Equal(t, &Vec{}, to.bob.Vec)
	assert.Same(t, to.bob, ada.Friend)
	assert.Same(t, ada, to.bob.Friend)
	assert.Same(t, to.sword, ada.Bag[0])

	ada.Name = "changed"
	to.Commit()
	assert.Equal(t, "changed", ada.Name, "a Deref is applied once")
}

func TestDerefKeepsFieldsThatTheSenderLacks(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	from.ada.HP, to.ada.Name = 5, "kept"
	require.NoError(t, to.receive(t, codec.Deref(&from.ada.Entity), new(*Player)))
	to.Commit()
	assert.Equal(t, []any{5, "kept"}, []any{to.ada.HP, to.ada.Name})
}

func TestDerefReachesNoFurtherThanTheTypeAskedFor(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	from.ada.HP, from.ada.Name = 5, "ada"
	require.NoError(t, to.receive(t, codec.Deref(from.ada), new(*Entity)))
	to.Commit()
	assert.Equal(t, []any{5, ""}, []any{to.ada.HP, to.ada.Name})
}

func TestAFailedOrAbandonedMessageCommitsNothing(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	from.sword.Uses = 1
	require.Error(t, to.receive(t, []any{codec.Deref(from.sword), "junk"}, new([]*Item)))
	to.Commit()
	require.NoError(t, to.receive(t, codec.Deref(from.sword), new(*Item)))
	require.NoError(t, to.Reset([]byte{1}))
	to.Commit()
	assert.Zero(t, to.sword.Uses)
}

type replicated struct{}

func (replicated) Authoritative() bool { return false }

func TestDerefIsForbiddenUnlessAllowedAndOfAnUnreplicatedObject(t *testing.T) {
	from, to := newWorld(t), newWorld(t)
	to.AllowDeref = false
	assert.ErrorIs(t, to.receive(t, []any{codec.Deref(from.sword)}, new(any)), errors.Forbidden)

	to.AllowDeref = true
	identity.Of(to.sword).SetKeeper(replicated{})
	assert.ErrorIs(t, to.receive(t, codec.Deref(from.sword), new(*Item)), errors.Forbidden)
	_, err := codec.Marshal(codec.Deref(to.sword))
	assert.ErrorIs(t, err, errors.Forbidden)

	identity.Of(&to.ada.Weapon).SetKeeper(replicated{})
	assert.ErrorIs(t, to.receive(t, codec.Deref(from.ada), new(*Player)), errors.Forbidden, "through the object that holds it")
}

func TestDerefRefusesWhatItCannotSend(t *testing.T) {
	type counter struct {
		netid.Object
		Decimal
	}
	type wired struct {
		netid.Object
		C chan int
	}
	w := newWorld(t)
	w.ada.Bag = []any{codec.Deref(w.ada)}
	for obj, want := range map[netid.Networked]string{
		withID(t, &counter{}, 1): "has its own marshaler",
		withID(t, &wired{}, 1):   "chan int cannot travel",
		w.ada:                    "is part of a cycle",
	} {
		assert.Equal(t, unhex(t, "d4 4f 01"), marshal(t, obj))
		_, err := codec.Marshal(codec.Deref(obj))
		assert.ErrorContains(t, err, want)
	}
}

func TestTheManualsEncodingsAreTheRealOnes(t *testing.T) {
	manual, err := os.ReadFile("../docs/arguments.md")
	require.NoError(t, err)
	for name, v := range map[string]any{
		"`10`":                           10,
		"`Vec{X: 1, Y: 2}`":              Vec{1, 2},
		"`time.Unix(1, 0)`":              time.Unix(1, 0),
		"object 7":                       withID(t, &Item{}, 7),
		"object 300":                     withID(t, &Item{}, 300),
		"object 70,000":                  withID(t, &Item{}, 70_000),
		"object 2^62":                    withID(t, &Item{}, 1<<62),
		"an object in no manager":        &Item{},
		"`Deref` of object 7, `Uses: 3`": codec.Deref(withID(t, &Item{Uses: 3}, 7)),
	} {
		assert.Contains(t, string(manual), fmt.Sprintf("| %s | `% x` |", name, marshal(t, v)))
	}
}
