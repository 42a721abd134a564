package inspect

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

// drawing draws a tree of crates, with brackets around those that do not match.
func drawing(view nodesView) string {
	return strings.Join(column(view.Rows, func(row treeRow) string {
		label := strings.Trim(strings.TrimPrefix(row.Summary, "Label: "), `"`)
		if row.Context {
			label = "(" + label + ")"
		}
		return strings.Repeat("-", row.Depth) + label
	}), " ")
}

func TestTheTreeIsNestedFilteredSortedAndCollapsed(t *testing.T) {
	simulate(t, nil, func(t *testing.T, r *rig) {
		wheel := r.spawn(&crate{Label: "wheel"})
		car := r.spawn(&crate{Label: "car"})
		r.spawn(&crate{Label: "tree"})
		r.spawn(&crate{Label: "seat"}, replica.ChildOf(car))
		r.spawn(&crate{Label: "nut"}, replica.ChildOf(wheel))
		require.NoError(t, wheel.SetParent(car))
		for query, want := range map[string]string{
			"":           "car -wheel --nut -seat tree",
			"sort=-age":  "tree car -seat -wheel --nut",
			"filter=NUT": "(car) -(wheel) --nut",
			"filter=elk": "",
			fmt.Sprint("collapsed=", wheel.Head().NetworkID()): "car -wheel -seat tree",
		} {
			assert.Equal(t, want, drawing(ask[nodesView](r, "view=nodes&"+query)), query)
		}
	})
}

func TestParentsThatFormACycleAreStillListed(t *testing.T) {
	a, b := &node{ID: 1, Parent: 2, Summary: "a", age: 1}, &node{ID: 2, Parent: 1, Summary: "b"}
	o := outline{nodes: []*node{b, a}, byID: map[netid.ID]*node{1: a, 2: b}}
	assert.Equal(t, "b -a", drawing(nodesView{table: o.tree(query{}, nodeColumns["age"])}))
}

func TestANodeShowsItsValuesAndWhyAClientHasThem(t *testing.T) {
	simulate(t, []string{"ada", "bob"}, func(t *testing.T, r *rig) {
		ada, item := &player{Name: "ada", Ammo: math.MaxInt64, Speed: math.NaN()}, &crate{Label: "bag"}
		ada.Target = ada
		node := r.spawn(ada, replica.OwnedBy(r.Server.Client(r.conn(0))), replica.WithItems(item))
		r.Settle()
		detail := func(id netid.ID, client int) *nodeDetail {
			return ask[nodesView](r, fmt.Sprintf("view=nodes&node=%d&conn=%d", id, r.conn(client).ID())).Selected
		}
		reasons := func(d *nodeDetail) []string {
			return column(d.Objects[0].Fields, func(f fieldDetail) string { return f.Reason })
		}

		id := ada.NetworkID()
		own := detail(id, 0)
		assert.Equal(t, r.conn(0).ID(), own.OwnerConn)
		assert.Equal(t, []string{`"ada"`, "9223372036854775807", "NaN", fmt.Sprint("#", id)},
			column(own.Objects[0].Fields, func(f fieldDetail) string { return f.Value }))
		assert.Equal(t, []ref{{id, "Player"}}, own.Objects[0].Fields[3].Refs)
		assert.Equal(t, `"bag"`, own.Objects[1].Fields[0].Value)
		assert.Equal(t, []string{"delivered", "delivered", "delivered", "delivered"}, reasons(own))
		assert.Equal(t, []string{"delivered", "condition", "delivered", "delivered"}, reasons(detail(item.NetworkID(), 1)))

		node.Despawn()
		assert.True(t, detail(id, 0).Despawned)
		r.Run(time.Second)
		assert.Nil(t, detail(id, 0))
	})
}

func TestAHugeNodeIsCutShort(t *testing.T) {
	simulate(t, nil, func(t *testing.T, r *rig) {
		items := make([]netid.Networked, maxFields)
		for i := range items {
			items[i] = &crate{Label: strings.Repeat("x", 5000)}
		}
		id := r.spawn(&crate{}, replica.WithItems(items...)).Head().NetworkID()
		detail := ask[nodesView](r, fmt.Sprint("view=nodes&node=", id)).Selected
		assert.True(t, detail.Truncated)
		assert.Len(t, detail.Objects, maxFields)
	})
}

