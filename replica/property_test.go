package replica_test

import (
	"fmt"
	"math"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

type tree struct {
	Label string
	Kids  []tree
}

type base struct {
	Promoted int `rep:""`
}

type values struct {
	Bool    bool
	Ints    [3]int64
	Uint    uint64
	Tiny    int8
	Float   float32
	Text    string
	Time    time.Time
	Wait    time.Duration
	Addr    netip.AddrPort
	Pointer *vec
	Any     any
	Tree    tree
	Set     map[string]struct{}
	Skipped string `msgpack:"-"`
}

func TestEveryTypeOfTheCodecArrives(t *testing.T) {
	type everything struct {
		netid.Object
		base
		One      values            `rep:""`
		Many     []values          `rep:""`
		ByKey    map[vec]values    `rep:""`
		Set      map[int]struct{}  `rep:""`
		Nested   [][]string        `rep:""`
		Maps     []map[string]bool `rep:""`
		Empty    []int             `rep:""`
		Long     [100]float64      `rep:""`
		Untagged int
	}
	play(t, lossyLink, only[everything](), func(t *testing.T, r *rig) {
		v := values{
			true, [3]int64{math.MinInt64, -1, math.MaxInt64}, math.MaxUint64, -128, 1.5, "grüße\x00", time.Unix(1e9, 5).UTC(), time.Hour,
			netip.MustParseAddrPort("[::1]:80"), &vec{1, 2}, map[string]any{"a": "b", "c": true}, tree{"root", []tree{{Label: "leaf"}}}, map[string]struct{}{"x": {}, "y": {}}, "",
		}
		e := &everything{
			base: base{7}, One: v, Many: []values{v, v}, ByKey: map[vec]values{{1, 2}: v}, Set: map[int]struct{}{4: {}}, Nested: [][]string{{"a"}, nil, {}},
			Maps: []map[string]bool{{"a": true, "b": false, "c": true, "d": true}}, Empty: []int{}, Long: [100]float64{99: math.Inf(-1)}, Untagged: 1,
		}
		e.One.Skipped = "local"
		r.spawn(e)
		m := r.join()
		got := copyOf(m, e)
		assert.True(t, got.One.Time.Equal(v.Time))
		v.Time = got.One.Time // the zone does not travel
		assert.Equal(t, []any{7, v, []values{v, v}, map[vec]values{{1, 2}: v}, e.Set, e.Nested, e.Maps, []int{}, e.Long, 0},
			[]any{got.Promoted, got.One, got.Many, got.ByKey, got.Set, got.Nested, got.Maps, got.Empty, got.Long, got.Untagged})

		before := r.server.Stats()
		r.steps(20)
		assert.Equal(t, before.UpdateBytes, r.server.Stats().UpdateBytes, "the order of a map's iteration is no change")

		e.One.Tree.Kids[0].Label, e.Many[1].Pointer.X, e.Maps[0]["e"], e.Empty = "edited", 9, true, nil
		r.converge()
		assert.Equal(t, []any{"edited", 9.0, true, true}, []any{got.One.Tree.Kids[0].Label, got.Many[1].Pointer.X, got.Maps[0]["e"], got.Empty == nil})
	})
}

type store struct {
	netid.Object
	Count int            `rep:""`
	List  []int          `rep:""`
	Table map[int]string `rep:""`
	Blob  []byte         `rep:""`
	Text  string         `rep:""`
	Any   any            `rep:""`
}

func TestOneChangedElementOfAThousandSendsAboutOne(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		s := &store{Table: map[int]string{}, Blob: make([]byte, 1000)}
		for i := range 1000 {
			s.List, s.Table[i] = append(s.List, i), "value"
		}
		r.spawn(s)
		m := r.join()
		r.steps(5)
		for name, edit := range map[string]func(){
			"set": func() { s.List[500] = -1 }, "append": func() { s.List = append(s.List, 1) }, "truncate": func() { s.List = s.List[:900] },
			"put": func() { s.Table[7] = "other" }, "delete": func() { delete(s.Table, 8) }, "byte": func() { s.Blob[999]++ },
		} {
			m.takeHeard()
			edit()
			r.converge()
			assert.Less(t, m.takeBytes(), 40, name)
		}
	})
}

func TestAValueLargerThanAMessageChunkArrivesOnce(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		s, other := &store{}, &store{}
		r.spawn(s)
		r.spawn(other)
		m := r.join()
		m.takeHeard()
		s.Text = strings.Repeat("0123456789", 60_000)
		r.until(func() bool {
			s.Count++
			other.Count++
			assert.InDelta(t, other.Count, copyOf(m, other).Count, 5, "other objects go on moving")
			return copyOf(m, s).Text != ""
		})
		r.converge()
		assert.Less(t, m.takeBytes(), 610_000)
	})
}

