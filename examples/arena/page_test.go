package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/examples/arena/internal/game"
	"github.com/farcall/farcall/examples/internal/browsertest"
	"github.com/farcall/farcall/internal/observe"
	"github.com/farcall/farcall/motion"
	"github.com/farcall/farcall/replica"
	"github.com/farcall/farcall/room"
)

const patience = 30 * time.Second

// A table is a server in the test's own process, with one match: "ada" in a browser, and "terminal" over UDP.
type table struct {
	*browsertest.Page
	t     *testing.T
	url   string
	room  *room.Room
	world *replica.World
}

// background runs fn until the test ends.
func background(t *testing.T, fn func(context.Context) error) {
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, fn(ctx)) })
	t.Cleanup(running.Wait)
	t.Cleanup(stop)
}

// joinAsTerminal returns once a Go client is in a match, in which it runs to and fro.
func joinAsTerminal(t *testing.T, addr string) {
	joined := make(chan struct{})
	report := sync.OnceFunc(func() { close(joined) })
	background(t, func(ctx context.Context) error {
		defer report()
		run, steps := game.Vec{X: 1}, 0
		return join(ctx, addr, "terminal", func(client *game.Client) error {
			if client.Match.Me() != nil {
				report()
			}
			steps++
			if steps%8 == 0 {
				run.X = -run.X
			}
			return client.Step(ctx, game.Input{Run: run})
		})
	})
	<-joined
}

func newTable(t *testing.T) *table {
	tb := &table{Page: browsertest.Open(t), t: t}
	opened := make(chan struct{})
	cfg := webConfig{addr: "127.0.0.1:0", game: game.Config{KillsToWin: 10}}
	cfg.game.Opened = func(r *room.Room, world *replica.World) {
		if r.Info().Kind == "match" && tb.room == nil {
			tb.room, tb.world = r, world
			close(opened)
		}
	}
	printed, out := io.Pipe()
	background(t, func(ctx context.Context) error {
		defer out.Close()
		return serveWeb(ctx, cfg, out)
	})
	line, err := bufio.NewReader(printed).ReadString('\n')
	require.NoError(t, err)
	tb.url = strings.TrimSpace(strings.TrimPrefix(line, "Open "))

	joinAsTerminal(t, terminalAddr(t, tb.url))
	require.False(t, t.Failed())
	<-opened
	enterMatch(tb.Page, tb.url)
	return tb
}

// onServer calls fn with the server's copy of a player.
func (tb *table) onServer(name string, fn func(*game.Player)) {
	require.NoError(tb.t, tb.room.Do(tb.t.Context(), func() {
		for p := range replica.All[game.Player](tb.world) {
			if p.Name == name {
				fn(p)
			}
		}
	}))
}

func (tb *table) serverStats() motion.Stats { return observe.MotionOf(tb.world).Stats() }

// spy watches the steps that the page takes, and keeps what it sees in window.seen.
const spy = `import("farcall").then(({ Motion }) => {
  window.forget = () => { Object.assign(seen, { predicted: 0, interpolated: 0, otherAt: new Set() }); };
  window.seen = { fired: {} };
  forget();
  const { steer } = Motion.prototype;
  Motion.prototype.steer = function (me, input) {
    const before = JSON.stringify(me);
    steer.call(this, me, input);
    Object.assign(seen, { motion: this, me, run: input.Run });
    if (input.Fire.X) seen.fired = input.Fire;
    if (JSON.stringify(me) !== before) seen.predicted++;
    seen.other = this.visible("Player").find((player) => player !== me);
    if (!seen.other) return;
    seen.otherAt.add(seen.other.Pos.X);
    if (this.shown(seen.other).Pos.X !== seen.other.Pos.X) seen.interpolated++;
  };
})`

// during holds a control until the condition is true, and lets it go.
func (tb *table) during(letGo func(), condition string) {
	tb.t.Helper()
	tb.Await(condition)
	letGo()
}

func (tb *table) press(key string) { tb.Hold(key)() }

func TestABrowserPlaysBesideATerminal(t *testing.T) {
	t.Parallel()
	tb := newTable(t)
	assert.Equal(t, "WebRTC", tb.Text(text("carrier")))
	tb.Await(scoreNames + `.sort().join() === "ada,terminal"`)

	// Ada shoots along a row that has no crates, as one that broke could cause a correction.
	tb.onServer("ada", func(p *game.Player) { p.Pos = game.Vec{X: 24, Y: 13.5} })
	tb.onServer("terminal", func(p *game.Player) { p.Pos = game.Vec{X: 24, Y: 8} })
	tb.Text(spy)
	tb.Await("seen.other && seen.me.Pos.Y === 13.5")

	// These run in order, in one match, since a browser takes long to start.
	tb.keysMouseAndThumbsSteer()
	tb.theSwitchesTakeEffect()
	tb.aReloadKeepsThePlayer()
	tb.theLobbyShowsRemarksAsText()
}

