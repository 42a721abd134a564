package inspect

import (
	"crypto/tls"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/rpc3"
)

func TestItCanBeMountedAnywhere(t *testing.T) {
	h := Handler(rpc3.New(rpc3.Config{}), nil)
	mux := http.NewServeMux()
	mux.Handle("/slash/", h)
	mux.Handle("/bare", h)
	mux.Handle("/stripped/", http.StripPrefix("/stripped/", h))
	mux.Handle("/both", http.StripPrefix("/both", h))
	server := httptest.NewServer(mux)
	defer server.Close()

	for _, path := range []string{"/slash/", "/slash", "/bare", "/stripped/", "/stripped", "/both"} {
		for query, want := range map[string]string{"": "<title>Farcall inspector", "?view=connections": `"Rows":[]`} {
			response, err := server.Client().Get(server.URL + path + query)
			require.NoError(t, err)
			body, err := io.ReadAll(response.Body)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Contains(t, string(body), want, path)
			assert.Contains(t, response.Header.Get("Content-Security-Policy"), "default-src 'none'")
			assert.NotContains(t, response.Header.Get("Content-Security-Policy"), "unsafe")
		}
	}
}

func TestWhoIsAnswered(t *testing.T) {
	h := Handler(rpc3.New(rpc3.Config{}), nil)
	for _, c := range []struct {
		method, host, site string
		tls                *tls.ConnectionState
		want               int
	}{
		{"GET", "127.0.0.1:6060", "same-origin", nil, http.StatusOK},
		{"GET", "[::1]:6060", "", nil, http.StatusOK},
		{"GET", "LocalHost", "none", nil, http.StatusOK},
		{"GET", "game.example", "", &tls.ConnectionState{}, http.StatusOK},
		{"GET", "game.example", "", nil, http.StatusForbidden},
		{"GET", "localhost.example:6060", "", nil, http.StatusForbidden},
		{"GET", "127.0.0.1.example", "", nil, http.StatusForbidden},
		{"GET", "", "", nil, http.StatusForbidden},
		{"GET", "localhost", "cross-site", nil, http.StatusForbidden},
		{"GET", "localhost", "same-site", nil, http.StatusForbidden},
		{"POST", "localhost", "", nil, http.StatusMethodNotAllowed},
		{"DELETE", "localhost", "", nil, http.StatusMethodNotAllowed},
	} {
		request, response := httptest.NewRequest(c.method, "/?view=calls", nil), httptest.NewRecorder()
		request.Host, request.TLS = c.host, c.tls
		request.Header.Set("Sec-Fetch-Site", c.site)
		h.ServeHTTP(response, request)
		assert.Equal(t, c.want, response.Code, "%+v", c)
	}
}

func TestABadQueryNamesItsFault(t *testing.T) {
	h := Handler(rpc3.New(rpc3.Config{}), nil)
	for query, want := range map[string]string{
		"view=heap":                            `view must be one of calls, connections, nodes, replication, rooms, streams, not "heap"`,
		"view=calls&offset=-1":                 "offset must be a whole number",
		"view=calls&sort=colour":               "sort must be one of bytes, calls,",
		"view=nodes&node=18446744073709551616": "node must be a whole number of at most 64 bits",
		"view=nodes&collapsed=1+x":             "collapsed must be",
	} {
		response := get(h, query)
		assert.Equal(t, http.StatusBadRequest, response.Code, query)
		assert.Contains(t, response.Body.String(), want)
	}
}

func TestWithoutAWorldItsViewsSaySo(t *testing.T) {
	h := Handler(rpc3.New(rpc3.Config{}), nil)
	for _, view := range []string{"nodes", "replication"} {
		assert.Nil(t, decodeAnswer(t, get(h, "view="+view), nil).View)
	}
}

func TestItMeasuresOnlyWhileSomebodyLooks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := rpc3.New(rpc3.Config{})
		r.MustRegister("Nothing", func() {})
		h := Handler(r, nil)
		in := h.(*inspector)
		watching := func() *watch {
			in.mu.Lock()
			defer in.mu.Unlock()
			return in.lease.watch
		}
		get(h, "")
		assert.Nil(t, watching(), "the page alone starts nothing")

		for range 2 * historyLength {
			get(h, "view=calls")
			require.NoError(t, r.Local().Call("Nothing"))
			time.Sleep(sampleEvery)
		}
		assert.Len(t, decode[callsView](t, get(h, "view=calls")).History, historyLength)

		old := watching()
		time.Sleep(watchFor + 2*sampleEvery)
		assert.Nil(t, watching())
		require.NoError(t, r.Local().Call("Nothing"))
		rows, _ := old.calls.latest()
		assert.Equal(t, []uint64{2 * historyLength, 2 * historyLength}, column(rows, func(f *functionRow) uint64 { return f.Calls }),
			"the interceptors are gone")

		require.Empty(t, decode[callsView](t, get(h, "view=calls")).Rows)
		require.NoError(t, r.Local().Call("Nothing"))
		assert.Len(t, decode[callsView](t, get(h, "view=calls")).Rows, 2, "another look starts afresh")
	})
}

func TestIDsOfAnEarlierRunSelectNothing(t *testing.T) {
	simulate(t, []string{"ada"}, func(t *testing.T, r *rig) {
		query := fmt.Sprintf("view=connections&conn=%d&run=%s", r.conn(0).ID(), decodeAnswer(t, get(r.handler, "view=calls"), nil).Run)
		assert.NotNil(t, ask[connectionsView](r, query).Selected)
		r.handler = Handler(r.Cluster.Server.RPC, r.Server)
		assert.Nil(t, ask[connectionsView](r, query).Selected)
	})
}
