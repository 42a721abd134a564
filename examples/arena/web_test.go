package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/examples/internal/browsertest"
	"github.com/farcall/farcall/examples/internal/exampletest"
)

var long = flag.Bool("long", false, "also run the tests that start a second browser, or build the farcall command")

func needLong(t *testing.T) {
	if !*long {
		t.Skip("needs -long")
	}
}

// startWeb returns the page's address, and the one for terminals.
func startWeb(t *testing.T, flags ...string) (url, addr string) {
	server := exampletest.Start(t, append([]string{"web", "-addr", "127.0.0.1:0"}, flags...)...)
	url = server.Expect(`\AOpen (http://127\.0\.0\.1:\d+/)\n`)[1]
	return url, terminalAddr(t, url)
}

func terminalAddr(t *testing.T, url string) string {
	response, err := http.Get(url + "server.json")
	require.NoError(t, err)
	defer response.Body.Close()
	var info serverInfo
	require.NoError(t, json.NewDecoder(response.Body).Decode(&info))
	return info.UDP
}

// Expressions in the page.
const (
	inLobby    = `!document.getElementById("lobby").hidden`
	inMatch    = `!document.getElementById("match").hidden && ` + ammo + ` === 6`
	ammo       = `document.querySelectorAll("#ammo .full").length`
	scoreNames = `[...document.querySelectorAll("#scores span")].map((name) => name.textContent)`
)

func text(id string) string { return fmt.Sprintf("document.getElementById(%q).textContent", id) }

func enterMatch(page *browsertest.Page, url string) {
	page.Resize(browsertest.Point{X: 640, Y: 480})
	page.Go(url)
	page.Await(inLobby)
	page.Text(`document.getElementById("name").value = "ada"`)
	page.Text(`document.querySelector("#play button").click()`)
	page.Await(inMatch)
}

func TestBothCarriersFeelTheFlagsAndOutlastAReload(t *testing.T) {
	needLong(t)
	t.Parallel()
	page := browsertest.Open(t)
	url, _ := startWeb(t, "-bots", "1", "-kills", "99", "-delay", "30ms", "-loss", "1%")
	for query, carrier := range map[string]string{"webrtc": "WebRTC", "websocket": "WebSocket"} {
		enterMatch(page, url+"?carrier="+query)
		assert.Equal(t, carrier, page.Text(text("carrier")))
		assert.Equal(t, "30 ms, 1% loss", page.Text(text("link")))
		page.Await("parseInt(" + text("round-trip") + ") >= 55 && " + scoreNames + `.includes("bot1")`)

		page.Go(url + "?carrier=" + query)
		page.Await(inMatch)
		assert.Equal(t, "ada,bot1", page.Text(scoreNames+".sort()"), "after a reload")
		page.Text(`document.getElementById("leave").click()`)
		page.Await(inLobby + " && " + text("matches") + `.includes("1 of 8")`)
	}
}

func TestThePagesDeclarationsAreCurrent(t *testing.T) {
	needLong(t)
	t.Parallel()
	_, addr := startWeb(t, "-bots", "0")
	joinAsTerminal(t, addr) // which opens a match
	farcall := filepath.Join(t.TempDir(), "farcall.exe")
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", farcall, "../../cmd/farcall").CombinedOutput()
	require.NoError(t, err, "%s", output)
	for kind, name := range map[string]string{"lobby": "LobbyRoom", "match": "MatchRoom"} {
		cmd := exec.CommandContext(t.Context(), farcall, "types", addr, "--kind", kind, "--name", name)
		cmd.Stderr = t.Output()
		written, err := cmd.Output()
		require.NoError(t, err)
		kept, err := os.ReadFile("page/types/" + kind + ".ts")
		require.NoError(t, err)
		assert.Equal(t, string(written), string(kept), "run: farcall types ADDR --kind %s --name %s > page/types/%[1]s.ts", kind, name)
	}
}
