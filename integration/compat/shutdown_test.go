package compat

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/farcall/farcall/errors"
	"github.com/farcall/farcall/rpc3"
)

// These are the release's, unless shutdown_current_test.go replaces them.
var (
	buy = func(*rpc3.Caller) error { return outOfStock }

	dialUntilShutdown = func(t *testing.T) {
		calls := rpc3.New(rpc3.Config{})
		conn := connect(t, newClient(t, calls))
		server := calls.To(conn)
		_, err := tryInvoke[bool](t, server, "Buy")
		assert.ErrorIs(t, err, outOfStock)
		_, err = tryInvoke[bool](t, server, "Missing")
		assert.ErrorIs(t, err, errors.FunctionNotRegistered)
		require.NoError(t, server.Call("Ready"))

		receive(t, conn.Context().Done())
	}
)

// TestShutdown has the release meet pools, ErrNotRun, details and reply headers.
func TestShutdown(t *testing.T) { meet(t, serveUntilShutdown, dialUntilShutdown) }

func serveUntilShutdown(t *testing.T) {
	rpc, ready := rpc3.New(rpc3.Config{}), make(chan bool, len(builds))
	rpc.MustRegister("Buy", buy)
	rpc.MustRegister("Ready", func() { ready <- true })
	rpc.MustRegister("Hold", func(ctx context.Context) {
		ready <- true
		<-ctx.Done()
	})
	server := listen(t, rpc)
	for range builds {
		receive(t, ready)
	}
	ctx, cancel := context.WithTimeout(t.Context(), waitLimit)
	defer cancel()
	require.NoError(t, server.Shutdown(ctx))
}
