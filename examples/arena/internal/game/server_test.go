package game

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func TestAFullMatchMovesToTheNextMapAndTheOtherPlaysOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArena(t, 1)
		party := []*person{a.enterAt("ada", Vec{1, 1}), a.enterAt("bob", Vec{6, 1})}
		for len(party) < Seats {
			party = append(party, a.enterAt(fmt.Sprint("p", len(party)), Vec{40, 1}))
		}
		ada, eve := party[0], a.enter("eve")
		var lobby Lobby
		a.Join(eve.guest.Client, room.Query{Kind: lobbyKind}, func(rpc *rpc3.RPC) (*replica.World, error) {
			return lobby.open(rpc, replica.NewClient)
		})
		everyone := append([]*person{eve}, party...)
		a.rest(everyone...)
		other := Listing{eve.guest.Room.ID(), "yard", 1}
		assert.Equal(t, []Listing{{ada.guest.Room.ID(), "yard", Seats}, other}, lobby.Matches)

		a.fire(ada, right, 3)
		a.Await(func() bool { return ada.Board.Winner == "ada" })
		for _, p := range party {
			p.guest.Simulate = nil
			a.play(p, a.Follow(p.guest, p.newWorld))
		}
		a.rest(everyone...)
		assert.Equal(t, []Listing{other, {ada.guest.Room.ID(), "docks", Seats}}, lobby.Matches)
		assert.Equal(t, "ada won on yard", lobby.News)
		assert.Len(t, ada.Board.Rows, Seats)
		assert.Equal(t, Score{Name: "ada"}, ada.Board.Rows[ada.World.Local().ID()])
		assert.Len(t, eve.Board.Rows, 1)

		a.Leave(eve.guest)
		a.Await(func() bool { return len(lobby.Matches) == 1 })
	})
}

func TestBotsPlayThroughTheMaps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newArena(t, 1)
		bots := map[*Client]*Bot{}
		for i := range 6 {
			c, err := NewClient(t.Context(), a.Cluster.AddClient(farcalltest.MachineConfig{}).Conn, fmt.Sprint("bot", i))
			require.NoError(t, err)
			require.NoError(t, c.Join(t.Context(), ""))
			bots[c] = new(Bot)
		}
		for _, name := range []string{"docks", "yard"} {
			for arrived, start := 0, time.Now(); arrived < len(bots); a.Run(a.Step) {
				require.Less(t, time.Since(start), 5*time.Minute, "waiting for %s", name)
				arrived = 0
				for c, bot := range bots {
					require.NoError(t, c.Step(t.Context(), bot.Think(c.Match)))
					if c.Match.Map.Name == name && c.Match.Me() != nil && c.Lobby.Online == len(bots) {
						arrived++
					}
				}
			}
		}
	})
}

func TestTheChatKeepsTheLatestRemarksThatFit(t *testing.T) {
	var lobby Lobby
	for i := range chatLines + 1 {
		require.NoError(t, lobby.say("ada", fmt.Sprint(i)))
	}
	assert.ErrorIs(t, lobby.say("a b", "hello"), errBadName)
	assert.ErrorContains(t, lobby.say("ada", strings.Repeat("é", maxChatLength+1)), "1 to 100")
	assert.Len(t, lobby.Chat, chatLines)
	assert.Equal(t, Remark{"ada", "1"}, lobby.Chat[0])
}
