package inspect

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/replica"
)

const markup = `<img src=x onerror=alert(1)><b>bold</b>`

// chromium returns the command that prints a page's DOM once its scripts have
// run for a while, in virtual time.
func chromium(t *testing.T) func(address string) ([]byte, error) {
	path, err := exec.LookPath("chromium")
	if err != nil {
		path, err = exec.LookPath("google-chrome")
	}
	if err != nil {
		t.Skip("the page is not tested: neither chromium nor google-chrome is on PATH")
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(), "--virtual-time-budget=10000", "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // it does not start as root otherwise
	}
	return func(address string) ([]byte, error) {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, path, append(args, address)...)
		cmd.WaitDelay = 10 * time.Second
		return cmd.Output()
	}
}

// withScript adds a script to the page, and lets its policy run that too.
func withScript(h http.Handler, script string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		response := httptest.NewRecorder()
		h.ServeHTTP(response, r)
		maps.Copy(w.Header(), response.Header())
		const policy = "Content-Security-Policy"
		w.Header().Set(policy, strings.Replace(w.Header().Get(policy), "script-src", "script-src "+hashSource(script), 1))
		w.WriteHeader(response.Code)
		fmt.Fprint(w, strings.Replace(response.Body.String(), "</body>", `<script type="module">`+script+"</script></body>", 1))
	})
}

func TestThePageWorksInABrowserAndShowsMarkupAsText(t *testing.T) {
	browse := chromium(t)
	tour, err := os.ReadFile("testdata/tour.js")
	require.NoError(t, err)

	r := newRig(t, "ada", markup)
	p := &player{Name: markup, Ammo: math.MaxInt64, Speed: math.NaN()}
	r.spawn(&crate{}, replica.ChildOf(r.spawn(p, replica.OwnedBy(r.Server.Client(r.conn(0))))))
	r.Settle()
	r.Cluster.Server.RPC.MustRegister("Fail"+markup, errors.New)
	r.Simulate = func() { assert.NoError(t, r.Cluster.Clients[1].RPC.Call("Fail"+markup, "because "+markup)) }
	get(r.handler, "view=calls")
	r.Run(200 * time.Millisecond)
	r.Simulate = func() { get(r.handler, "view=calls") } // keeps the counts, however slowly the browser starts

	server := httptest.NewServer(http.StripPrefix("/debug", withScript(r.handler, string(bytes.ReplaceAll(tour, []byte("\r"), nil)))))
	defer server.Close()
	var dom []byte
	r.during(func() { dom, err = browse(server.URL + "/debug") })
	require.NoError(t, err)

	found := regexp.MustCompile(`data-seen="([^"]*)"`).FindSubmatch(dom)
	require.NotNil(t, found, "the tour did not end")
	report, err := url.PathUnescape(string(found[1]))
	require.NoError(t, err)
	var seen struct {
		Problems                                                           []string
		Injected                                                           int
		Kept                                                               bool
		Connection, Empty, Call, Traffic, Node, Collapsed, Fragment, Alert string
	}
	require.NoError(t, json.Unmarshal([]byte(report), &seen))

	require.Empty(t, seen.Problems)
	assert.Zero(t, seen.Injected, "elements made from markup")
	assert.Equal(t, fmt.Sprintf("#%d %s", r.conn(1).ID(), markup), seen.Connection)
	assert.True(t, seen.Kept, "the selection and the focus outlast a refresh")
	assert.Contains(t, seen.Empty, "<b>nobody</b>")
	assert.Contains(t, seen.Call, "Fail"+markup)
	assert.Contains(t, seen.Call, "because "+markup)
	assert.Contains(t, seen.Traffic, "Player|Ammo|Name|Speed|Target")
	for _, want := range []string{markup, "9223372036854775807condition", "NaN", fmt.Sprint(p.NetworkID())} {
		assert.Contains(t, seen.Node, want)
	}
	assert.NotContains(t, seen.Collapsed, "Crate")
	assert.Contains(t, seen.Fragment, fmt.Sprint("node=", p.NetworkID()))
	assert.Contains(t, seen.Alert, `not "<b>bad</b>"`)
}
