package inspect

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/internal/rpchook"
	"github.com/farcall/farcall/internal/transport"
	"github.com/farcall/farcall/peer"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func TestAClosedConnectionKeepsItsCauseTimeAndCharts(t *testing.T) {
	simulate(t, []string{"ada", "bob"}, func(t *testing.T, r *rig) {
		ask[connectionsView](r, "view=connections")
		r.Run(3 * time.Second)
		closedAt := time.Now()
		require.NoError(t, r.Cluster.Clients[0].Conn.CloseWithReason("bedtime"))
		r.Run(200 * time.Millisecond)

		view := ask[connectionsView](r, fmt.Sprint("view=connections&conn=", r.conn(0).ID()))
		assert.Equal(t, []string{"bob"}, identities(view.Rows))
		require.Len(t, view.Closed.Rows, 1)
		assert.Contains(t, view.Selected.Cause, "bedtime")
		assert.InDelta(t, closedAt.UnixMilli(), view.Selected.At, 100)
		assert.Len(t, view.Selected.History, 3)
		assert.False(t, view.Selected.Lasted.known(), "it is older than the watch")
		for filter, want := range map[string]int{"ada": 1, "BEDTIME": 1, "bob": 0} {
			assert.Len(t, ask[connectionsView](r, "view=connections&filter="+filter).Closed.Rows, want, filter)
		}
	})
}

func TestEachClientThatTheWorldRefusesLeavesARowAndAnError(t *testing.T) {
	simulate(t, nil, func(t *testing.T, r *rig) {
		ask[connectionsView](r, "view=connections")
		for range 10 {
			r.addMisfit()
			r.Run(200 * time.Millisecond)
		}
		rows := ask[connectionsView](r, "view=connections&filter=refused+by+the+world").Closed.Rows
		require.Len(t, rows, 10)
		for _, row := range rows {
			assert.Equal(t, transport.AtWorld, row.RefusedBy)
			assert.Less(t, row.Lasted, figure(1))
		}
		hello := ask[callsView](r, "view=calls&function=replica.hello+in").Selected
		assert.Equal(t, []uint64{10, 10}, []uint64{hello.Calls, hello.Errors})
	})
}

func TestAClientThatARoomsWorldRefusesLeavesARowAtTheHost(t *testing.T) {
	simulate(t, []string{"ada"}, func(t *testing.T, r *rig) {
		r.hostRooms()
		_, err := r.host.Create(t.Context(), "match", map[string]string{"age": "old"})
		require.NoError(t, err)
		ask[connectionsView](r, "view=connections")
		for _, age := range []string{"old", "new"} {
			guest := rpc3.New(rpc3.Config{Polled: true})
			misfit, err := replica.NewClient(guest, replica.Config{})
			require.NoError(t, err)
			require.NoError(t, replica.Register[player](misfit, "Crate"))
			conn, err := room.Join(t.Context(), r.Cluster.Clients[0].Conn, guest, room.Query{Kind: "match", Create: true, Labels: map[string]string{"age": age}})
			require.NoError(t, err)
			guest.Poll()
			r.Run(200 * time.Millisecond)
			require.ErrorIs(t, context.Cause(conn.Context()), peer.ErrWrongVersion)
		}

		view := ask[connectionsView](r, "view=connections&filter=refused")
		require.Len(t, view.Closed.Rows, 1)
		row := view.Closed.Rows[0]
		assert.Equal(t, []any{r.conn(0).ID(), "ada", "refused a room", 2}, []any{row.ID, row.Identity, row.Refusal, row.Times})
		assert.Contains(t, row.Cause, `type "Crate" differs`)

		time.Sleep(watchFor + 2*sampleEvery)
		for _, match := range r.host.Rooms(room.Query{}) {
			assert.False(t, rpchook.Of(match.RPC()).Observers().Any(), "nothing is left behind in a room")
		}
	})
}

func TestRefusedDiallersAndJoinsLeaveRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cfg := farcalltest.Config{Server: quiet}
		cfg.Server.Peer.Admit = func(_ context.Context, a peer.Applicant) (any, error) {
			if a.Credentials != "" {
				return nil, errors.New("who?")
			}
			return "ada", nil
		}
		c := farcalltest.New(t, 1, cfg)
		h, client, address := Handler(c.Server.RPC, nil), c.Clients[0], c.Server.Peer.Addr().String()+"#"+c.Server.Peer.Fingerprint()
		get(h, "view=connections")

		for range 3 {
			_, err := room.Join(t.Context(), client.Conn, rpc3.New(rpc3.Config{}), room.Query{Kind: "match"})
			require.Error(t, err)
		}
		_, err := client.Peer.Dial(t.Context(), address, peer.Credentials("guess"))
		require.ErrorIs(t, err, peer.ErrBadCredentials)
		view := decode[connectionsView](t, get(h, fmt.Sprint("view=connections&conn=", client.ServerConn.ID())))
		assert.Empty(t, view.Selected.Cause, "a client that was refused a room is still connected")

		require.NoError(t, c.Server.Peer.Ban(netip.MustParsePrefix(client.Host()+"/32"), time.Hour))
		time.Sleep(time.Second)
		_, err = client.Peer.Dial(t.Context(), address)
		require.ErrorIs(t, err, peer.ErrBanned)

		assert.Equal(t, []string{
			`connection 1 banned`, ` 1 banned`, `connection 1 bad credentials: who?`, `room 3 not accepting connections: it hosts no rooms`,
		}, column(decode[connectionsView](t, get(h, "view=connections")).Closed.Rows, func(c *closure) string {
			return fmt.Sprintf("%s %d %s", c.RefusedBy, c.Times, c.Cause)
		}))
	})
}

func TestAWholeLongCausePastedIntoTheFilterMatches(t *testing.T) {
	cause := strings.Repeat("x", 2*maxLabel)
	q, err := parseQuery(url.Values{"view": {"connections"}, "filter": {cause}})
	require.NoError(t, err)
	assert.True(t, (&closure{Cause: cause}).matches(q))
}

func TestTheListOfClosedSaysWhatItHasDropped(t *testing.T) {
	var c closures
	for i := range maxRecent + 7 {
		c.refused(observe.Refusal{Stage: transport.AtPeer, Cause: fmt.Errorf("number %d", i)})
	}
	list := c.latest()
	second := list.page(query{closedOffset: recentPageSize}, (*closure).matches)
	assert.Equal(t, []int{maxRecent, 7}, []int{second.Kept, second.Dropped})
	assert.Equal(t, fmt.Sprint("number ", maxRecent+6-recentPageSize), second.Rows[0].Cause)
}