func (tb *table) keysMouseAndThumbsSteer() {
	type at = browsertest.Point
	tb.press("ArrowLeft")
	tb.Await("seen.fired.X === -1")
	tb.Click(at{X: 600, Y: 243})
	tb.Await("seen.fired.X > 0.99")
	tb.during(tb.Drag(at{X: 560, Y: 330}, at{X: 480, Y: 331}), "seen.fired.X < -0.99 && "+ammo+" < 6")
	tb.during(tb.Hold("KeyD"), "seen.me.Pos.X > 24.5")
	tb.Text("window.start = seen.me.Pos.X")
	tb.during(tb.Drag(at{X: 280, Y: 400}, at{X: 249, Y: 405}), "seen.run.X < 0 && seen.me.Pos.X < start - 0.5")

	// Once the server has run all of that, only an input that it gave up can have been corrected. That takes a stall of 250 ms.
	tb.Await("seen.run.X === 0")
	tb.Text("window.made = seen.motion.stats.inputs")
	tb.Await("seen.motion.stats.inputs - seen.motion.stats.waitingInputs > made")
	corrections, err := strconv.ParseUint(tb.Text("seen.motion.stats.corrections"), 10, 64)
	require.NoError(tb.t, err)
	assert.LessOrEqual(tb.t, corrections, tb.serverStats().LostInputs)

	// A push is something that the page cannot predict.
	tb.onServer("ada", func(p *game.Player) { p.Pos = game.Vec{X: 24, Y: 13.25} })
	tb.Await(fmt.Sprint("seen.me.Pos.Y === 13.25 && ", text("corrections"), " > ", corrections))
}

// volley shoots until the gun shows it, and waits until that is full again.
func (tb *table) volley() {
	tb.during(tb.Hold("ArrowLeft"), ammo+" < 6")
	tb.Await(ammo + " === 6")
}

// rewinds changes the terminal's health, and reports whether a shot of Ada's would still meet the old value a tick later.
func (tb *table) rewinds() (old bool) {
	var ada *replica.Client
	tb.onServer("ada", func(p *game.Player) { ada = replica.NodeOf(p).Owner() })
	var changedAt uint64
	tb.onServer("terminal", func(p *game.Player) {
		p.HP = p.HP%game.MaxHP + 1
		changedAt = tb.room.Stats().Ticks
	})
	require.Eventually(tb.t, func() bool { return tb.room.Stats().Ticks > changedAt }, patience, time.Millisecond)
	tb.onServer("terminal", func(p *game.Player) {
		present := p.HP
		observe.MotionOf(tb.world).Rewind(ada, func() { old = p.HP != present })
	})
	return old
}

func (tb *table) theSwitchesTakeEffect() {
	t := tb.t
	tb.Await("seen.predicted > 0 && seen.interpolated > 0 && " + ammo + " === 6")
	for start := time.Now(); !tb.rewinds(); {
		require.Less(t, time.Since(start), patience, "the server does not rewind")
	}

	tb.press("Digit1")
	tb.Text(`document.getElementById("lagCompensation").click()`)
	tb.Await("seen.motion.stats.waitingInputs === 0 && " + ammo + " === 6")
	tb.Text("forget()")
	tb.volley() // with no prediction, the gun on the page shows that the server has run these inputs
	assert.Equal(t, "0", tb.Text("seen.predicted"))
	for range 5 {
		assert.False(t, tb.rewinds())
	}

	tb.Await("seen.interpolated > 0")
	tb.press("Digit2")
	tb.Text("forget()")
	tb.Await("seen.otherAt.size > 3")
	assert.Equal(t, "0", tb.Text("seen.interpolated"))
}

func (tb *table) aReloadKeepsThePlayer() {
	var before, after *game.Player
	tb.onServer("ada", func(p *game.Player) { before = p })
	tb.Go(tb.url)
	tb.Await(inMatch)
	assert.Equal(tb.t, "ada,terminal", tb.Text(scoreNames+".sort()"))
	tb.Text(spy)
	tb.during(tb.Hold("KeyS"), "seen.me?.Pos.Y > 14")
	tb.onServer("ada", func(p *game.Player) { after = p })
	assert.Same(tb.t, before, after)
}

func (tb *table) theLobbyShowsRemarksAsText() {
	tb.Text(`document.getElementById("leave").click()`)
	tb.Await(inLobby + " && " + text("matches") + `.includes("1 of 8") && ` + text("online") + ` === "2 online."`)
	tb.Text(`document.getElementById("remark").value = "<b>hi</b>"`)
	tb.Text(`document.querySelector("#say button").click()`)
	tb.Await(text("chat") + ` === "ada<b>hi</b>"`)
}
