package replica_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/rpc3"
)

// methods lends an object some methods, right and wrong.
type methods struct{ netid.Object }

func (*methods) OnText(string)              {}
func (*methods) Count() int                 { return 0 }
func (*methods) Pair() (int, int)           { return 0, 0 }
func (*methods) Stream(chan int)            {}
func (*methods) Wait(context.Context)       {}
func (*methods) Allow(*replica.Client) bool { return true }

type wrongCallback struct{ netid.Object }

func (*wrongCallback) NodeSpawned() {}

// O keeps the table below short.
type O = methods

func offline(t *testing.T) *replica.World {
	w, err := replica.NewServer(rpc3.New(rpc3.Config{Polled: true}), replica.Config{})
	require.NoError(t, err)
	return w
}

func refused[T any](t *testing.T, fix string, opts ...replica.TypeOption) {
	t.Helper()
	assert.ErrorContains(t, replica.Register[T](offline(t), "T", opts...), fix)
}

func TestABadTagIsRefusedWithItsFix(t *testing.T) {
	refused[vec](t, "not a struct that embeds netid.Object")
	refused[*methods](t, "name the struct, not a pointer")
	refused[struct {
		O
		X int `rep:"ownr"`
	}](t, `field X: option "ownr": it is none of owner, skipowner`)
	refused[struct {
		O
		x int `rep:""`
	}](t, "start its name with a capital")
	refused[struct {
		O
		X func() `rep:""`
	}](t, "change the type or remove the tag")
	refused[struct {
		O
		X int `rep:"notify=OnX"`
	}](t, `no exported method "OnX"; declare func (*) OnX(old int)`)
	refused[struct {
		O
		X int `rep:"notify=OnText"`
	}](t, "OnText(old int), or with no parameter")
	refused[struct {
		O
		X int `rep:"notify"`
	}](t, "ReplicatedEvent(field string)")
	refused[struct {
		O
		X int `rep:"always"`
	}](t, "add notify=Method")
	refused[struct {
		O
		X int `rep:"if=Count"`
	}](t, "Count(*replica.Client) bool")
	refused[struct {
		O
		X int `rep:"owner,skipowner,if=Allow"`
	}](t, "no client can meet all")
	refused[struct {
		O
		X int `rep:"quant=1"`
	}](t, "quant finds no float")
	refused[struct {
		O
		X float32 `rep:"quant=0"`
	}](t, "must be a positive number")
	refused[struct {
		O
		X float32 `rep:"quant=1,min=0"`
	}](t, "needs both min and max")
	refused[struct {
		O
		X float32 `rep:"min=0,max=1"`
	}](t, "add quant=STEP")
	refused[struct {
		O
		X []struct {
			Secret int `rep:"owner"`
		} `rep:""`
	}](t, "Secret inside it would have no effect")
	refused[struct {
		O
		*base
	}](t, "embed the struct by value")
	refused[wrongCallback](t, "declare it as a func(*replica.Node)")
}

func TestABadCallIsRefusedWithItsFix(t *testing.T) {
	text := replica.ServerCall("Say", (*methods).OnText)
	refused[methods](t, "declared twice", text, text)
	refused[methods](t, "such as (*methods).Say", replica.ServerCall("Say", (&methods{}).OnText))
	refused[methods](t, "such as (*methods).Say", replica.ServerCall("Say", nil))
	refused[methods](t, "parameter 1", replica.ServerCall("Say", (*methods).Stream))
	refused[methods](t, "return a value, an error, or both", replica.ServerCall("Say", (*methods).Pair))
	refused[methods](t, "only a server call can return a value", replica.Multicast("Say", (*methods).Count))
	refused[methods](t, "only a server call can take a context", replica.ClientCall("Say", (*methods).Wait))
	refused[methods](t, "must be a func(*replica_test.methods, string) bool", replica.ServerCall("Say", (*methods).OnText, replica.Validate(func(string) bool { return true })))
	refused[methods](t, "remove Validate", replica.ClientCall("Say", (*methods).OnText, replica.Validate(nil)))
}

func TestMisuseOfAWorldIsAnError(t *testing.T) {
	_, err := replica.NewServer(rpc3.New(rpc3.Config{}), replica.Config{})
	assert.ErrorContains(t, err, "Polled: true")
	r := rpc3.New(rpc3.Config{Polled: true})
	_, err = replica.NewClient(r, replica.Config{Budget: -1})
	assert.ErrorContains(t, err, "negative")
	w, err := replica.NewServer(r, replica.Config{})
	require.NoError(t, err)
	_, err = replica.NewServer(r, replica.Config{})
	assert.ErrorContains(t, err, "already has a server world")

	require.NoError(t, replica.Register[gear](w, "Gear"))
	assert.ErrorContains(t, replica.Register[gear](w, "Other"), `already registered as "Gear"`)
	assert.ErrorContains(t, replica.Register[unit](w, "Gear"), "another type has this name")

	spawned, spare := &gear{}, &gear{}
	_, err = w.Spawn(spawned)
	require.NoError(t, err)
	for want, item := range map[string]netid.Networked{
		"call Register first": &unit{}, "is nil": (*gear)(nil), "already spawned": spawned, "given twice": spare, "<nil> is not": nil,
	} {
		_, err = w.Spawn(spare, replica.WithItems(item))
		assert.ErrorContains(t, err, want)
		assert.Zero(t, spare.NetworkID(), "a failed spawn leaves nothing behind")
	}
	_, err = w.Spawn(spare, replica.OwnedBy(offline(t).Host()))
	assert.ErrorContains(t, err, "another world")
}

func TestTypesAreMatchedByNameInAnyOrder(t *testing.T) {
	type sameGear struct {
		netid.Object
		local int
		Wear  int `rep:""`
	}
	server := func(w *replica.World) {
		must(replica.Register[unit](w, "Unit"))
		must(replica.Register[gear](w, "Gear"))
	}
	play(t, cleanLink, server, func(t *testing.T, r *rig) {
		g := &gear{Wear: 3}
		r.spawn(g)
		m := r.connectWith(func(w *replica.World) {
			must(replica.Register[sameGear](w, "Gear"))
			must(replica.Register[unit](w, "Unit"))
		})
		r.settle()
		got, _ := m.rpc.Objects().Lookup(g.NetworkID())
		assert.Equal(t, []int{3, 0}, []int{got.(*sameGear).Wear, got.(*sameGear).local})
		assert.ErrorContains(t, replica.Register[store](m.World, "Late"), "register before the first Poll")
	})
}

func TestAClientWithOtherTypesIsRefusedByName(t *testing.T) {
	play(t, cleanLink, only[gear](), func(t *testing.T, r *rig) {
		for want, setUp := range map[string]func(*replica.World){
			`type "T" is registered on the server but not on the client`:            func(*replica.World) {},
			`type "Unit" is registered on the client but not on the server`:         func(w *replica.World) { r.setUp(w); must(replica.Register[unit](w, "Unit")) },
			`type "T" differs: field "Wear" is on the server but not on the client`: only[unit](),
			`type "T" differs: call "Use" is on the client but not on the server`:   only[gear](replica.ServerCall("Use", func(*gear) {})),
			`field "Wear" is "int64" on the server and "string" on the client`: only[struct {
				netid.Object
				Wear string `rep:""`
			}](),
		} {
			var closed *peer.CloseError
			require.ErrorAs(t, r.refusal(r.connectWith(setUp)), &closed)
			assert.Contains(t, closed.Reason, want)
		}
	})
}
