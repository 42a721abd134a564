package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/examples/arena/game"
	"github.com/farcall/farcall/examples/internal/browsertest"
	"github.com/farcall/farcall/examples/internal/exampletest"
)

// startWeb returns the page's address, and the one for terminals.
func startWeb(t *testing.T, flags ...string) (url, addr string) {
	server := exampletest.Start(t, append([]string{"web", "-addr", "127.0.0.1:0"}, flags...)...)
	url = server.Expect(`\AOpen (http://127\.0\.0\.1:\d+/)\n`)[1]
	response, err := http.Get(url + "server.json")
	require.NoError(t, err)
	defer response.Body.Close()
	var info serverInfo
	require.NoError(t, json.NewDecoder(response.Body).Decode(&info))
	return url, info.UDP
}

// Expressions in the page.
const (
	ammo       = `document.querySelectorAll("#ammo .full").length`
	scoreNames = `[...document.querySelectorAll("#scores span")].map((name) => name.textContent)`
)

func text(id string) string { return fmt.Sprintf("document.getElementById(%q).textContent", id) }

func enterMatch(page *browsertest.Page, url string) {
	page.Resize(browsertest.Point{X: 640, Y: 480})
	page.Go(url)
	page.Await(`!document.getElementById("lobby").hidden`)
	page.Text(`document.getElementById("name").value = "ada"`)
	page.Text(`document.querySelector("#play button").click()`)
	page.Await(ammo + " === 6")
}

// watchAda joins as a Go client that stands still, and returns a function that gives the client ID of the player "ada".
func watchAda(t *testing.T, addr string) func() uint64 {
	ctx, stop := context.WithCancel(t.Context())
	ids, ended := make(chan uint64), make(chan error)
	go func() {
		ended <- join(ctx, addr, "terminal", func(client *game.Client) error {
			for id, row := range client.Match.Board.Rows {
				if row.Name == "ada" {
					select {
					case ids <- id:
					default:
					}
				}
			}
			return client.Step(ctx, game.Input{})
		})
	}()
	t.Cleanup(func() {
		stop()
		assert.NoError(t, <-ended)
	})
	return func() uint64 {
		select {
		case id := <-ids:
			return id
		case <-time.After(time.Minute):
			t.Fatal("the terminal does not see ada")
			return 0
		}
	}
}

// runAndShoot uses the keys, the mouse and both thumbs, and waits until the gun is full again.
func runAndShoot(page *browsertest.Page) {
	spend := func(stopRunning, stopFiring func()) {
		page.Await(ammo + " < 6")
		stopFiring()
		page.Await(ammo + " === 6")
		stopRunning()
	}
	spend(page.Hold("KeyD"), page.Hold("ArrowUp"))
	page.Click(browsertest.Point{X: 280, Y: 330})
	spend(page.Drag(browsertest.Point{X: 280, Y: 400}, browsertest.Point{X: 297, Y: 371}), func() {})
	spend(page.Hold("KeyA"), page.Drag(browsertest.Point{X: 500, Y: 300}, browsertest.Point{X: 560, Y: 313}))
}

func TestABrowserPlaysBesideATerminalAndComesBackAfterAReload(t *testing.T) {
	t.Parallel()
	page := browsertest.Open(t)
	url, addr := startWeb(t, "-bots", "0")
	adasID := watchAda(t, addr)
	page.Go(url)
	page.Await(text("matches") + `.includes("1 of 8")`)
	enterMatch(page, url)
	assert.Equal(t, "WebRTC", page.Text(text("carrier")))
	page.Await(scoreNames + `.sort().join() === "ada,terminal"`)

	// A machine that stalls for a quarter of a second costs inputs, and so corrections. A page that predicts wrongly fails every round.
	corrected := true
	for round := 0; corrected && round < 4; round++ {
		before := page.Text(text("corrections"))
		runAndShoot(page)
		corrected = page.Text(text("corrections")) != before
	}
	assert.False(t, corrected)

	before := adasID()
	page.Go(url)
	page.Await(ammo + " === 6")
	assert.Equal(t, "ada,terminal", page.Text(scoreNames+".sort()"))
	assert.Equal(t, before, adasID())

	page.Text(`document.getElementById("leave").click()`)
	page.Await(text("matches") + `.includes("1 of 8") && ` + text("online") + ` === "2 online."`)
	page.Text(`document.getElementById("remark").value = "<b>hi</b>"`)
	page.Text(`document.querySelector("#say button").click()`)
	page.Await(text("chat") + ` === "ada<b>hi</b>"`)
}

func TestTheFlagsSlowBothCarriers(t *testing.T) {
	t.Parallel()
	page := browsertest.Open(t)
	url, _ := startWeb(t, "-bots", "1", "-delay", "30ms", "-loss", "1%")
	for query, carrier := range map[string]string{"webrtc": "WebRTC", "websocket": "WebSocket"} {
		enterMatch(page, url+"?carrier="+query)
		assert.Equal(t, carrier, page.Text(text("carrier")))
		assert.Equal(t, "30 ms, 1% loss", page.Text(text("link")))
		page.Await("parseInt(" + text("round-trip") + ") >= 55 && " + scoreNames + `.includes("bot1")`)
		page.Text(`document.getElementById("leave").click()`)
		page.Await(`!document.getElementById("lobby").hidden`)
	}
}

func TestThePagesDeclarationsAreCurrent(t *testing.T) {
	t.Parallel()
	_, addr := startWeb(t, "-bots", "0")
	watchAda(t, addr) // which opens a match
	for kind, name := range map[string]string{"lobby": "LobbyRoom", "match": "MatchRoom"} {
		cmd := exec.CommandContext(t.Context(), "go", "run", "../../cmd/farcall", "types", addr, "--kind", kind, "--name", name)
		cmd.Stderr = t.Output()
		written, err := cmd.Output()
		require.NoError(t, err)
		kept, err := os.ReadFile("page/types/" + kind + ".ts")
		require.NoError(t, err)
		assert.Equal(t, string(written), string(kept), "run: farcall types ADDR --kind %s --name %s > page/types/%[1]s.ts", kind, name)
	}
}