func TestAValueThatCannotBeSentIsHeldBackAlone(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		s := &store{Any: "good", Text: "short"}
		r.spawn(s)
		m := r.join()
		s.Any, s.Text, s.Count = make(chan int), strings.Repeat("x", 5<<20), 1
		err := r.server.Tick()
		require.ErrorContains(t, err, "T.Any is held back")
		require.ErrorContains(t, err, "T.Text is held back: its value is larger than 4 MiB")
		r.settle()
		got := copyOf(m, s)
		assert.Equal(t, []any{"good", "short", 1}, []any{got.Any, got.Text, got.Count})
		assert.Equal(t, replica.Unsendable, r.server.Explain(m.remote, s, "Any").Reason)

		s.Any, s.Text = "mended", ""
		r.converge()
		assert.Equal(t, "mended", got.Any)
	})
}

type guarded struct {
	netid.Object
	Owner      int `rep:"owner,notify=Changed"`
	Skip       int `rep:"skipowner"`
	Initial    int `rep:"initial"`
	Sticky     int `rep:"initialorowner"`
	Simulated  int `rep:"simulated"`
	Autonomous int `rep:"autonomous"`
	Ally       int `rep:"if=IsAlly"`

	ally    *replica.Client
	changes []int
}

func (g *guarded) IsAlly(c *replica.Client) bool { return c == g.ally }
func (g *guarded) Changed()                      { g.changes = append(g.changes, g.Owner) }

func (g *guarded) set(n int) {
	g.Owner, g.Skip, g.Initial, g.Sticky, g.Simulated, g.Autonomous, g.Ally = n, n, n, n, n, n, n
}

func (g *guarded) all() []int {
	return []int{g.Owner, g.Skip, g.Initial, g.Sticky, g.Simulated, g.Autonomous, g.Ally}
}

func TestConditionsFollowTheOwner(t *testing.T) {
	play(t, lossyLink, only[guarded](), func(t *testing.T, r *rig) {
		a, b := r.connect(), r.connect()
		g, shot := &guarded{ally: r.client(b)}, &guarded{}
		g.set(1)
		shot.set(1)
		n := r.spawn(g, replica.OwnedBy(r.client(a)))
		r.spawn(shot, replica.OwnedBy(r.client(a)), replica.Simulated())
		r.converge()
		assert.Equal(t, []int{1, 0, 1, 1, 1, 0, 0}, copyOf(a, shot).all())

		g.set(2)
		r.converge()
		assert.Equal(t, []int{2, 0, 1, 2, 0, 2, 0}, copyOf(a, g).all())
		assert.Equal(t, []int{0, 2, 1, 1, 2, 0, 2}, copyOf(b, g).all())

		require.NoError(t, n.SetOwner(r.client(b)))
		g.set(3)
		r.converge()
		assert.Equal(t, []int{0, 3, 1, 2, 3, 0, 0}, copyOf(a, g).all())
		assert.Equal(t, []int{3, 0, 1, 3, 0, 3, 3}, copyOf(b, g).all())
		assert.Equal(t, []int{1, 2, 0}, copyOf(a, g).changes)

		g.ally = r.client(a)
		r.converge()
		assert.Equal(t, []int{3, 0}, []int{copyOf(a, g).Ally, copyOf(b, g).Ally})
	})
}

func TestQuantisedFloatsAreRoundedClampedAndQuiet(t *testing.T) {
	type body struct {
		netid.Object
		Pos    vec        `rep:"quant=0.01"`
		Angles [2]float32 `rep:"quant=0.5,min=-2,max=2"`
		Path   []vec      `rep:"quant=10"`
		Exact  float64    `rep:""`
	}
	play(t, cleanLink, only[body](), func(t *testing.T, r *rig) {
		b := &body{Pos: vec{0.351, math.NaN()}, Angles: [2]float32{-1.3, 99}, Path: []vec{{14, 1e300}}, Exact: math.NaN()}
		r.spawn(b)
		got := copyOf(r.join(), b)
		assert.Equal(t, "{0.35 NaN} [-1.5 2] [{10 1e+300}] NaN", fmt.Sprint(got.Pos, got.Angles, got.Path, got.Exact))

		b.Pos.X, b.Angles[1], b.Path[0].X = 0.354, 50, 6
		r.steps(10)
		assert.Zero(t, r.server.Stats().Updates)
	})
}

type noisy struct {
	netid.Object
	HP    int    `rep:"notify=OnHP"`
	Armor int    `rep:"notify"`
	Ping  int    `rep:"notify=OnPing,always"`
	Bag   []int  `rep:"notify=OnBag"`
	Quiet int    `rep:""`
	Foe   *noisy `rep:"notify"`

	heard []string
}

func (n *noisy) OnHP(old int) {
	n.hear("HP %d to %d with armor %d", old, n.HP, n.Armor)
	if n.HP < 0 {
		panic("dead")
	}
}
func (n *noisy) OnPing()                      { n.hear("ping") }
func (n *noisy) OnBag(old []int)              { n.hear("bag %v to %v", old, n.Bag) }
func (n *noisy) ReplicatedEvent(field string) { n.hear("%s", field) }

func (n *noisy) hear(format string, args ...any) {
	n.heard = append(n.heard, fmt.Sprintf(format, args...))
}

func (n *noisy) take() (heard []string) {
	heard, n.heard = n.heard, nil
	return heard
}