func TestALargeWorldIsReadOverManyTicksWithoutMissingANode(t *testing.T) {
	simulate(t, nil, func(t *testing.T, r *rig) {
		const size = 50_000
		var doomed []*replica.Node
		var last *crate
		for i := range size {
			last = &crate{Label: "keep"}
			node := r.spawn(last)
			if node.SetDormant(true); i%10 == 0 {
				last.Label, doomed = "doomed", append(doomed, node)
			}
		}
		r.Run(0)
		r.Simulate = func() { // moves every node behind them
			for _, node := range doomed[:20] {
				node.Despawn()
			}
			doomed = doomed[20:]
		}
		start := r.Server.Stats().Ticks
		view := ask[nodesView](r, "view=nodes")
		assert.True(t, view.Reading)
		assert.Len(t, view.Rows, pageSize, "what has been read is shown meanwhile")
		for view.Reading {
			view = ask[nodesView](r, "view=nodes&filter=keep")
		}
		assert.Equal(t, size*9/10, view.Total)
		assert.GreaterOrEqual(t, r.Server.Stats().Ticks-start, uint64(size*9/10/nodesPerTick))

		detail := ask[nodesView](r, fmt.Sprint("view=nodes&node=", last.NetworkID())).Selected
		require.Len(t, detail.Objects, 1, "it is found, far from where it was read")
		assert.Equal(t, last.NetworkID(), detail.Objects[0].ID)
	})
}

func TestAStalledLoopLeavesWhatWasLastSeen(t *testing.T) {
	simulate(t, nil, func(t *testing.T, r *rig) {
		box := &crate{Label: "old"}
		r.spawn(box)
		ask[nodesView](r, "view=nodes")
		box.Label = "new"
		time.Sleep(time.Second)

		start := time.Now()
		for range 20 {
			var view nodesView
			assert.True(t, decodeAnswer(t, get(r.handler, fmt.Sprint("view=nodes&node=", box.NetworkID())), &view).Stalled)
			assert.False(t, view.Selected.Despawned)
			assert.Equal(t, "old", drawing(view))
			assert.True(t, decodeAnswer(t, get(r.handler, "view=connections"), nil).Stalled, "every view says so")
		}
		assert.LessOrEqual(t, time.Since(start), tickWait, "only the first request waits")

		r.Run(time.Second)
		view := ask[nodesView](r, "view=nodes")
		assert.False(t, decodeAnswer(t, get(r.handler, "view=calls"), nil).Stalled)
		assert.Equal(t, "new", drawing(view))
	})
}

func TestBytesAreCountedByTypeAndField(t *testing.T) {
	simulate(t, []string{"ada"}, func(t *testing.T, r *rig) {
		p := &player{}
		r.spawn(p)
		r.Settle()
		r.Simulate = func() { p.Speed += 0.1 }
		ask[replicationView](r, "view=replication")
		r.Run(3 * time.Second)

		view := ask[replicationView](r, "view=replication&sort=-bytes")
		assert.Equal(t, []string{"Player.", "Player.Speed", "Player.Ammo", "Player.Name", "Player.Target", "Crate.", "Crate.Label"},
			column(view.Rows, func(row *trafficRow) string { return row.Type + "." + row.Field }))
		assert.InEpsilon(t, 50*8, float64(view.Rows[1].Rate), 0.1, "a float64 in each of 50 ticks")
		assert.Equal(t, view.Bytes, view.Rows[1].Bytes)
		assert.InDelta(t, 50, float64(view.History.last().Ticks), 1)
		assert.Len(t, ask[replicationView](r, "view=replication&filter=player.sp").Rows, 2)
	})
}

func TestAClientsWorldCanBeInspected(t *testing.T) {
	simulate(t, []string{"ada"}, func(t *testing.T, r *rig) {
		id := r.spawn(&crate{Label: "sent"}).Head().NetworkID()
		r.Settle()
		r.handler = Handler(r.Cluster.Clients[0].RPC, r.Clients[0])
		assert.Equal(t, "sent", drawing(ask[nodesView](r, "view=nodes")))
		view := ask[nodesView](r, fmt.Sprintf("view=nodes&node=%d&conn=%d", id, r.Cluster.Clients[0].Conn.ID()))
		assert.Empty(t, view.Clients)
		assert.Equal(t, []fieldDetail{{Name: "Label", Value: `"sent"`}}, view.Selected.Objects[0].Fields, "it gives no reason")
		assert.Empty(t, ask[replicationView](r, "view=replication").Rows)
	})
}

func TestABusyFieldHasItsRateOnReturningToItsView(t *testing.T) {
	simulate(t, []string{"ada"}, func(t *testing.T, r *rig) {
		p := &player{}
		r.spawn(p)
		r.Simulate = func() { p.Speed += 0.1 }
		speed := func() *trafficRow { return ask[replicationView](r, "view=replication&filter=speed").Rows[1] }
		ask[callsView](r, "view=calls")
		r.Run(0)
		assert.False(t, speed().Rate.known(), "one reading gives no rate")
		r.Run(2 * countedFor)
		assert.InEpsilon(t, 50*8, float64(speed().Rate), 0.1)
		assert.InEpsilon(t, 50*8*20, speed().Bytes, 0.1, "nothing was missed meanwhile")
	})
}

type secretive struct {
	netid.Object
	Own     int `rep:"owner"`
	Theirs  int `rep:"skipowner"`
	First   int `rep:"initial"`
	Either  int `rep:"initialorowner"`
	Steered int `rep:"autonomous,if=Friendly"`
}

