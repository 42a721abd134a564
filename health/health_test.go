package health_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/farcalltest"
	"github.com/farcall/farcall/health"
	"github.com/farcall/farcall/rpc3"
)

func probe(t *testing.T, h http.Handler) *httptest.ResponseRecorder {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
	return w
}

func TestAServerIsHealthyWhileItsCheckPassesAndUntilItShutsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := farcalltest.New(t, 1, farcalltest.Config{})
		var trouble error
		h, err := health.Register(c.Server.RPC, c.Server.Peer, func(context.Context) error { return trouble })
		require.NoError(t, err)
		server := c.Clients[0].RPC.All()
		assert.Equal(t, http.StatusOK, probe(t, h).Code)
		assert.NoError(t, health.Check(t.Context(), server))

		trouble = errors.New("<b>no database</b>")
		w := probe(t, h)
		assert.Equal(t, http.StatusServiceUnavailable, w.Code)
		assert.Contains(t, w.Body.String(), trouble.Error())
		assert.Contains(t, w.Header().Get("Content-Type"), "text/plain")
		assert.ErrorContains(t, health.Check(t.Context(), server), trouble.Error())

		trouble = nil
		require.NoError(t, c.Server.Peer.Shutdown(t.Context()))
		w = probe(t, h)
		assert.Equal(t, http.StatusServiceUnavailable, w.Code)
		assert.Contains(t, w.Body.String(), "shutting down")

		_, err = health.Register(c.Server.RPC, c.Server.Peer, nil)
		assert.ErrorContains(t, err, health.Function)
		_, err = health.Register(c.Server.RPC, nil, nil)
		assert.ErrorContains(t, err, "nil")
	})
}

func TestAGameLoopThatHasStoppedPollingIsNotHealthy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := farcalltest.New(t, 0, farcalltest.Config{Server: farcalltest.MachineConfig{RPC: rpc3.Config{Polled: true}}})
		h, err := health.Register(c.Server.RPC, c.Server.Peer, nil)
		require.NoError(t, err)
		assert.Equal(t, http.StatusServiceUnavailable, probe(t, h).Code)
		time.AfterFunc(time.Millisecond, func() { c.Server.RPC.Poll() })
		assert.Equal(t, http.StatusOK, probe(t, h).Code)
	})
}