func TestNotificationsFollowAWholeChangeOnClientsOnly(t *testing.T) {
	play(t, lossyLink, only[noisy](), func(t *testing.T, r *rig) {
		n := &noisy{HP: 5, Bag: []int{1, 2}}
		r.spawn(n)
		got := copyOf(r.join(), n)
		assert.Equal(t, []string{"HP 0 to 5 with armor 0", "HP", "bag [] to [1 2]", "Bag"}, got.take())

		n.HP, n.Armor, n.Quiet, n.Bag[1] = 4, 9, 1, 3
		r.converge()
		assert.Equal(t, []string{"HP 5 to 4 with armor 9", "HP", "Armor", "bag [1 2] to [1 3]", "Bag"}, got.take())
		assert.Empty(t, n.take())

		n.HP = 3
		require.NoError(t, r.server.Notify(n, "HP"))
		assert.Equal(t, []string{"HP 4 to 3 with armor 9", "HP"}, n.take())
		require.ErrorContains(t, r.server.Notify(n, "Quiet"), "add notify=Method")
		require.ErrorContains(t, r.server.Resend(n, "heard"), `no replicated field "heard"`)
	})
}

func TestAClientsOwnWriteLastsUntilTheNextUpdate(t *testing.T) {
	play(t, cleanLink, only[noisy](), func(t *testing.T, r *rig) {
		n := &noisy{Bag: []int{1, 2}}
		r.spawn(n)
		got := copyOf(r.join(), n)
		got.take()

		got.HP, got.Ping, got.Armor, got.Bag[0] = 7, 7, 7, 7
		n.HP, n.Ping, n.Bag[1] = 7, 7, 3
		r.settle()
		assert.Equal(t, []string{"ping", "Ping", "bag [7 2] to [1 3]", "Bag"}, got.take(), "a predicted value notifies only with always")
		assert.Equal(t, 7, got.Armor)

		require.NoError(t, r.server.Resend(n, "Armor"))
		require.NoError(t, r.server.Resend(n, "Ping"))
		r.converge()
		assert.Equal(t, []string{"Armor", "ping", "Ping"}, got.take())
	})
}

func TestARepeatedUpdateIsNotNews(t *testing.T) {
	play(t, cleanLink, only[noisy](), func(t *testing.T, r *rig) {
		n := &noisy{}
		r.spawn(n)
		m := r.join()
		got, deaf := copyOf(m, n), cleanLink
		deaf.Loss = 1
		r.net.SetPath(m.host, r.server.host, deaf)
		n.Ping = 1
		r.steps(3)
		got.Ping = 99
		r.steps(20)
		assert.Greater(t, m.Stats().Updates, uint64(1), "with no acknowledgement the server repeats itself")
		assert.Equal(t, []string{"ping", "Ping"}, got.take())
		assert.Equal(t, 99, got.Ping)
		r.net.SetPath(m.host, r.server.host, cleanLink)
	})
}

func TestAPanickingCallbackCostsOnlyItself(t *testing.T) {
	play(t, cleanLink, only[noisy](), func(t *testing.T, r *rig) {
		n := &noisy{HP: -1, Armor: 1}
		r.spawn(n)
		m := r.join()
		assert.Contains(t, copyOf(m, n).take(), "Armor")
		assert.Contains(t, m.logged(), "panic=dead")
	})
}

func TestAPointerIsNilWhileItsObjectIsAbsent(t *testing.T) {
	play(t, lossyLink, only[noisy](), func(t *testing.T, r *rig) {
		a, b, shown := &noisy{}, &noisy{}, false
		a.Foe, b.Foe = b, a
		r.spawn(a).SetDormant(true)
		n := r.spawn(b, replica.RelevantTo(func(*replica.Client) bool { return shown }))
		m := r.join()
		got := copyOf(m, a)
		assert.Nil(t, got.Foe)
		for _, shown = range []bool{true, false, true} {
			r.converge()
			assert.Same(t, copyOf(m, b), got.Foe)
			assert.Equal(t, []string{"Foe"}, got.take())
		}
		assert.Same(t, got, got.Foe.Foe)
		n.Despawn()
		r.converge()
		assert.Nil(t, got.Foe)
	})
}

// Entity is embedded, as a game's base type would be.
type Entity struct{ netid.Object }

func TestPointersReachEmbeddedStructsAndPlainObjects(t *testing.T) {
	type holder struct {
		Entity
		Base  *Entity         `rep:""`
		Plain netid.Networked `rep:""`
	}
	play(t, cleanLink, only[holder](), func(t *testing.T, r *rig) {
		m, here, there := r.connect(), &Entity{}, &Entity{}
		require.NoError(t, r.server.rpc.Objects().AddWithID(here, 5))
		require.NoError(t, m.rpc.Objects().AddWithID(there, 5))
		h := &holder{Plain: here}
		h.Base = &h.Entity
		r.spawn(h)
		r.converge()
		got := copyOf(m, h)
		assert.Same(t, &got.Entity, got.Base)
		assert.Same(t, there, got.Plain)
	})
}
