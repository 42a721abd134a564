package e2e_test

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/internal/skip"
)

var browsers = flag.Bool("browsers", false, "play every scenario in Chromium and Firefox too, and skip nothing")

const needsBrowsers = "browsers and slow scenarios are not tested: that needs go test ./js/e2e -browsers"

const (
	webRTC    = "webrtc"
	webSocket = "websocket"
)

// A scenario is a function in js/test/e2e, and unless it is scriptOnly, one in internal/wasm.
type scenario struct {
	name     string
	slow     bool
	pageOnly bool
	// scriptOnly is for what the Go client has no twin of. It follows a world and predicts in "rooms", "loss" and "outage".
	scriptOnly bool
	carrier    string // the only one that it is for, or empty
}

var scenarios = []scenario{
	{name: "calls"},
	{name: "values"},
	{name: "streams"},
	{name: "rooms"},
	{name: "elsewhere", scriptOnly: true},
	{name: "refusals"},
	{name: "replication", scriptOnly: true},
	{name: "prediction", scriptOnly: true},
	{name: "rewind", slow: true, scriptOnly: true},
	{name: "lossyPrediction", slow: true, scriptOnly: true},
	{name: "comingBack", slow: true, scriptOnly: true},
	{name: "shutdown", slow: true},
	{name: "staying", slow: true},
	{name: "loss", slow: true},
	{name: "outage", slow: true},
	{name: "portChange", slow: true},
	{name: "blockedUDP", slow: true, carrier: webSocket},
	{name: "reload", slow: true, pageOnly: true},
}

// A client is what plays the scenarios.
type client int

const (
	scriptInNode client = iota
	scriptInPage
	goInPage
)

func (sc scenario) isFor(c client, carrier string) bool {
	switch {
	case sc.pageOnly && c == scriptInNode, sc.scriptOnly && c == goInPage:
		return false
	default:
		return sc.carrier == "" || sc.carrier == carrier
	}
}

func TestScenarios(t *testing.T) {
	built := buildScenarios(t)
	serve := func(s *stage) { s.serveScenarios(built) }
	t.Run("node", func(t *testing.T) {
		playAll(t, serve, webSocket, scriptInNode, func(t *testing.T, s *stage) {
			start(t, exec.Command("node", filepath.Join(built, "node.mjs"), s.origin))
		})
	})
	for _, kind := range []browserKind{chromium, firefox} {
		t.Run(kind.name, func(t *testing.T) {
			b := launch(t, kind)
			for _, carrier := range []string{webRTC, webSocket} {
				playAll(t, serve, carrier, scriptInPage, func(t *testing.T, s *stage) { b.open(t, s.origin) })
			}
		})
	}
}

// playAll plays the scenarios over one carrier, with the client that serve puts on the site and begin starts.
func playAll(t *testing.T, serve func(*stage), carrier string, c client, begin func(*testing.T, *stage)) {
	t.Run(carrier, func(t *testing.T) {
		for _, sc := range scenarios {
			if !sc.isFor(c, carrier) {
				continue
			}
			t.Run(sc.name, func(t *testing.T) {
				if sc.slow && !*browsers {
					skip.Aloud(t, needsBrowsers)
				}
				t.Parallel()
				s := newStage(t, sc.name, carrier)
				if sc.name == "elsewhere" {
					s.addSecondServer(t)
				}
				serve(s)
				begin(t, s)
				s.awaitVerdict(t)
			})
		}
	})
}

// buildScenarios compiles js/test/e2e, and returns the directory of the result.
func buildScenarios(t *testing.T) string {
	node := findProgram(t, "node")
	if _, err := os.Stat("../node_modules/esbuild"); err != nil {
		missing(t, `the tools that "npm ci" installs in js/`)
	}
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), node, "scripts/e2e.js", dir)
	cmd.Dir = ".."
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return dir
}

// findProgram returns the path of the first of these that is installed.
func findProgram(t *testing.T, names ...string) string {
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	missing(t, names[0])
	return ""
}

func missing(t *testing.T, what string) {
	if *browsers {
		t.Fatalf("-browsers needs %s", what)
	}
	skip.Aloud(t, "the TypeScript client is not tested: it needs "+what)
}
