package replica_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

type item struct {
	Name string
	Wear float64
}

type inventory struct {
	Gold   int
	Items  []item
	Counts map[string]int
	pocket
	cache
}

type pocket struct {
	Deep struct {
		Slots [1000]uint16
		Any   any
	}
}

// A cache has nothing that travels.
type cache struct{ hits int }

type trader struct {
	netid.Object
	Bag inventory `rep:"notify=OnBag,quant=0.5"`

	old []inventory
}

func (t *trader) OnBag(old inventory) { t.old = append(t.old, old) }

func TestOneChangedElementInsideAStructSendsAboutOne(t *testing.T) {
	play(t, cleanLink, only[trader](), func(t *testing.T, r *rig) {
		tr := &trader{Bag: inventory{Counts: map[string]int{}}}
		bag := &tr.Bag
		for i := range 1000 {
			bag.Items, bag.Counts[fmt.Sprint(i)] = append(bag.Items, item{Name: "sword"}), i
		}
		r.spawn(tr)
		m := r.join()
		r.steps(5)
		for name, edit := range map[string]func(){
			"set": func() { bag.Items[500].Wear = 2 }, "append": func() { bag.Items = append(bag.Items, item{}) },
			"truncate": func() { bag.Items = bag.Items[:900] }, "put": func() { bag.Counts["7"]++ }, "delete": func() { delete(bag.Counts, "8") },
			"beside": func() { bag.Gold++ }, "deep": func() { bag.Deep.Slots[999]++ },
		} {
			m.takeHeard()
			edit()
			r.converge()
			assert.Less(t, m.takeBytes(), 40, name)
			assert.Equal(t, *bag, copyOf(m, tr).Bag, name)
		}

		bag.Items[500].Wear, bag.hits = 2.1, 1
		r.steps(5)
		assert.Zero(t, m.takeBytes(), "neither a change below the step nor a local one is sent")
	})
}

func TestAStructWithCollectionsIsOneProperty(t *testing.T) {
	play(t, lossyLink, only[trader](), func(t *testing.T, r *rig) {
		first := func() inventory {
			return inventory{Gold: 1, Items: []item{{"axe", 1}, {"bow", 2}}, Counts: map[string]int{"arrow": 3}}
		}
		tr := &trader{Bag: first()}
		r.spawn(tr)
		m := r.join()
		got := copyOf(m, tr)

		tr.Bag.Items[1].Wear, tr.Bag.Counts["arrow"] = 3, 2
		assert.Equal(t, replica.Pending, r.server.Explain(m.remote, tr, "Bag").Reason)
		require.NoError(t, r.server.Notify(tr, "Bag"))
		assert.Equal(t, []inventory{first()}, tr.old)
		r.converge()
		assert.Equal(t, []inventory{{}, first()}, got.old)
		assert.Equal(t, replica.Delivered, r.server.Explain(m.remote, tr, "Bag").Reason)
		assert.Equal(t, replica.NotReplicated, r.server.Explain(m.remote, tr, "Items").Reason)

		for name, update := range map[string]func(){
			"another member's change": func() { tr.Bag.Gold++ },
			"Resend":                  func() { require.NoError(t, r.server.Resend(tr, "Bag")) },
		} {
			got.Bag.Items[0].Name, got.Bag.Counts["stolen"], got.Bag.hits = "forged", 1, 7
			update()
			r.converge()
			assert.Equal(t, []any{tr.Bag.Items, tr.Bag.Counts, 7}, []any{got.Bag.Items, got.Bag.Counts, got.Bag.hits}, name)
		}

		observer := r.dial(r.equip(r.machine(), replica.NewObserver, replica.Config{}, nil))
		r.settle()
		want := []replica.FieldState{{Name: "Bag", Value: map[string]any{
			"Gold": int64(2), "Counts": map[string]any{"arrow": int64(2)},
			"Items":  []any{map[string]any{"Name": "axe", "Wear": 1.0}, map[string]any{"Name": "bow", "Wear": 3.0}},
			"pocket": map[string]any{"Deep": map[string]any{"Slots": slices.Repeat([]any{uint64(0)}, 1000), "Any": nil}},
		}}}
		for _, machine := range []*machine{r.server, m, observer} {
			assert.Equal(t, want, machine.Snapshot(replica.Query{}).Nodes[0].Objects[0].Fields)
		}
	})
}

func TestAStructIsHeldBackWholeForOneMember(t *testing.T) {
	play(t, cleanLink, only[trader](), func(t *testing.T, r *rig) {
		tr := &trader{}
		r.spawn(tr)
		got := copyOf(r.join(), tr)
		half := strings.Repeat("x", 5<<19)
		for want, spoil := range map[string]func(){
			"T.Bag is held back: pocket: Deep: Any: ":            func() { tr.Bag.Deep.Any = make(chan int) },
			"T.Bag is held back: its value is larger than 4 MiB": func() { tr.Bag.Items, tr.Bag.Deep.Any = []item{{Name: half}}, half },
		} {
			tr.Bag.Gold++
			spoil()
			require.ErrorContains(t, r.server.Tick(), want)
			r.settle()
			assert.Equal(t, tr.Bag.Gold-1, got.Bag.Gold)

			tr.Bag.Items, tr.Bag.Deep.Any = nil, nil
			r.converge()
			assert.Equal(t, tr.Bag, got.Bag)
		}
	})
}

func TestAClientWhoseNestedCollectionDiffersIsRefused(t *testing.T) {
	type holder[T any] struct {
		netid.Object
		Bag struct{ Items []T } `rep:""`
	}
	play(t, cleanLink, only[holder[int8]](), func(t *testing.T, r *rig) {
		assert.ErrorContains(t, r.refusal(r.connectWith(only[holder[string]]())),
			`field \"Bag\" is \"struct{Items []int8}\" on the server and \"struct{Items []string}\" on the client`)
	})
}

func TestAnObserverRefusesAnImpossibleStruct(t *testing.T) {
	type object = map[string]any
	ref := object{"name": "R", "value": object{"kind": 6, "refs": true}}
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		for name, field := range map[string]object{
			"no members":        {"layout": 3},
			"members of a list": {"layout": 1, "members": []any{ref}},
			"hidden references": {"layout": 3, "members": []any{ref}},
			"a bad member":      {"layout": 3, "members": []any{object{"layout": 2}}},
		} {
			m := r.dial(r.equip(r.machine(), replica.NewObserver, replica.Config{}, nil))
			m.rpc.Poll()
			require.NoError(t, r.server.rpc.To(m.remote).Call("replica.welcome", 2, 0, 0, []any{object{"name": "T", "fields": []any{field}}}))
			r.until(func() bool { return m.conn.Context().Err() != nil })
			assert.ErrorContains(t, r.refusal(m), "impossible layout", name)
		}
	})
}
