package inspect

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func TestRoomsAreListedAndCanBeLookedInto(t *testing.T) {
	simulate(t, []string{"ada"}, func(t *testing.T, r *rig) {
		r.hostRooms()
		ask[roomsView](r, "view=rooms")
		guest := rpc3.New(rpc3.Config{})
		_, err := room.Join(t.Context(), r.Cluster.Clients[0].Conn, guest, room.Query{Kind: "match", Create: true, Labels: map[string]string{"map": "dunes"}})
		require.NoError(t, err)
		r.Run(3 * time.Second)

		rows := ask[roomsView](r, "view=rooms&filter=map=dunes").Rows
		require.Len(t, rows, 1)
		assert.Equal(t, []any{"match", 1, 8, figure(1)}, []any{rows[0].Kind, rows[0].Clients, rows[0].MaxClients, rows[0].Nodes})
		assert.InDelta(t, 30, float64(rows[0].Now.Ticks), 1)
		rooms := &r.handler.(*inspector).lease.watch.rooms
		visited := func() int {
			rooms.mu.Lock()
			defer rooms.mu.Unlock()
			return len(rooms.visited)
		}
		assert.Zero(t, visited(), "listing a room adds nothing to it")

		inside := "&room=" + rows[0].ID
		assert.Equal(t, "in a room", drawing(ask[nodesView](r, "view=nodes"+inside)))
		assert.Equal(t, r.conn(0).ID(), ask[connectionsView](r, "view=connections"+inside).Rows[0].Via)
		require.NoError(t, guest.Call("Ready"))
		r.Run(time.Second)
		assert.EqualValues(t, 1, ask[callsView](r, "view=calls&function=Ready+in"+inside).Selected.Calls)
		assert.Nil(t, ask[callsView](r, "view=calls&function=Ready+in").Selected)

		for range watchFor/sampleEvery + 1 {
			time.Sleep(sampleEvery)
			get(r.handler, "view=rooms")
		}
		assert.Zero(t, visited(), "a room's watch ends by itself")
		assert.Nil(t, decodeAnswer(t, get(r.handler, "view=nodes&room=other"), nil).Room)
	})
}

func TestARoomThatStallsOrFailsAtOnceSaysSo(t *testing.T) {
	simulate(t, nil, func(t *testing.T, r *rig) {
		r.hostRooms()
		ask[roomsView](r, "view=rooms")
		require.NoError(t, r.host.Define("broken", room.Kind{Open: func(*room.Room) (func() error, error) { return nil, errors.New("no such map") }}))
		_, err := r.host.Create(t.Context(), "broken", nil)
		require.Error(t, err)
		match, err := r.host.Create(t.Context(), "match", nil)
		require.NoError(t, err)
		require.NoError(t, match.Post(func() { time.Sleep(5 * time.Second) }))
		r.Run(4 * time.Second)

		view := ask[roomsView](r, "view=rooms")
		assert.True(t, view.Rows[0].Stalled)
		assert.Equal(t, 1, view.History.last().Stalled)
		require.Len(t, view.Closed.Rows, 1)
		assert.Contains(t, view.Closed.Rows[0].Cause, "no such map")
		assert.True(t, decodeAnswer(t, get(r.handler, "view=calls&room="+match.ID()), nil).Stalled)
		r.Run(3 * time.Second)
		assert.False(t, ask[roomsView](r, "view=rooms").Rows[0].Stalled)
	})
}

func TestTheFilterFindsRoomsByTheirState(t *testing.T) {
	simulate(t, nil, func(t *testing.T, r *rig) {
		r.hostRooms()
		r.addStuckRoom("stuck")
		match, err := r.host.Create(t.Context(), "match", nil)
		require.NoError(t, err)
		match.SetLocked(true)
		ask[roomsView](r, "view=rooms")
		r.Run(3 * time.Second)
		for filter, want := range map[string][]string{"stalled": {"stuck"}, "locked": {"match"}, "draining": nil} {
			assert.Equal(t, want, column(ask[roomsView](r, "view=rooms&filter="+filter).Rows, func(r *roomRow) string { return r.Kind }), filter)
		}
	})
}

func TestARoomThatIsLookedIntoWhileItOpensShowsItsWorldAfterwards(t *testing.T) {
	simulate(t, nil, func(t *testing.T, r *rig) {
		r.hostRooms()
		require.NoError(t, r.host.Define("slow", room.Kind{Open: func(in *room.Room) (func() error, error) {
			time.Sleep(3 * time.Second)
			w, err := replica.NewServer(in.RPC(), replica.Config{})
			return w.Tick, err
		}}))
		ask[roomsView](r, "view=rooms")
		go func() {
			_, err := r.host.Create(t.Context(), "slow", nil)
			assert.NoError(t, err)
		}()
		r.Run(2 * time.Second)
		inside := "view=replication&room=" + ask[roomsView](r, "view=rooms").Rows[0].ID
		require.Nil(t, decodeAnswer(t, get(r.handler, inside), nil).View)
		r.Run(2 * time.Second)
		assert.NotNil(t, decodeAnswer(t, get(r.handler, inside), nil).View)
	})
}

func TestAStreamShowsItsFlowAndThatItsReaderIsBehind(t *testing.T) {
	simulate(t, []string{"ada"}, func(t *testing.T, r *rig) {
		ask[streamsView](r, "view=streams")
		stop := r.openStream("Download")
		r.Run(3 * time.Second)

		view := ask[streamsView](r, "view=streams&filter=ada+blocked")
		require.Len(t, view.Rows, 1)
		row := view.Rows[0]
		assert.Equal(t, []any{"Download", incoming, (*flow)(nil)}, []any{row.Name, row.Direction, row.Received})
		assert.Positive(t, row.Sent.Items)
		assert.Zero(t, row.Sent.ByteRate)
		assert.Equal(t, streamTotalPoint{Open: 1, Blocked: 1, Buffered: row.Sent.Buffered}, view.History.last())

		stop()
		r.Run(2 * time.Second)
		assert.Empty(t, ask[streamsView](r, "view=streams").Rows)
	})
}
