package replica_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/netid"
	"github.com/farcall/farcall/replica"
)

func TestExplainFollowsAValueToItsClient(t *testing.T) {
	play(t, cleanLink, only[guarded](), func(t *testing.T, r *rig) {
		m, g, shown := r.connect(), &guarded{}, false
		why := func(field string) string { return r.server.Explain(m.remote, g, field).String() }
		assert.Equal(t, "not replicated", why("Skip"))
		n := r.spawn(g, replica.RelevantTo(func(*replica.Client) bool { return shown }))
		assert.Equal(t, []string{"not replicated", "not joined"}, []string{why("ally"), why("Skip")})
		r.settle()
		assert.Equal(t, "not relevant", why("Skip"))
		shown = true
		assert.Equal(t, []string{"pending", "condition"}, []string{why("Skip"), why("Owner")})
		r.step()
		assert.Equal(t, "in flight", why("Skip"))
		r.settle()

		g.set(1)
		assert.Equal(t, []string{"pending", "condition"}, []string{why("Skip"), why("Initial")})
		r.step()
		tick := r.server.ServerTick()
		assert.Equal(t, "in flight", why("Skip"))
		n.SetDormant(true)
		r.settle()
		assert.Equal(t, replica.Explanation{Reason: replica.Delivered, Tick: tick}, r.server.Explain(m.remote, g, "Skip"))
		g.Skip++
		assert.Equal(t, "dormant", why("Skip"))
	})
}

func TestExplainTellsOfAShortBudget(t *testing.T) {
	onBudget(t, 50, func(t *testing.T, r *rig) {
		stores, m := r.stores(50), r.join()
		r.steps(2)
		for _, s := range stores {
			s.Count++
		}
		r.step()
		assert.Equal(t, replica.InFlight, r.server.Explain(m.remote, stores[0], "Count").Reason)
		assert.Equal(t, replica.OverBudget, r.server.Explain(m.remote, stores[49], "Count").Reason)
	})
}

func fieldValues(o replica.ObjectState) map[string]any {
	values := map[string]any{}
	for _, f := range o.Fields {
		values[f.Name] = f.Value
	}
	return values
}

func TestAnObserverSeesWhatAClientWouldWithoutItsTypes(t *testing.T) {
	play(t, lossyLink, sampleGame, func(t *testing.T, r *rig) {
		hidden := &sample{}
		r.spawn(hidden, replica.OwnerOnly())
		s := &sample{Small: 1, Text: "hi", Free: vec{1.26, 0}, Bytes: []byte{7}, Ref: hidden}
		s.Refs, s.ByAny = []netid.Networked{s, hidden}, map[any]any{"me": []any{s}}
		r.spawn(s, replica.OwnedBy(r.server.Host()))
		m := r.dial(r.equip(r.machine(), replica.NewObserver, replica.Config{}, nil))
		r.settle()
		s.Wide = 9
		r.settle()

		nodes := m.Snapshot(replica.Query{}).Nodes
		require.Len(t, nodes, 3, "load-time nodes are sent like any other")
		assert.Equal(t, nodes[0].Objects[0].ID, nodes[1].Parent)
		assert.Equal(t, []any{"T", uint64(1)}, []any{nodes[2].Objects[0].Type, nodes[2].Owner})
		values := fieldValues(nodes[2].Objects[0])
		for field, want := range map[string]any{
			"Small": nil, "Text": "hi", "Wide": uint64(9), "Free": map[string]any{"X": 1.3, "Y": 0.0}, "Bytes": []any{uint64(7)},
			"Ref": nil, "Refs": []any{s.NetworkID(), nil}, "ByAny": map[string]any{"me": []any{s.NetworkID()}},
		} {
			assert.Equal(t, want, values[field], field)
		}
		assert.ErrorContains(t, replica.Register[gear](m.World, "Gear"), "use NewClient")
	})
}

func TestInspectReadsARunningWorldFromAnotherGoroutine(t *testing.T) {
	play(t, cleanLink, only[store](), func(t *testing.T, r *rig) {
		stores, m := r.stores(3), r.join()
		require.NoError(t, replica.NodeOf(stores[1]).SetOwner(r.client(m)))
		stores[1].Text = "sent before anybody looked"
		r.settle()

		snapshots := make(chan replica.Snapshot, 2)
		go func() {
			for range 2 {
				snapshot, err := r.server.Inspect(t.Context(), replica.Query{Offset: 1, Limit: 1, Explain: m.remote})
				assert.NoError(t, err)
				assert.Equal(t, 1, r.server.Stats().Clients)
				snapshots <- snapshot
			}
		}()
		r.until(func() bool { stores[1].Count++; return len(snapshots) == 2 })
		<-snapshots
		s := <-snapshots
		require.Len(t, s.Nodes, 1)
		fields := s.Nodes[0].Objects[0].Fields
		assert.Equal(t, []any{3, m.remote, "Count", replica.InFlight, replica.Delivered},
			[]any{s.Total, s.Nodes[0].OwnerConn, fields[0].Name, fields[0].Explanation.Reason, fields[4].Explanation.Reason})
		assert.Positive(t, s.Traffic["T"]["Count"])
		assert.Zero(t, s.Traffic["T"]["Text"])

		ctx, cancel := context.WithTimeout(t.Context(), frame)
		defer cancel()
		_, err := r.server.Inspect(ctx, replica.Query{})
		assert.ErrorIs(t, err, context.DeadlineExceeded, "nobody is ticking")
	})
}

func TestCompareNamesWhatDiffers(t *testing.T) {
	play(t, cleanLink, only[guarded](), func(t *testing.T, r *rig) {
		m, g, gone := r.connect(), &guarded{}, &guarded{}
		_, err := replica.Compare(r.server.World, m.World)
		require.ErrorContains(t, err, "not a client that has joined")
		g.set(1)
		n, doomed := r.spawn(g), r.spawn(gone)
		r.converge()

		g.Skip, g.Initial, copyOf(m, g).Owner = 2, 2, 5
		assert.False(t, replica.Settled(r.server.World, m.World))
		require.NoError(t, n.SetOwner(r.server.Host()))
		id, goneID := g.NetworkID(), gone.NetworkID()
		doomed.Despawn()
		newID := r.spawn(&guarded{}).Head().NetworkID()
		differences, err := replica.Compare(r.server.World, m.World)
		require.NoError(t, err)
		assert.Equal(t, []replica.Difference{
			{ID: id, Type: "T", Field: "(owner)", Want: uint64(1), Have: uint64(0)},
			{ID: id, Type: "T", Field: "Owner", Want: int64(0), Have: int64(5)},
			{ID: id, Type: "T", Field: "Skip", Want: int64(2), Have: int64(1)},
			{ID: newID, Type: "T", Field: "(present)", Want: true, Have: false},
			{ID: goneID, Type: "T", Field: "(present)", Want: false, Have: true},
		}, differences)
	})
}
