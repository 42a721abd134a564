package e2e_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/web"
)

// verdictTimeout is how long a scenario may take, on a machine that is busy with other tests.
const verdictTimeout = 90 * time.Second

// A stage is all that one scenario needs: a game's server, relays to it, and a site.
//
// A client on the site gets its scenario and the relays' addresses from /setting,
// changes the network with POST /order/NAME, and ends with POST /verdict: "ok",
// or what went wrong. The gateway is at /farcall/.
type stage struct {
	origin  string
	mux     *http.ServeMux
	game    *game
	path    *path
	verdict chan string
}

func newStage(t *testing.T, scenario, carrier string) *stage {
	s := &stage{mux: http.NewServeMux(), game: newGame(t), path: newPath(), verdict: make(chan string, 1)}
	site := httptest.NewServer(s.mux)
	t.Cleanup(site.Close)
	s.origin = site.URL

	udp := relayUDP(t, s.path, s.game.peer.Addr().String())
	tcp := relayTCP(t, s.path, site.Listener.Addr().String())
	gateway, err := web.Accept(s.game.peer, web.Config{PublicAddr: udp.addr(), Origins: []string{site.URL}})
	require.NoError(t, err)
	s.mux.Handle("/farcall/", gateway)

	setting, err := json.Marshal(map[string]any{
		"scenario":  scenario,
		"carrier":   carrier,
		"addresses": map[string]string{webRTC: gateway.Addr(), webSocket: "ws://" + tcp.addr() + "/farcall/"},
	})
	require.NoError(t, err)
	s.mux.HandleFunc("GET /setting", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, "%s", setting) })
	s.mux.HandleFunc("POST /verdict", func(_ http.ResponseWriter, r *http.Request) {
		text, _ := io.ReadAll(r.Body) // one that is cut short is not "ok"
		select {
		case s.verdict <- string(text):
		default:
		}
	})

	var background sync.WaitGroup
	t.Cleanup(background.Wait)
	orders := map[string]func(){
		"loss":      func() { s.path.spoil(25*time.Millisecond, 0.05) },
		"outage":    func() { s.path.interrupt(3 * time.Second) },
		"block-udp": udp.block,
		"rebind": func() {
			udp.rebind()
			tcp.reset()
		},
		// To break a connection takes a reset on TCP, and on UDP an outage that lasts until "mend".
		"break": func() {
			if carrier == webSocket {
				tcp.reset()
			} else {
				s.path.interrupt(verdictTimeout)
			}
		},
		"mend": func() {
			if carrier == webRTC {
				s.path.interrupt(0)
			}
		},
		"ban": func() { assert.NoError(t, s.game.peer.Ban(netip.MustParsePrefix("127.0.0.1/32"), time.Hour)) },
		"shutdown": func() {
			background.Go(func() {
				ctx, cancel := context.WithTimeout(context.Background(), verdictTimeout)
				defer cancel()
				assert.NoError(t, s.game.peer.Shutdown(ctx))
			})
		},
	}
	for name, obey := range orders {
		s.mux.HandleFunc("POST /order/"+name, func(http.ResponseWriter, *http.Request) { obey() })
	}
	return s
}

const scenarioPage = `<!doctype html>
<script type="importmap">{"imports": {"farcall": "/farcall/farcall.js"}}</script>
<script>
const fail = (error) => fetch("/verdict", { method: "POST", body: "uncaught: " + error });
addEventListener("error", (event) => fail(event.message));
addEventListener("unhandledrejection", (event) => fail(event.reason));
</script>
<script type="module">
import { play } from "/page.js";
play(location.origin, {});
</script>`

// serveScenarios gives the site the page that plays the scenarios of js/test/e2e.
func (s *stage) serveScenarios(built string) {
	s.mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, scenarioPage) })
	s.mux.HandleFunc("GET /page.js", func(w http.ResponseWriter, r *http.Request) {
		http.ServeFile(w, r, filepath.Join(built, "page.js"))
	})
}

func (s *stage) awaitVerdict(t *testing.T) {
	select {
	case verdict := <-s.verdict:
		if verdict != "ok" {
			t.Error(verdict)
		}
	case <-time.After(verdictTimeout):
		t.Errorf("no verdict within %v", verdictTimeout)
	}
	if lossy, lost := s.path.losses(); lossy {
		assert.Positive(t, lost, "the relay lost nothing")
	}
}