func (*secretive) Friendly(*replica.Client) bool { return false }

func TestAReasonNamesTheOptionsThatHoldAFieldBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRigWith(t, func(w *replica.World) error { return replica.Register[secretive](w, "Secretive") }, "ada", "bob")
		s := &secretive{}
		r.spawn(s, replica.OwnedBy(r.Server.Client(r.conn(0))))
		r.Settle()
		s.First, s.Either = 1, 1
		r.Run(time.Second)
		for client, want := range [][]string{
			{"", "skipowner", "initial", "", "if=Friendly"},
			{"owner", "", "initial", "initialorowner", "autonomous if=Friendly"},
		} {
			detail := ask[nodesView](r, fmt.Sprintf("view=nodes&node=%d&conn=%d", s.NetworkID(), r.conn(client).ID())).Selected
			assert.Equal(t, want, column(detail.Objects[0].Fields, func(f fieldDetail) string { return strings.Join(f.Unmet, " ") }))
		}
	})
}

func TestTheFilterFindsItemsOwnersAndWhatIsCollapsed(t *testing.T) {
	simulate(t, []string{"ada"}, func(t *testing.T, r *rig) {
		car := r.spawn(&crate{Label: "car"}, replica.WithItems(&player{Name: "driver"}))
		r.spawn(&crate{Label: "nut"}, replica.ChildOf(car))
		r.spawn(&crate{Label: "hat"}, replica.OwnedBy(r.Server.Client(r.conn(0))))
		for filter, want := range map[string]string{
			"player": "car", "ammo": "car", "driver": "car", "ada": "hat", fmt.Sprint("hat+%23", r.conn(0).ID()): "hat",
			fmt.Sprint("nut&collapsed=", car.Head().NetworkID()): "(car) -nut",
		} {
			assert.Equal(t, want, drawing(ask[nodesView](r, "view=nodes&filter="+filter)), filter)
		}
		assert.Equal(t, `Player.Name: "driver"`, ask[nodesView](r, "view=nodes&filter=driver").Rows[0].Found)

		r.spawn(&crate{Label: strings.Repeat("x", maxSearched)}, replica.WithItems(&player{}))
		r.Run(time.Second)
		view := ask[nodesView](r, "view=nodes&filter=ammo")
		assert.Equal(t, []int{2, 1}, []int{view.Total, view.PartlySearched}, "names are searched where values are not")
	})
}

type runner struct {
	netid.Object
	X float32 `rep:"" smooth:"linear"`
}

func (p *runner) Move(dx int8) { p.X += float32(dx) }

func TestAWorldsMotionIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var motions []*motion.Motion // the server's, and the client's
		r := newRigWith(t, func(w *replica.World) error {
			require.NoError(t, replica.Register[runner](w, "Runner"))
			m, err := motion.New(w, motion.Config{Rate: 50})
			require.NoError(t, err)
			motions = append(motions, m)
			return motion.Predict(m, (*runner).Move)
		}, "ada")
		r.spawn(&runner{}, replica.OwnedBy(r.Server.Client(r.conn(0))))
		r.Run(time.Second)
		r.Simulate = func() {
			for own := range replica.All[runner](r.Clients[0]) {
				require.NoError(t, motion.Steer(motions[1], own, int8(1)))
			}
			require.NoError(t, errors.Join(motions[0].Step(), motions[1].Step()))
		}
		for _, h := range []http.Handler{r.handler, Handler(r.Cluster.Clients[0].RPC, r.Clients[0])} {
			get(h, "view=replication")
			r.Run(3 * time.Second)
			assert.InDelta(t, 50, float64(decode[replicationView](t, get(h, "view=replication")).MotionHistory.last().Inputs), 2)
		}
	})
}

func TestMotionsCountsBecomeRatesAndItsLevelsAreUnknownWhileTheLoopStands(t *testing.T) {
	old := motion.Stats{Inputs: 100, LateInputs: 1, LostInputs: 2, Corrections: 3, CorrectionDistance: 4, Rewinds: 5, ClampedRewinds: 6}
	now := motion.Stats{
		Inputs: 200, LateInputs: 9, LostInputs: 8, Corrections: 7, CorrectionDistance: 6, Rewinds: 25, ClampedRewinds: 16,
		WaitingInputs: 7, Delay: time.Second / 4,
	}
	assert.Equal(t,
		motionPoint{Inputs: 50, Late: 4, Lost: 3, Waiting: 7, Corrections: 2, Distance: 0.5, Delay: 0.25, Rewinds: 10, Clamped: 5},
		motionSince(&now, &old, 2, true))

	standing, err := json.Marshal(motionSince(&now, &now, 2, false))
	require.NoError(t, err)
	assert.JSONEq(t,
		`{"Inputs":0, "Late":0, "Lost":0, "Waiting":null, "Corrections":0, "Distance":null, "Delay":null, "Rewinds":0, "Clamped":0}`,
		string(standing))
}
