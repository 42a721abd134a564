package main

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/examples/arena/internal/game"
	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
	"github.com/farcall/farcall/rpc3"
)

func TestWhatAServerSendsIsDrawnAsText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := farcalltest.NewRooms(t, 1, farcalltest.Config{}, func(rpc *rpc3.RPC) (*room.Host, error) {
			return game.NewHost(t.Context(), rpc, game.Config{KillsToWin: 1, Log: func(string) {}, Opened: func(*room.Room, *replica.World) {}})
		})
		c, err := game.NewClient(t.Context(), r.Cluster.Clients[0].Conn, "ada")
		require.NoError(t, err)
		require.NoError(t, c.Join(t.Context(), ""))
		r.Step = time.Second / game.Rate
		r.Await(func() bool {
			require.NoError(t, c.Step(t.Context(), game.Input{}))
			return c.Match.Me() != nil
		})

		const odd, shown = "a\x1b[2Jb\rc\u009bd\u202ee", "a?[2Jb?c?d?e"
		board, me := c.Match.Board, c.Match.Me()
		board.Rows[99], board.News, me.Message, me.HP = game.Score{Name: "1" + odd}, "2"+odd, "3"+odd, -1
		c.Lobby.News, c.Lobby.Matches = "4"+odd, []game.Listing{{Map: "5" + odd}}
		c.Lobby.Chat = []game.Remark{{Name: "8" + odd, Text: "9" + odd}}
		pictures := drawMatch(c.Match, &c.Lobby, 80, 24) + drawLobby(&c.Lobby, "6"+odd)
		board.Winner = "7" + odd
		pictures += drawMatch(c.Match, &c.Lobby, 80, 24)
		for _, place := range "123456789" {
			assert.Contains(t, pictures, string(place)+shown)
		}
		assert.NotContains(t, pictures, "\x1b[2J")
		assert.Contains(t, drawMatch(c.Match, &c.Lobby, 0, 0), matchHelp)
	})
}
