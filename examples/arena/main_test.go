package main

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/examples/internal/exampletest"
)

func TestMain(m *testing.M) { exampletest.Main(m, main) }

func startServer(t *testing.T) (server *exampletest.Process, addr string) {
	server = exampletest.Start(t, "server", "-addr", "127.0.0.1:0", "-inspect", "0")
	return server, server.Expect(`play '(.+)'\n`)[1]
}

func TestBotsJoinFightAndLeave(t *testing.T) {
	t.Parallel()
	server, addr := startServer(t)
	inspector := server.Expect(`^Inspector: (http://127\.0\.0\.1:\d+/)\n`)[1]
	bots := exampletest.Start(t, "bots", "-n", "24", addr)
	server.Expect(`^A match on yard: `)
	second := server.Expect(`^A match on yard: (.+)\n`)[1]
	server.Expect(`^bot\d+ shot bot\d+\n`)

	for url, want := range map[string]string{inspector: "Lobby", second: "Scoreboard"} {
		// An inspector has no rows until a tick has followed the first request.
		assert.EventuallyWithT(t, func(t *assert.CollectT) {
			response, err := http.Get(url + "?view=replication")
			require.NoError(t, err)
			defer response.Body.Close()
			page, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			assert.Contains(t, string(page), want)
		}, patience, 20*time.Millisecond)
	}

	bots.Interrupt()
	assert.Zero(t, bots.Wait(), bots.Output())
	server.Expect(`^bot\d+ left\n`)
}

func TestBotsStopWhenTheirTimeIsUpOrTheServerStops(t *testing.T) {
	t.Parallel()
	server, addr := startServer(t)
	bots := exampletest.Start(t, "bots", "-n", "1", addr)
	server.Expect(`^bot1 joined\n`)
	assert.Empty(t, exampletest.Run(t, "bots", "-for", "200ms", addr))

	server.Interrupt()
	assert.Zero(t, server.Wait())
	assert.Equal(t, 1, bots.Wait())
	assert.Contains(t, bots.Output(), "closed by the other end")
}

func TestWrongUseSaysWhy(t *testing.T) {
	t.Parallel()
	_, addr := startServer(t)
	for _, c := range []struct {
		args []string
		code int
		why  string
	}{
		{nil, 2, usage},
		{[]string{"play"}, 2, usage},
		{[]string{"play", addr}, 1, "needs a terminal"},
		{[]string{"server", "-kills", "0"}, 1, "at least 1"},
		{[]string{"web", "-delay", "2s"}, 1, "0 to 300ms"},
		{[]string{"web", "-loss", "5"}, 1, "0 to 20%"},
		{[]string{"web", "-loss", "some"}, 2, "such as 5% or 0.05"},
		{[]string{"web", "-bots", "-1"}, 1, "0 to 32"},
		{[]string{"bots", "-n", "33", addr}, 1, "1 to 32 bots"},
		{[]string{"bots", "-for", "2h", addr}, 1, "up to 1h"},
	} {
		p := exampletest.Start(t, c.args...)
		assert.Equal(t, c.code, p.Wait(), c.args)
		assert.Contains(t, p.Output(), c.why)
	}
}
